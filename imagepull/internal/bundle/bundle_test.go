package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// memory is a source of made-up blobs.
type memory map[digest.Digest][]byte

func (memory) Resolve(context.Context, string, string) (oci.Image, error) {
	return oci.Image{}, errors.ErrUnsupported
}

func (m memory) Open(_ context.Context, _ oci.Image, blob ocispec.Descriptor) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(m[blob.Digest])), nil
}

func (m memory) add(data string) ocispec.Descriptor {
	m[digest.FromString(data)] = []byte(data)
	return ocispec.Descriptor{Digest: digest.FromString(data), Size: int64(len(data))}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sample(t testing.TB) []byte {
	source := memory{}
	contents := Contents{KarmadaVersion: "v1.19.0-rc.0", CRDs: []byte("the CRDs"), Source: source}
	for _, arch := range []string{"amd64", "arm64"} {
		layers := []ocispec.Descriptor{source.add("shared layer"), source.add("layer for " + arch)}
		manifest, err := json.Marshal(ocispec.Manifest{Config: source.add("{}"), Layers: layers})
		check(t, err)
		image, err := oci.NewImage("karmada/app:v1", arch, source.add(string(manifest)), manifest)
		check(t, err)
		contents.Images = append(contents.Images, image)
	}
	var out bytes.Buffer
	check(t, Write(t.Context(), &out, contents))
	return out.Bytes()
}

func accept(ctx context.Context, data []byte) (*Bundle, error) {
	b, err := read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return nil, err
	}
	return b, b.Verify(ctx)
}

// Never edit the file: users keep such bundles.
func TestBundleOfFormat1OpensWhole(t *testing.T) {
	b, err := Open("testdata/format-1.tar")
	check(t, err)
	defer b.Close()
	check(t, b.Verify(t.Context()))
	crds, err := io.ReadAll(b.CRDs())
	check(t, err)
	image, err := b.Resolve(t.Context(), "karmada/app:v1", "arm64")
	check(t, err)
	blobs := image.Blobs()
	layer := slices.IndexFunc(blobs, func(blob ocispec.Descriptor) bool { return blob.Digest == digest.FromString("layer for arm64") })
	if b.KarmadaVersion != "v1.19.0-rc.0" || string(crds) != "the CRDs" || len(b.Images) != 2 || layer < 0 {
		t.Errorf("it holds Karmada %s, %q and %v", b.KarmadaVersion, crds, b.Images)
	}
}

func TestRoundTrip(t *testing.T) {
	data := sample(t)
	if !bytes.Equal(data, sample(t)) || bytes.Count(data, []byte("shared layer")) != 1 {
		t.Error("want the same bytes each time, with a shared layer once")
	}
	b, err := accept(t.Context(), data)
	check(t, err)
	image, err := b.Resolve(t.Context(), "docker.io/karmada/app:v1", "arm64")
	check(t, err)
	layer, err := b.Open(t.Context(), image, image.Manifest.Layers[1])
	check(t, err)
	got, err := io.ReadAll(io.MultiReader(b.CRDs(), layer))
	check(t, err)
	if string(got) != "the CRDs"+"layer for arm64" || b.KarmadaVersion != "v1.19.0-rc.0" {
		t.Errorf("read %q of %s", got, b.KarmadaVersion)
	}
	if _, err := b.Resolve(t.Context(), "karmada/app:v1", "s390x"); err == nil {
		t.Error("found a platform that was not saved")
	}
}

func TestEveryTruncationAndEveryChangedByteIsRefused(t *testing.T) {
	data := sample(t)
	for i := range data {
		if _, err := read(io.NewSectionReader(bytes.NewReader(data), 0, int64(i))); err == nil {
			t.Fatalf("opened the first %d of %d bytes", i, len(data))
		}
		data[i] ^= 1
		if _, err := accept(t.Context(), data); err == nil {
			t.Fatalf("accepted a change to byte %d", i)
		}
		data[i] ^= 1
	}
	if _, err := accept(t.Context(), append(data, make([]byte, 512)...)); err == nil {
		t.Fatal("accepted added bytes")
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	data := sample(t)
	for want, content := range map[string][]byte{
		"not a bundle": []byte("some text"),
		"truncated":    data[:len(data)/2],
		"format 7":     bytes.Replace(data, []byte(`"format":1`), []byte(`"format":7`), 1),
	} {
		path := filepath.Join(t.TempDir(), "bundle.tar")
		check(t, os.WriteFile(path, content, 0o600))
		if _, err := Open(path); err == nil || fault.From(err).Kind != fault.Refused || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

// FuzzRead also corrects the checksum, so that the fuzzer gets past it.
func FuzzRead(f *testing.F) {
	data := sample(f)
	f.Add(data[:len(data)-trailerSize])
	f.Fuzz(func(t *testing.T, body []byte) {
		sum := sha256.Sum256(body)
		b, err := accept(t.Context(), slices.Concat(body, trailer(sum[:])))
		if err != nil {
			return
		}
		_, _ = io.Copy(io.Discard, b.CRDs())
		for _, image := range b.Images {
			for _, blob := range image.Blobs() {
				content, err := b.Open(t.Context(), image, blob)
				check(t, err)
				if size, err := io.Copy(io.Discard, content); err != nil || size != blob.Size {
					t.Errorf("read %d of %d bytes: %v", size, blob.Size, err)
				}
			}
		}
	})
}
