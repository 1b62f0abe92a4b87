//go:build linux

package lab

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/opencontainers/runtime-spec/specs-go"
)

const kindModule = "sigs.k8s.io/kind"

// publishNodeImage builds what kindest/node holds: Debian with systemd, kind's own entrypoint,
// units and containerd settings, Kubernetes' programs, and the images that kubeadm starts.
func (b builder) publishNodeImage(ctx context.Context) error {
	work := b.path("node-image.partial")
	defer os.RemoveAll(work)
	return b.publish(NodeImage, func() (v1.Image, error) {
		b.say("building %s", NodeImage)
		n := nodeImage{builder: b, ctx: ctx, work: work, root: filepath.Join(work, "root")}
		err := inOrder(func() error { return os.RemoveAll(work) },
			n.bootstrap, n.copyFiles, n.configureContainerd, n.chooseUnits, n.importKubeadmImages)
		if err != nil {
			return nil, err
		}
		return n.pack()
	})
}

type nodeImage struct {
	builder
	ctx        context.Context
	work, root string
}

func (n nodeImage) in(path string) string { return filepath.Join(n.root, path) }

func (n nodeImage) command(name string, args ...string) *exec.Cmd {
	return exec.CommandContext(n.ctx, name, args...)
}

func (n nodeImage) bootstrap() error {
	if err := os.MkdirAll(n.root, 0o755); err != nil {
		return err
	}
	cmd := n.command(n.engines("usr/sbin/debootstrap"), "--variant=minbase",
		"--include=systemd,systemd-sysv,iptables,iproute2,conntrack,procps,runc,jq", nodeSuite, n.root, debianArchive)
	cmd.Env = append(os.Environ(), "DEBOOTSTRAP_DIR="+n.engines("usr/share/debootstrap"))
	// Its mounts end with it, so that removing the directory can never reach the machine's /dev.
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if err := run(cmd); err != nil {
		return err
	}
	// sysctl.d would set the whole machine's settings.
	return n.remove("var/cache/apt/*", "var/lib/apt/lists/*", "usr/share/doc", "usr/share/man", "usr/share/locale", "usr/lib/sysctl.d/*")
}

func (n nodeImage) remove(patterns ...string) error {
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(n.in(pattern))
		for _, path := range paths {
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n nodeImage) copyFiles() error {
	kindSource, err := output(n.command("go", "list", "-C", Checkout(), "-m", "-f", "{{.Dir}}", kindModule))
	if err != nil {
		return err
	}
	for _, tree := range []string{filepath.Join(kindSource, "images/base/files"), filepath.Join(Checkout(), "test/internal/lab/kindnode")} {
		if err := run(n.command("cp", "--recursive", "--no-preserve=mode", tree+"/.", n.root)); err != nil {
			return err
		}
	}
	for dir, programs := range map[string][]string{
		"usr/local/bin": {n.engines("usr/bin/containerd"), n.engines("usr/bin/containerd-shim-runc-v2"), n.engines("usr/bin/ctr")},
		"usr/bin":       {n.kube("kubeadm"), n.kube("kubelet"), n.kube("kubectl")},
		"opt/cni/bin":   {"/usr/lib/cni/ptp", "/usr/lib/cni/host-local", "/usr/lib/cni/loopback"},
	} {
		if err := run(n.command("install", append([]string{"-D", "--target-directory", n.in(dir)}, programs...)...)); err != nil {
			return err
		}
	}
	return inOrder(
		func() error {
			return run(n.command("chmod", "--recursive", "+x", n.in("usr/local/bin"), n.in("kind/bin")))
		},
		func() error {
			return run(n.command("mkdir", "--parents", n.in("etc/cni/net.d"), n.in("etc/kubernetes/manifests")))
		},
		func() error { return writeFile(n.in("kind/version"), []byte(KubeVersion)) },
	)
}

// configureContainerd keeps kind's settings, but raises no limit and lowers no OOM score, which a sandbox may forbid.
func (n nodeImage) configureContainerd() error {
	settings, err := os.ReadFile(n.in("etc/containerd/config.toml"))
	if err != nil {
		return err
	}
	defaults, err := output(n.command(n.engines("usr/bin/ctr"), "oci", "spec"))
	if err != nil {
		return err
	}
	var spec specs.Spec
	if err := json.Unmarshal([]byte(defaults), &spec); err != nil {
		return err
	}
	spec.Process.Rlimits = nil
	base, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return writeFiles(map[string]string{
		n.in("etc/containerd/cri-base.json"):            string(base),
		n.in(registryHostsDir + "/_default/hosts.toml"): registryHosts,
		n.in("etc/containerd/config.toml"): strings.Replace(string(settings), "restrict_oom_score_adj = false", "restrict_oom_score_adj = true", 1) +
			fmt.Sprintf("[plugins.\"io.containerd.grpc.v1.cri\".registry]\nconfig_path = %q\n", registryHostsDir),
	})
}

func (n nodeImage) chooseUnits() error {
	systemctl := func(args ...string) error {
		return run(n.command("chroot", append([]string{n.root, "systemctl"}, args...)...))
	}
	return inOrder(
		func() error { return n.remove("etc/systemd/system/*.wants/*") },
		func() error { return systemctl("enable", "containerd", "kubelet", "undo-mount-hacks", "pod-network") },
		// These would act on the machine's kernel or terminals.
		func() error {
			return systemctl("mask", "getty.target", "proc-sys-fs-binfmt_misc.automount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount",
				"systemd-binfmt", "systemd-logind", "systemd-modules-load", "systemd-pstore", "systemd-random-seed")
		},
	)
}

// importKubeadmImages does not unpack them, because an image's layer cannot hold overlay snapshots.
func (n nodeImage) importKubeadmImages() error {
	wanted, err := output(n.command(n.kube("kubeadm"), "config", "images", "list", "--kubernetes-version", KubeVersion))
	if err != nil {
		return err
	}
	images := map[name.Reference]v1.Image{}
	for ref := range strings.FieldsSeq(wanted) {
		tag, err := name.NewTag(ref)
		if err != nil {
			return err
		}
		program := filepath.Base(tag.RepositoryStr())
		if program == "pause" { // kind's containerd settings name their own
			tag = name.MustParseReference(PauseImage).(name.Tag)
		}
		if images[tag], err = n.kubeadmImage(program); err != nil {
			return err
		}
	}
	archive, socket := filepath.Join(n.work, "images.tar"), filepath.Join(n.work, "containerd.sock")
	if err := tarball.MultiRefWriteToFile(archive, images); err != nil {
		return err
	}
	settings := filepath.Join(n.work, "containerd.toml")
	if err := writeFile(settings, []byte("version = 3\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt', 'io.containerd.nri.v1.nri']\n")); err != nil {
		return err
	}
	daemon := n.command(n.engines("usr/bin/containerd"), "--config", settings, "--address", socket,
		"--root", n.in("var/lib/containerd"), "--state", filepath.Join(n.work, "state"))
	if err := daemon.Start(); err != nil {
		return err
	}
	defer func() {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		_ = daemon.Wait()
	}()
	ctx, cancel := context.WithTimeout(n.ctx, startLimit)
	defer cancel()
	if err := await(ctx, func() error { _, err := os.Stat(socket); return err }); err != nil {
		return err
	}
	return run(n.command(n.engines("usr/bin/ctr"), "--address", socket, "--namespace", "k8s.io", "images", "import", "--local", "--no-unpack", archive))
}

func (n nodeImage) kubeadmImage(program string) (v1.Image, error) {
	path := "usr/local/bin/" + program
	switch program {
	case "pause":
		return n.pauseImage(n.ctx)
	case "etcd":
		return bareImage(path, n.etcd())
	case "kube-proxy":
		tools, _ := filepath.Glob("/usr/lib/*/xtables/*")
		for _, tool := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore", "conntrack"} {
			tools = append(tools, "/usr/sbin/"+tool)
		}
		contents := files{path: n.kube(program)}
		for _, tool := range tools {
			contents[tool[1:]] = tool
		}
		return n.scriptImage(contents, nil)
	case "coredns":
		// conda-forge's build does not know the cache's "disable" setting. kubeadm's arguments are "-conf FILE".
		return n.scriptImage(files{path: n.kube(program)}, []string{"sh", "-c", `grep -v "^ *disable " "$1" >/dev/shm/Corefile; exec coredns -conf /dev/shm/Corefile`})
	}
	return bareImage(path, n.kube(program))
}

var linkedLibrary = regexp.MustCompile(`\s(/(?:usr/)?lib\S+)`)

// scriptImage holds a shell, some programs and the libraries that they link.
func (n nodeImage) scriptImage(programs files, entrypoint []string) (v1.Image, error) {
	contents := maps.Clone(programs)
	for _, program := range programs {
		linked, _ := output(n.command("ldd", program)) // it fails on a static program
		if loader, _ := interpreter(program); loader != "" {
			linked += " " + loader
		}
		for _, match := range linkedLibrary.FindAllStringSubmatch(linked, -1) {
			contents[match[1][1:]] = match[1]
		}
	}
	built, err := n.shellImage(n.ctx, contents)
	if err != nil {
		return nil, err
	}
	return mutate.Config(built, v1.Config{Env: []string{"PATH=" + systemPath}, Entrypoint: entrypoint})
}

func (n nodeImage) pack() (v1.Image, error) {
	archive := filepath.Join(n.work, "root.tar")
	if err := run(n.command("tar", "--create", "--file", archive, "--directory", n.root, ".")); err != nil {
		return nil, err
	}
	only, err := tarball.LayerFromFile(archive, tarball.WithCompressedCaching, tarball.WithCompressionLevel(gzip.BestSpeed), tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	built, err := image("", only)
	if err != nil {
		return nil, err
	}
	return mutate.Config(built, v1.Config{
		Env:        []string{"PATH=" + systemPath, "container=docker"},
		Entrypoint: []string{"/usr/local/bin/private-sysctls", "/usr/local/bin/entrypoint", "/sbin/init"},
		StopSignal: "SIGRTMIN+3",
	})
}
