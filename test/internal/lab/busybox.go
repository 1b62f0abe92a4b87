//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// busyboxChanges turn BusyBox's default configuration into a static one with
// Alpine's nc, and without tc, which recent kernel headers cannot compile.
var busyboxChanges = strings.NewReplacer(
	"# CONFIG_STATIC is not set", "CONFIG_STATIC=y",
	"# CONFIG_FEATURE_UNIX_LOCAL is not set", "CONFIG_FEATURE_UNIX_LOCAL=y",
	"# CONFIG_NC_110_COMPAT is not set", "CONFIG_NC_110_COMPAT=y",
	"CONFIG_TC=y", "# CONFIG_TC is not set",
)

func (c Cache) busybox() string { return c.path("busybox") }

// buildBusyBox compiles BusyBox from Debian's source. Karmada's images are Alpine's,
// whose nc dials "local:SOCKET". Debian's own build lacks that, and its shell
// prefers its own applets to any other nc.
func (b builder) buildBusyBox(ctx context.Context) error {
	if exists(b.busybox()) {
		return nil
	}
	b.say("building BusyBox")
	dir, err := os.MkdirTemp(b.path(), "busybox-source-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	compile := func(args ...string) error {
		return run(exec.CommandContext(ctx, "make", append([]string{"-s", "-C", dir}, args...)...))
	}
	return inOrder(
		func() error { return unpackBusyBox(ctx, dir) },
		func() error { return compile("defconfig") },
		func() error { return configureBusyBox(filepath.Join(dir, ".config")) },
		func() error { return compile("-j4") },
		func() error { return os.Rename(filepath.Join(dir, "busybox"), b.busybox()) },
	)
}

// unpackBusyBox asks the machine's own mirrors for the source, with a private
// source list, so that apt's settings stay as they are.
func unpackBusyBox(ctx context.Context, dir string) error {
	mirrors, err := output(exec.CommandContext(ctx, "apt-get", "indextargets", "--no-release-info",
		"--format", "deb-src $(REPO_URI) $(RELEASE) main", "Component: main"))
	if err != nil {
		return err
	}
	sources := slices.Compact(slices.Sorted(slices.Values(strings.Split(mirrors, "\n"))))
	list, lists := filepath.Join(dir, "sources.list"), filepath.Join(dir, "lists")
	if err := writeFile(list, []byte(strings.Join(sources, "\n")+"\n")); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(lists, "partial"), 0o755); err != nil {
		return err
	}
	apt := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-qq", "-o", "Dir::Etc::SourceList=" + list,
			"-o", "Dir::Etc::SourceParts=-", "-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + dir}, args...)...)
		cmd.Dir = dir
		return run(cmd)
	}
	if err := apt("update"); err != nil {
		return err
	}
	if err := apt("source", "--download-only", "busybox"); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(dir, "busybox_*.orig.tar.bz2"))
	if len(archives) != 1 {
		return fmt.Errorf("apt-get source busybox gave %d upstream archives, not one", len(archives))
	}
	return run(exec.CommandContext(ctx, "tar", "-xf", archives[0], "-C", dir, "--strip-components=1"))
}

func configureBusyBox(path string) error {
	config, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return writeFile(path, []byte(busyboxChanges.Replace(string(config))))
}
