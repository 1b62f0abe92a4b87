//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// startLimit is generous because labs share machines with compilers.
const startLimit = 5 * time.Minute

// The hub inherits these files.
const (
	lockFD     = 3
	lifelineFD = 4
)

// Up starts a lab and returns once its nodes can run pods. It runs Setup first,
// which reports on log. A lab that fails to start is removed.
func Up(ctx context.Context, name string, options Options, log io.Writer) (*Lab, error) {
	l, err := plan(name, options)
	if err != nil {
		return nil, err
	}
	if err := l.Cache.Setup(ctx, log); err != nil {
		return nil, err
	}
	if l.Kind {
		if err := l.Cache.SetupKind(ctx, log); err != nil {
			return nil, err
		}
	}
	lock, err := l.claim()
	if err != nil {
		return nil, err
	}
	if err := l.boot(ctx, lock); err != nil {
		return nil, errors.Join(fmt.Errorf("lab %s did not start: %w\n%s", name, err, l.logTails(5)), Down(name))
	}
	return l, nil
}

func plan(name string, options Options) (*Lab, error) {
	if err := Usable(); err != nil {
		return nil, err
	}
	l, err := named(name)
	if err != nil {
		return nil, err
	}
	if l.Options, err = options.complete(); err != nil {
		return nil, err
	}
	l.Cgroups, err = planCgroups("karmada-lab-" + name)
	return l, err
}

// claim clears away dead labs, and takes the lock that the hub goes on to hold for
// as long as it lives. Claims take turns, so that none clears a lab being born.
func (l *Lab) claim() (*os.File, error) {
	turn, err := lockFile(l.Cache.path("claim.lock"), unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	if l.running() {
		return nil, fmt.Errorf("a lab named %q is already running", l.Name)
	}
	if err := errors.Join(sweep(l.Cache), Down(l.Name)); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(l.Path("log"), 0o700); err != nil {
		return nil, err
	}
	return lockFile(l.Path("lock"), unix.LOCK_EX)
}

func (l *Lab) running() bool {
	lock, err := os.Open(l.Path("lock"))
	if err != nil {
		return false
	}
	defer lock.Close()
	return errors.Is(unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
}

func (l *Lab) boot(ctx context.Context, lock *os.File) error {
	defer lock.Close()
	if err := inOrder(l.save, l.writeCredentials); err != nil {
		return err
	}
	hub := l.roleCommand(hubRole)
	hub.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWNS}
	lifeline, held, err := os.Pipe()
	if err != nil {
		return err
	}
	defer lifeline.Close()
	hub.ExtraFiles = []*os.File{lock, lifeline}
	if err := l.start(hubRole, hub); err != nil {
		return errors.Join(err, held.Close())
	}
	ctx, fail := context.WithCancelCause(ctx)
	go func() {
		fail(fmt.Errorf("the hub ended: %w", hub.Wait()))
		held.Close()
	}()
	if err := writeFile(l.pidFile(hubRole), fmt.Append(nil, hub.Process.Pid)); err != nil {
		return errors.Join(err, hub.Process.Kill())
	}
	ctx, cancel := context.WithTimeoutCause(ctx, startLimit, fmt.Errorf("not ready after %s", startLimit))
	defer cancel()
	return l.awaitReady(ctx)
}
