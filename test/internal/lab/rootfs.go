//go:build linux

package lab

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// borrowed is what a node sees of the machine, read-only, where the machine has it.
var borrowed = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib64",
	"/etc/alternatives", "/etc/group", "/etc/passwd", "/etc/ld.so.cache", "/etc/os-release", "/etc/protocols",
}

// kubeletSysctls apply to the whole machine, and the kubelet insists on setting them.
var kubeletSysctls = []string{
	"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
	"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
}

// enterRoot gives a node a root directory of its own, so that nothing it or a
// hostPath volume writes can land on the machine.
func (l *Lab) enterRoot(node Node) error {
	root := l.Path("nodes", node.Name)
	type share struct {
		path  string
		flags uintptr
	}
	shares := []share{{"/dev", unix.MS_REC}, {string(l.Cache), unix.MS_RDONLY}, {l.Path("log"), 0}}
	for _, path := range borrowed {
		shares = append(shares, share{path, unix.MS_RDONLY})
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := inOrder(func() error { return os.MkdirAll(root, 0o755) }, func() error { return bind(root, root, 0) }); err != nil {
		return err
	}
	if err := mount("tmpfs", root+"/run", "mode=755"); err != nil {
		return err
	}
	for _, s := range shares {
		if !exists(s.path) {
			continue
		}
		if err := bind(s.path, root+s.path, s.flags); err != nil {
			return err
		}
	}
	return inOrder(
		func() error { return mount("proc", root+"/proc", "") },
		func() error { return mount("sysfs", root+"/sys", "") },
		func() error { return pivot(root) },
		l.mountCgroups,
		shadowSysctls,
		func() error { return os.MkdirAll("/tmp", 0o777) },
		func() error { return os.Chmod("/tmp", 0o777|os.ModeSticky) },
	)
}

func pivot(root string) error {
	err := inOrder(
		func() error { return os.Chdir(root) },
		func() error { return unix.PivotRoot(".", ".") },
		func() error { return unix.Unmount(".", unix.MNT_DETACH) },
		func() error { return os.Chdir("/") },
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, "") },
	)
	if err != nil {
		return fmt.Errorf("make %s the root: %w", root, err)
	}
	return nil
}

// shadowSysctls covers each of the kubelet's sysctls with a plain file.
func shadowSysctls() error {
	for _, name := range kubeletSysctls {
		value, err := os.ReadFile("/proc/sys/" + name)
		if err != nil {
			continue // this kernel lacks it
		}
		if err := writeFile("/run/sysctl/"+name, value); err != nil {
			return err
		}
		if err := bind("/run/sysctl/"+name, "/proc/sys/"+name, 0); err != nil {
			return err
		}
	}
	return nil
}

func mount(filesystem, target, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	if err := unix.Mount(filesystem, target, filesystem, 0, options); err != nil {
		return fmt.Errorf("mount %s on %s: %w", filesystem, target, err)
	}
	return nil
}

// bind shows a file or directory at target, which it creates if need be.
func bind(source, target string, flags uintptr) error {
	info, err := os.Stat(source)
	switch {
	case err != nil || exists(target):
	case info.IsDir():
		err = os.MkdirAll(target, 0o755)
	default:
		err = writeFile(target, nil)
	}
	if err == nil {
		err = unix.Mount(source, target, "", unix.MS_BIND|flags, "")
	}
	if err == nil && flags&unix.MS_RDONLY != 0 {
		err = unix.Mount("", target, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
	if err != nil {
		return fmt.Errorf("bind %s to %s: %w", source, target, err)
	}
	return nil
}
