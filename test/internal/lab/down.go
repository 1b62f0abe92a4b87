//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const stopLimit = 2 * time.Minute

// Down ends a lab and removes all of it. It is not an error if there is none.
func Down(name string) error {
	l, err := named(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopLimit)
	defer cancel()
	// A process ID is only the hub's while the hub holds the lock.
	if pid, err := strconv.Atoi(l.pid(hubRole)); err == nil && l.running() {
		if err := killAndWait(ctx, pid); err != nil {
			return fmt.Errorf("end lab %s: %w", name, err)
		}
	}
	for _, group := range l.Cgroups {
		if err := await(ctx, group.remove); err != nil {
			return err
		}
	}
	return os.RemoveAll(l.Path())
}

// killAndWait ends the first process of a PID namespace, which the kernel lets
// finish only after all the others.
func killAndWait(ctx context.Context, pid int) error {
	fd, err := unix.PidfdOpen(pid, 0)
	if err == nil {
		defer unix.Close(fd)
		err = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
	}
	if errors.Is(err, unix.ESRCH) {
		return nil
	}
	if err != nil {
		return err
	}
	return await(ctx, func() error {
		if ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 1000); ended < 1 {
			return fmt.Errorf("process %d is still there", pid)
		}
		return nil
	})
}

// List returns the labs that are running.
func (c Cache) List() []*Lab {
	var running []*Lab
	for _, l := range c.labs() {
		if l.running() {
			running = append(running, l)
		}
	}
	return running
}

func (c Cache) labs() []*Lab {
	var labs []*Lab
	entries, _ := os.ReadDir(c.path("labs"))
	for _, entry := range entries {
		if l, err := named(entry.Name()); err == nil {
			labs = append(labs, l)
		}
	}
	return labs
}

// sweep removes the files and cgroups of transient labs whose owner was killed.
func sweep(c Cache) error {
	var errs []error
	for _, l := range c.labs() {
		if l.Transient && !l.running() {
			errs = append(errs, Down(l.Name))
		}
	}
	return errors.Join(errs...)
}
