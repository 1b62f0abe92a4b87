package cache

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture is a registry with one image of one layer, and an empty cache directory.
type fixture struct {
	*testing.T
	server *httptest.Server
	ref    string
	layer  []byte

	mu sync.Mutex
	// ranges has the Range header of each request for the layer.
	ranges []string
	// faults answer the first requests for the layer.
	faults []http.HandlerFunc
}

func newFixture(t *testing.T) *fixture {
	for _, variable := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "DOCKER_CONFIG"} {
		t.Setenv(variable, t.TempDir())
	}
	f := &fixture{T: t}
	backend := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	f.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if r.Method != http.MethodGet || !strings.HasSuffix(r.URL.Path, digest.FromBytes(f.layer).String()) {
			backend.ServeHTTP(w, r)
			return
		}
		if f.ranges = append(f.ranges, r.Header.Get("Range")); len(f.ranges) <= len(f.faults) {
			f.faults[len(f.ranges)-1](w, r)
			return
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(f.layer))
	}))
	t.Cleanup(f.server.Close)
	f.ref = f.server.Listener.Addr().String() + "/app:v1"
	f.publish()
	return f
}

// publish points the tag at a new image.
func (f *fixture) publish() {
	image, err := random.Image(100_000, 1)
	check(f.T, err)
	tag, err := name.NewTag(f.ref)
	check(f.T, err)
	arm := v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "arm64"}}
	check(f.T, remote.WriteIndex(tag, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: image, Descriptor: arm})))
	layers, err := image.Layers()
	check(f.T, err)
	compressed, err := layers[0].Compressed()
	check(f.T, err)
	f.layer, err = io.ReadAll(compressed)
	check(f.T, err)
}

func (f *fixture) open() *Cache {
	c, err := Open(f.Context(), Options{Keyring: new(credentials.Keyring), OnRetry: func(string, string) {}})
	check(f.T, err)
	f.Cleanup(c.Close)
	return c
}

func (f *fixture) read(c *Cache) ([]byte, error) {
	image, err := c.Resolve(f.Context(), f.ref, "arm64")
	if err != nil {
		return nil, err
	}
	content, err := c.Open(f.Context(), image, image.Manifest.Layers[0])
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

func (f *fixture) wantLayer(c *Cache) {
	if got, err := f.read(c); err != nil || !bytes.Equal(got, f.layer) {
		f.Errorf("read %d of the layer's %d bytes: %v", len(got), len(f.layer), err)
	}
}

func (f *fixture) wantRanges(want ...string) {
	f.Helper()
	if !slices.Equal(f.ranges, want) {
		f.Errorf("the layer was asked for with the ranges %q, want %q", f.ranges, want)
	}
}

func TestReadersShareOneDownloadAndLaterRunsNeedNoRegistry(t *testing.T) {
	f := newFixture(t)
	c := f.open()
	var readers sync.WaitGroup
	for range 5 {
		readers.Go(func() { f.wantLayer(c) })
	}
	readers.Wait()
	f.wantLayer(f.open())
	f.server.Close()
	f.wantLayer(f.open())
	f.wantRanges("")
}

func TestMovedTagIsFetchedAgain(t *testing.T) {
	f := newFixture(t)
	f.wantLayer(f.open())
	f.publish()
	f.wantLayer(f.open())
}

func TestDownloadResumes(t *testing.T) {
	f := newFixture(t)
	f.faults = []http.HandlerFunc{
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(f.layer[:30_000]) },
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTooManyRequests) },
		// A registry may ignore the range.
		func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(f.layer[:50_000]) },
	}
	f.wantLayer(f.open())
	f.wantRanges("", "bytes=30000-", "bytes=30000-", "bytes=50000-")
}

func TestWrongBytesNeverReadToTheEnd(t *testing.T) {
	f := newFixture(t)
	f.faults = []http.HandlerFunc{func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, len(f.layer))) }}
	c := f.open()
	if got, err := f.read(c); err == nil || !strings.Contains(err.Error(), "does not match its digest") || len(got) == len(f.layer) {
		t.Fatalf("read %d bytes and %v", len(got), err)
	}
	f.wantLayer(c)

	check(t, os.WriteFile(c.blobPath(digest.FromBytes(f.layer)), make([]byte, len(f.layer)), 0o600))
	f.wantLayer(f.open())
}

func TestMissingTagAndPlatform(t *testing.T) {
	f := newFixture(t)
	if _, err := f.open().Resolve(t.Context(), f.ref+"0", "arm64"); err == nil || pullerror.Of(err) != pullerror.Missing {
		t.Errorf("a missing tag gave %v", err)
	}
	_, err := f.open().Resolve(t.Context(), f.ref, "s390x")
	if err == nil || pullerror.Of(err) != pullerror.Platform || !strings.Contains(err.Error(), "only for linux/arm64") {
		t.Errorf("a missing platform gave %v", err)
	}
}

func savedArchive(t testing.TB, layers string) []byte {
	var saved bytes.Buffer
	archive := tar.NewWriter(&saved)
	add := func(name, content string) error {
		return oci.WriteFile(archive, name, int64(len(content)), strings.NewReader(content))
	}
	if err := errors.Join(
		add("a/layer.tar", "plain"), add("b/layer.tar", "\x1f\x8bzipped"), add("config.json", "{}"),
		archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: "c/layer.tar", Linkname: "../a/layer.tar"}),
		add("manifest.json", `[{"Config": "config.json", "Layers": [`+layers+`]}]`), archive.Close(),
	); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes()
}

func TestImportArchive(t *testing.T) {
	c := &Cache{dir: t.TempDir()}
	data, err := c.importArchive(bytes.NewReader(savedArchive(t, `"a/layer.tar", "b/layer.tar", "c/layer.tar"`)))
	check(t, err)
	image, err := oci.NewImage("app", "amd64", ocispec.Descriptor{Digest: digest.FromBytes(data)}, data)
	check(t, err)
	plain := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayer, Digest: digest.FromString("plain"), Size: 5}
	zipped := ocispec.Descriptor{MediaType: ocispec.MediaTypeImageLayerGzip, Digest: digest.FromString("\x1f\x8bzipped"), Size: 8}
	if diff := cmp.Diff([]ocispec.Descriptor{plain, zipped, plain}, image.Manifest.Layers); diff != "" {
		t.Error(diff)
	}
	if _, err := c.importArchive(bytes.NewReader(savedArchive(t, `"absent/layer.tar"`))); err == nil {
		t.Error("took an archive that lacks a layer")
	}
}

func FuzzIngest(f *testing.F) {
	f.Add(savedArchive(f, `"a/layer.tar", "c/layer.tar"`))
	f.Fuzz(func(t *testing.T, saved []byte) {
		c := &Cache{dir: t.TempDir()}
		data, err := c.importArchive(bytes.NewReader(saved))
		if err != nil {
			return
		}
		image, err := oci.NewImage("app", "amd64", ocispec.Descriptor{Digest: digest.FromBytes(data)}, data)
		check(t, err)
		check(t, c.put(image.Target.Digest, data))
		if !c.hasAllBlobs(image) {
			t.Error("the manifest names a blob that was not stored")
		}
	})
}
