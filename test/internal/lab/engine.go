//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// EngineService names the machine that runs Docker and Podman in a lab with Options.Kind.
// It is a node without a kubelet, on the hub's own network. Stopping it is a power cut.
const EngineService = "engine"

const dockerSocket = "/run/docker.sock"

// Podman has no systemd here, and a sandbox may forbid raising limits.
const podmanSettings = `[containers]
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "runc"
[network]
network_backend = "netavark"
`

func (l *Lab) engineService() service {
	return service{command: func() *exec.Cmd {
		cmd := l.roleCommand(bootRole, EngineService)
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC}
		return cmd
	}}
}

// runEngine is process 1 of the engine's machine.
func (l *Lab) runEngine(machine Node) error {
	hosts, err := os.ReadFile(l.Path("hosts"))
	if err != nil {
		return err
	}
	authority, err := os.ReadFile(l.CAFile())
	if err != nil {
		return err
	}
	daemons := supervisor{Lab: l, node: machine, running: map[int][]string{}}
	return inOrder(
		func() error { return l.recordPID(machine.Name) },
		func() error { return l.enterRoot(machine) },
		l.overlayEngines,
		func() error {
			return writeFiles(map[string]string{
				"/etc/hosts":                         string(hosts),
				"/etc/resolv.conf":                   "nameserver " + HubIP + "\n",
				"/etc/ssl/certs/ca-certificates.crt": string(authority),
				"/etc/containers/containers.conf":    podmanSettings,
				"/etc/containers/policy.json":        `{"default": [{"type": "insecureAcceptAnything"}]}`,
				"/var/tmp/.keep":                     "",
			})
		},
		func() error { return os.RemoveAll("/var/run") },
		func() error { return os.Symlink("/run", "/var/run") },
		func() error {
			return daemons.launch("dockerd", "--insecure-registry="+Registry, fmt.Sprint("--feature=containerd-snapshotter=", l.ContainerdStore))
		},
		daemons.supervise,
	)
}

// overlayEngines shows the unpacked packages as if they were installed.
func (l *Lab) overlayEngines() error {
	for _, dir := range []string{"/usr", "/lib"} {
		if err := mount("overlay", dir, "lowerdir="+l.Cache.engines(dir)+":"+dir); err != nil {
			return err
		}
	}
	return nil
}

// writeEngineCommands puts docker and kind on the PATH of Command.
func (l *Lab) writeEngineCommands() error {
	return inOrder(
		func() error { return os.MkdirAll(l.Path("bin"), 0o755) },
		func() error { return os.Symlink(l.Cache.engines("usr/bin/docker"), l.Path("bin", "docker")) },
		func() error { return os.Symlink(l.Cache.Kind(), l.Path("bin", "kind")) },
	)
}

// AddPodman puts podman on the PATH of Command too. It has no daemon, so each call enters the engine's machine.
func (l *Lab) AddPodman() error {
	script := fmt.Sprintf("#!/bin/sh\nexec nsenter --all --target \"$(cat %q)\" -- /usr/bin/podman \"$@\"\n", l.pidFile(EngineService))
	return os.WriteFile(l.Path("bin", "podman"), []byte(script), 0o755)
}

func (l *Lab) awaitEngine(ctx context.Context) error {
	return await(ctx, func() error { return run(l.Command(ctx, l.Path("bin", "docker"), "version")) })
}
