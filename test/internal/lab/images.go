//go:build linux

package lab

import (
	"archive/tar"
	"bytes"
	"context"
	"debug/elf"
	"io"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// files maps a path in an image to the program on this machine that goes there.
type files map[string]string

// publish builds an image unless the cache has it. Like the official images, it
// is published behind an index.
func (b builder) publish(ref string, build func() (v1.Image, error)) error {
	if _, err := b.images().digest(ref); err == nil {
		return nil
	}
	image, err := build()
	if err != nil {
		return err
	}
	b.say("adding %s", ref)
	return b.images().putIndex(ref, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
		Add:        image,
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: runtime.GOARCH}},
	}))
}

// publishBase adds every image but Karmada's own.
func (b builder) publishBase(ctx context.Context) error {
	if err := b.goBuild(ctx, toolsModule(""), "go.etcd.io/etcd/server/v3", b.etcd(), ""); err != nil {
		return err
	}
	recipes := map[string]func() (v1.Image, error){
		BusyBoxImage: func() (v1.Image, error) { return b.shellImage(ctx, nil) },
		AlpineImage:  func() (v1.Image, error) { return b.shellImage(ctx, nil) },
		EtcdImage:    func() (v1.Image, error) { return bareImage("usr/local/bin/etcd", b.etcd()) },
		PauseImage:   func() (v1.Image, error) { return b.pauseImage(ctx) },
	}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager"} {
		recipes[kubeImage(program)] = func() (v1.Image, error) {
			return bareImage("usr/local/bin/"+program, b.kube(program))
		}
	}
	for ref, build := range recipes {
		if err := b.publish(ref, build); err != nil {
			return err
		}
	}
	return nil
}

func (b builder) pauseImage(ctx context.Context) (v1.Image, error) {
	pause := b.path("pause")
	if err := b.goBuild(ctx, toolsModule(""), "./pause", pause, ""); err != nil {
		return nil, err
	}
	defer os.Remove(pause)
	return bareImage("pause", pause)
}

// InstallerImage has the program as its entry point, as the release's image does.
func InstallerImage(program string) (v1.Image, error) {
	bare, err := bareImage("karmada-install", program)
	if err != nil {
		return nil, err
	}
	return mutate.Config(bare, v1.Config{Entrypoint: []string{"/karmada-install"}})
}

// bareImage holds one program and no shell.
func bareImage(path, program string) (v1.Image, error) {
	contents := files{path: program}
	loader, err := interpreter(program)
	if err != nil {
		return nil, err
	}
	if loader != "" {
		contents[strings.TrimPrefix(loader, "/")] = loader
	}
	only, err := layer(contents, tmpFolder())
	if err != nil {
		return nil, err
	}
	return image("/"+path, only)
}

// shellImage stands in for Alpine: a BusyBox layer, shared by all, under any programs.
func (b builder) shellImage(ctx context.Context, programs files) (v1.Image, error) {
	applets, err := output(exec.CommandContext(ctx, b.busybox(), "--list"))
	if err != nil {
		return nil, err
	}
	entries := []*tar.Header{tmpFolder()}
	for applet := range strings.FieldsSeq(applets) {
		if applet != "busybox" {
			entries = append(entries, &tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777})
		}
	}
	base, err := layer(files{"bin/busybox": b.busybox()}, entries...)
	if err != nil {
		return nil, err
	}
	if len(programs) == 0 {
		return image("/bin/sh", base)
	}
	top, err := layer(programs)
	if err != nil {
		return nil, err
	}
	return image("/bin/sh", base, top)
}

func tmpFolder() *tar.Header { return &tar.Header{Typeflag: tar.TypeDir, Name: "tmp/", Mode: 0o1777} }

func image(command string, layers ...v1.Layer) (v1.Image, error) {
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err := mutate.ConfigFile(base, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=" + systemPath}, Cmd: []string{command}},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layers...)
}

func layer(programs files, entries ...*tar.Header) (v1.Layer, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, path := range slices.Sorted(maps.Keys(programs)) {
		data, err := os.ReadFile(programs[path])
		if err != nil {
			return nil, err
		}
		if err := archive.WriteHeader(&tar.Header{Name: path, Mode: 0o755, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(data); err != nil {
			return nil, err
		}
	}
	for _, entry := range entries {
		if err := archive.WriteHeader(entry); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(buffer.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching, tarball.WithCompressionLevel(4), tarball.WithMediaType(types.OCILayer))
}

// interpreter names the loader that a position-independent program, such as
// conda-forge's, asks for. A static one has none.
func interpreter(program string) (string, error) {
	file, err := elf.Open(program)
	if err != nil {
		return "", err
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			path, err := io.ReadAll(segment.Open())
			return strings.TrimRight(string(path), "\x00"), err
		}
	}
	return "", nil
}
