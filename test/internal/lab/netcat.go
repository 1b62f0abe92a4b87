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

// netcatOptions are the choices of Alpine's BusyBox that shape its nc.
var netcatOptions = []string{"STATIC", "LFS", "NC", "NC_SERVER", "NC_EXTRA", "NC_110_COMPAT", "FEATURE_IPV6", "FEATURE_UNIX_LOCAL"}

func (c Cache) netcat() string { return c.path("busybox-nc") }

// buildNetcat compiles BusyBox's nc from Debian's source. Karmada's images are
// Alpine's, whose nc dials "local:SOCKET"; Debian builds BusyBox without that.
func (b builder) buildNetcat(ctx context.Context) error {
	if exists(b.netcat()) {
		return nil
	}
	b.say("building BusyBox's nc")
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
		func() error { return compile("allnoconfig") },
		func() error { return enableOptions(filepath.Join(dir, ".config"), netcatOptions) },
		func() error { return compile("-j4") },
		func() error { return os.Rename(filepath.Join(dir, "busybox"), b.netcat()) },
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

func enableOptions(path string, options []string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	config := string(data)
	for _, option := range options {
		config = strings.Replace(config, "# CONFIG_"+option+" is not set", "CONFIG_"+option+"=y", 1)
	}
	return writeFile(path, []byte(config))
}
