//go:build linux

package lab

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const (
	// nodeSuite has a systemd that still runs on cgroup v1.
	nodeSuite = "bookworm"
	// engineSuite has the Docker and containerd that users have today.
	engineSuite   = "forky"
	debianArchive = "http://deb.debian.org/debian"
	debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"
)

// SetupKind adds Docker, Podman, kind and a node image. It needs Setup to have run.
func (c Cache) SetupKind(ctx context.Context, log io.Writer) error {
	b := builder{c, log}
	return b.exclusively(ctx, "kind", b.unpackEngines, b.publishNodeImage,
		func(ctx context.Context) error { return b.goBuild(ctx, Checkout(), kindModule, b.Kind(), "") })
}

// unpackEngines does not install the packages: that would start a dockerd on the machine's own network.
func (b builder) unpackEngines(ctx context.Context) error {
	if exists(b.engines()) {
		return nil
	}
	b.say("unpacking Docker and Podman from Debian")
	work := b.engines() + ".partial"
	defer os.RemoveAll(work)
	root := filepath.Join(work, "root")
	// kind mounts /lib/modules into each node, and the machine may have none.
	for _, dir := range []string{"lists/partial", "archives/partial", "root/lib/modules"} {
		if err := os.MkdirAll(filepath.Join(work, dir), 0o755); err != nil {
			return err
		}
	}
	apt := func(suite string, args ...string) error {
		source := fmt.Sprintf("deb [signed-by=%s] %s %s main\n", debianKeyring, debianArchive, suite)
		if err := writeFile(filepath.Join(work, "sources.list"), []byte(source)); err != nil {
			return err
		}
		options := []string{"-qqy", "-o=APT::Sandbox::User=root", "-o=Dir::Cache=" + work, "-o=Dir::State::Lists=" + work + "/lists",
			"-o=Dir::Etc::SourceList=" + work + "/sources.list", "-o=Dir::Etc::SourceParts=/dev/null"}
		if err := run(exec.CommandContext(ctx, "apt-get", append(options, "update")...)); err != nil {
			return err
		}
		cmd := exec.CommandContext(ctx, "apt-get", slices.Concat(options, args)...)
		cmd.Dir = filepath.Join(work, "archives")
		return run(cmd)
	}
	err := inOrder(
		func() error {
			return apt(nodeSuite, "install", "--download-only", "--reinstall", "--no-install-recommends", "podman", "netavark", "aardvark-dns", "debootstrap")
		},
		func() error { return apt(engineSuite, "download", "docker.io", "docker-cli", "containerd") },
	)
	if err != nil {
		return err
	}
	packages, _ := filepath.Glob(filepath.Join(work, "archives", "*.deb"))
	for _, file := range packages {
		if err := run(exec.CommandContext(ctx, "dpkg-deb", "--extract", file, root)); err != nil {
			return err
		}
	}
	return os.Rename(root, b.engines())
}
