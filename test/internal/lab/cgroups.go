//go:build linux

package lab

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// A cgroup is the lab's directory in one hierarchy. Each node has a directory in it.
type cgroup struct {
	Controllers string // as in /proc/self/cgroup; empty for cgroup v2
	Dir         string
}

func (g cgroup) unified() bool { return g.Controllers == "" }

func (g cgroup) has(controller string) bool {
	return slices.Contains(strings.Split(g.Controllers, ","), controller)
}

// hybrid is the v2 hierarchy beside v1's, which has no controllers. A kind node's systemd mounts it.
func (g cgroup) hybrid() bool { return g.Controllers == "unified" }

func (g cgroup) mountPoint() string {
	return filepath.Join(cgroupRoot, strings.TrimPrefix(g.Controllers, "name="))
}

// planCgroups nests the lab under the caller's cgroups on v1, so that it keeps the
// caller's limits. On v2 a cgroup with processes cannot have children with
// controllers, so the lab goes at the root.
func planCgroups(name string) ([]cgroup, error) {
	if exists(filepath.Join(cgroupRoot, "cgroup.controllers")) {
		return []cgroup{{Dir: filepath.Join(cgroupRoot, name)}}, nil
	}
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return nil, err
	}
	var groups []cgroup
	for line := range strings.Lines(string(own)) {
		if fields := strings.SplitN(strings.TrimSpace(line), ":", 3); len(fields) == 3 {
			group := cgroup{Controllers: cmp.Or(fields[1], "unified")}
			group.Dir = filepath.Join(group.mountPoint(), fields[2], name)
			if exists(group.mountPoint()) {
				groups = append(groups, group)
			}
		}
	}
	return groups, nil
}

func (l *Lab) createCgroups() error {
	for _, group := range l.Cgroups {
		if err := group.create(group.Dir); err != nil {
			return err
		}
		// A lab stands for many processes; by default it would get the CPU share of one.
		if group.has("cpu") {
			if err := setCgroup(group.Dir, "cpu.shares", "2048"); err != nil {
				return err
			}
		}
	}
	return nil
}

// create makes a cgroup that is able to hold processes.
func (g cgroup) create(dir string) error {
	parent := filepath.Dir(dir)
	if g.unified() {
		if err := delegate(parent); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil || !g.has("cpuset") {
		return err
	}
	for _, setting := range []string{"cpuset.cpus", "cpuset.mems"} {
		value, err := os.ReadFile(filepath.Join(parent, setting))
		if err != nil {
			return err
		}
		if err := setCgroup(dir, setting, string(value)); err != nil {
			return err
		}
	}
	return nil
}

// enter moves the caller into a fresh cgroup for the node.
func (g cgroup) enter(node Node) error {
	own := cgroup{g.Controllers, filepath.Join(g.Dir, node.Name)}
	if err := own.remove(); err != nil {
		return err
	}
	if err := g.create(own.Dir); err != nil {
		return err
	}
	return setCgroup(own.Dir, "cgroup.procs", "0")
}

// mountCgroups shows a node its own cgroups as the root of each hierarchy.
func (l *Lab) mountCgroups() error {
	if l.Cgroups[0].unified() {
		return mountUnified()
	}
	if err := mount("tmpfs", cgroupRoot, ""); err != nil {
		return err
	}
	for _, group := range l.Cgroups {
		filesystem, options := "cgroup", strings.Replace(group.Controllers, "name=", "none,name=", 1)
		if group.hybrid() {
			filesystem, options = "cgroup2", ""
		}
		if err := mount(filesystem, group.mountPoint(), options); err != nil {
			return err
		}
	}
	return nil
}

// mountUnified also steps aside into a leaf, leaving the root free for the kubelet.
func mountUnified() error {
	leaf := filepath.Join(cgroupRoot, "init")
	return inOrder(
		func() error { return mount("cgroup2", cgroupRoot, "") },
		func() error { return os.Mkdir(leaf, 0o755) },
		func() error { return setCgroup(leaf, "cgroup.procs", "0") },
		func() error { return delegate(cgroupRoot) },
	)
}

// delegate hands all of a v2 cgroup's controllers to its children.
func delegate(dir string) error {
	available, err := os.ReadFile(filepath.Join(dir, "cgroup.controllers"))
	if err != nil {
		return err
	}
	return setCgroup(dir, "cgroup.subtree_control", "+"+strings.Join(strings.Fields(string(available)), " +"))
}

func setCgroup(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}

// remove deletes the cgroup and those in it, which must have no processes.
func (g cgroup) remove() error {
	entries, err := os.ReadDir(g.Dir)
	for _, entry := range entries {
		if err == nil && entry.IsDir() {
			err = cgroup{Dir: filepath.Join(g.Dir, entry.Name())}.remove()
		}
	}
	if err == nil {
		err = unix.Rmdir(g.Dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("remove cgroup %s: %w", g.Dir, err)
	}
	return nil
}
