//go:build linux

package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// bootNode enters the node's cgroups and makes them the root of a new cgroup
// namespace. That applies to one thread, so the program starts over from it.
func (l *Lab) bootNode(node Node) error {
	for _, group := range l.Cgroups {
		if err := group.enter(node); err != nil {
			return err
		}
	}
	runtime.LockOSThread()
	if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
		return err
	}
	next := l.roleCommand(nodeRole, node.Name)
	return unix.Exec(next.Path, next.Args, next.Env)
}

// runNode is process 1 of a node.
func (l *Lab) runNode(node Node) error {
	ctx := context.Background()
	daemons := supervisor{Lab: l, node: node, running: map[int][]string{}}
	return inOrder(
		func() error { return l.recordPID(node.Name) },
		func() error { return unix.Sethostname([]byte(node.Name)) },
		func() error { return l.configureLink(ctx, node) },
		func() error { return l.enterRoot(node) },
		func() error { return writeFiles(l.nodeFiles(node)) },
		func() error { return daemons.launch("containerd") },
		func() error { return await(ctx, fetchPause) },
		func() error { return l.awaitAPI(ctx, node.Cluster) },
		func() error { return daemons.launch(l.kubelet(node)...) },
		func() error { return daemons.launch(l.kubeProxy(node)...) },
		daemons.supervise,
	)
}

// fetchPause gives the node its sandbox image, which real nodes start out with.
func fetchPause() error {
	if _, err := os.Stat(containerdSocket); err != nil {
		return err
	}
	images, err := output(exec.Command("ctr", "-n", "k8s.io", "images", "list", "-q", "name=="+PauseImage))
	if err != nil || images != "" {
		return err
	}
	return run(exec.Command("ctr", pullArgs(PauseImage)...))
}

// A supervisor restarts a node's daemons when they end, as systemd would.
type supervisor struct {
	*Lab
	node    Node
	running map[int][]string
}

func (s supervisor) launch(args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	if err := s.start(s.node.Name+"-"+args[0], cmd); err != nil {
		return err
	}
	s.running[cmd.Process.Pid] = args
	return cmd.Process.Release()
}

// supervise also reaps the orphans that every process 1 inherits.
func (s supervisor) supervise() error {
	for {
		pid, err := unix.Wait4(-1, nil, 0, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		if args, ours := s.running[pid]; ours {
			delete(s.running, pid)
			time.Sleep(time.Second)
			if err := s.launch(args...); err != nil {
				return err
			}
		}
	}
}
