//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// debianPackages maps a package to a file that shows it, or its like, is there.
var debianPackages = map[string]string{
	"containerd":                  "/usr/bin/containerd",
	"runc":                        "/usr/sbin/runc",
	"containernetworking-plugins": "/usr/lib/cni/bridge",
	"iproute2":                    "/usr/sbin/tc",
	"iptables":                    "/usr/sbin/iptables",
	"conntrack":                   "/usr/sbin/conntrack",
	"util-linux":                  "/usr/bin/nsenter",
	"debian-archive-keyring":      debianKeyring, // Ubuntu has the package, but does not install it
	"bzip2":                       "/bin/bzip2",
	"make":                        "/usr/bin/make",
	"gcc":                         "/usr/bin/gcc",
	"libc6-dev":                   "/usr/include/stdio.h",
}

// Usable says why no lab can run on this machine, or returns nil.
func Usable() error {
	if os.Geteuid() != 0 {
		return errors.New("the lab needs root, to make namespaces and cgroups")
	}
	return nil
}

// A builder fills a cache with what it lacks.
type builder struct {
	Cache
	log io.Writer
}

// Setup installs and builds whatever a lab needs and the cache lacks, saying so on
// log. Concurrent calls take turns.
func (c Cache) Setup(ctx context.Context, log io.Writer) error {
	b := builder{c, log}
	return b.exclusively(ctx, "setup", b.installPackages, b.installKubernetes, b.buildBusyBox, b.publishBase,
		func(ctx context.Context) error { return b.publishRelease(ctx, currentRelease) })
}

// SetupPrevious adds the core images, the agent and the CRDs of PreviousVersion, also to labs
// that are running. It needs Setup to have run.
func (c Cache) SetupPrevious(ctx context.Context, log io.Writer) error {
	b := builder{c, log}
	return b.exclusively(ctx, "previous",
		func(ctx context.Context) error { return b.publishRelease(ctx, previousRelease) })
}

// Etcdctl builds etcd's own client, which only the benchmark needs, and returns its path.
func (c Cache) Etcdctl(ctx context.Context, log io.Writer) (string, error) {
	return c.path("etcdctl"), builder{c, log}.goBuild(ctx, toolsModule(""), "go.etcd.io/etcd/etcdctl/v3", c.path("etcdctl"), "")
}

func (b builder) exclusively(ctx context.Context, name string, steps ...func(context.Context) error) error {
	if err := os.MkdirAll(b.path(), 0o755); err != nil {
		return err
	}
	lock, err := lockFile(b.path(name+".lock"), unix.LOCK_EX|unix.LOCK_NB)
	if errors.Is(err, unix.EWOULDBLOCK) {
		b.say("waiting for another setup of %s", b.Cache)
		lock, err = lockFile(b.path(name+".lock"), unix.LOCK_EX)
	}
	if err != nil {
		return err
	}
	defer lock.Close()
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b builder) say(format string, args ...any) { fmt.Fprintf(b.log, "lab: "+format+"\n", args...) }

func (b builder) installPackages(ctx context.Context) error { return b.install(ctx, debianPackages) }

func (b builder) install(ctx context.Context, packages map[string]string) error {
	var missing []string
	for name, proof := range packages {
		if !exists(proof) && !exists(strings.Replace(proof, "/sbin/", "/bin/", 1)) {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	slices.Sort(missing)
	if _, err := exec.LookPath("apt-get"); err != nil {
		return fmt.Errorf("the lab runs on Debian and its relatives, and needs these packages: %s", strings.Join(missing, " "))
	}
	b.say("installing %s", strings.Join(missing, " "))
	if err := run(exec.CommandContext(ctx, "apt-get", "update", "-qq")); err != nil {
		return err
	}
	install := exec.CommandContext(ctx, "apt-get", append([]string{"install", "-qqy", "--no-install-recommends"}, missing...)...)
	install.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive")
	return run(install)
}

func (b builder) installKubernetes(ctx context.Context) error {
	stamp := filepath.Join(b.conda(), "complete")
	if exists(stamp) {
		return nil
	}
	if _, err := exec.LookPath("micromamba"); err != nil {
		return errors.New("the lab gets Kubernetes and CoreDNS from conda-forge, and micromamba is not on the PATH: " +
			"see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html")
	}
	b.say("installing Kubernetes %s and CoreDNS from conda-forge", KubeVersion)
	if err := os.RemoveAll(b.conda()); err != nil {
		return err
	}
	version := strings.TrimPrefix(KubeVersion, "v")
	err := run(exec.CommandContext(ctx, "micromamba", "create", "-qy", "-p", b.conda(), "-c", "conda-forge",
		"kubernetes-server="+version, "kubernetes-client="+version, "coredns"))
	if err != nil {
		return err
	}
	return writeFile(stamp, nil)
}

// goBuild builds a package of a tools module, unless target is there.
func (b builder) goBuild(ctx context.Context, module, pkg, target, ldflags string) error {
	if exists(target) {
		return nil
	}
	b.say("building %s", pkg)
	// Karmada's own build sets the tag. Without it, every call to a scheduler estimator panics.
	build := exec.CommandContext(ctx, "go", "build", "-tags", "kubernetes_protomessage_one_more_release", "-ldflags", "-s -w "+ldflags, "-o", target+".partial", pkg)
	build.Dir, build.Env = module, append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	if err := run(build); err != nil {
		return err
	}
	return os.Rename(target+".partial", target)
}
