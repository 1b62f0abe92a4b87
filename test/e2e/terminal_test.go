//go:build e2e && linux

package e2e

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"
	"golang.org/x/sys/unix"
)

const (
	keyEnter = "\r"
	keyUp    = "\x1b[A"
	keyDown  = "\x1b[B"
	keyHome  = "\x1b[H"
	keyEnd   = "\x1b[F"
	keyCtrlC = "\x03"
)

// A terminal is a program on an 80 by 24 pty that answers no queries.
type terminal struct {
	t      testing.TB
	cmd    *exec.Cmd
	pty    *os.File
	screen vt10x.Terminal
	raw    sharedBuffer
	ended  chan struct{}
}

// onTerminal runs the installer in the lab, on a terminal.
func (e *env) onTerminal(args ...string) *terminal {
	e.t.Helper()
	return newTerminal(e.t, e.command(installerBinary(e.t), args...))
}

func newTerminal(t testing.TB, cmd *exec.Cmd, environ ...string) *terminal {
	t.Helper()
	cmd.Env = append(append(cmd.Env, "TERM=xterm-256color", "LC_ALL=C.UTF-8", "CI=", "NO_COLOR="), environ...)
	master, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, cmd: cmd, pty: master, screen: vt10x.New(vt10x.WithSize(80, 24)), ended: make(chan struct{})}
	go func() {
		defer close(term.ended)
		for output := bufio.NewReader(io.TeeReader(master, &term.raw)); term.screen.Parse(output) == nil; {
		}
		_ = cmd.Wait() // exits has the code
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-term.ended
		_ = master.Close()
	})
	return term
}

// sees waits until the screen has all the texts at once.
func (term *terminal) sees(texts ...string) *terminal {
	term.t.Helper()
	limit := time.After(patience)
	for ended := false; ; {
		screen, missing := term.screen.String(), ""
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				missing = text
			}
		}
		if missing == "" {
			return term
		}
		if ended {
			term.t.Fatalf("never saw %q; the screen is:\n%s", missing, screen)
		}
		select {
		case <-term.ended:
			ended = true
		case <-limit:
			ended = true
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (term *terminal) press(keys ...string) *terminal {
	term.t.Helper()
	if _, err := term.pty.WriteString(strings.Join(keys, "")); err != nil {
		term.t.Fatal(err)
	}
	return term
}

func (term *terminal) signal(signal syscall.Signal) *terminal {
	term.t.Helper()
	if err := term.cmd.Process.Signal(signal); err != nil {
		term.t.Fatal(err)
	}
	return term
}

func (term *terminal) resize(columns, rows uint16) *terminal {
	term.t.Helper()
	term.screen.Resize(int(columns), int(rows))
	if err := pty.Setsize(term.pty, &pty.Winsize{Cols: columns, Rows: rows}); err != nil {
		term.t.Fatal(err)
	}
	return term
}

// exits waits for an exit code, and checks that the terminal was restored.
func (term *terminal) exits(code int) *terminal {
	term.t.Helper()
	select {
	case <-term.ended:
	case <-time.After(patience):
		term.t.Fatalf("still running; the screen is:\n%s", term.screen)
	}
	if got := term.cmd.ProcessState.ExitCode(); got != code {
		term.t.Fatalf("exit code %d, want %d; the screen is:\n%s", got, code, term.screen)
	}
	settings, err := unix.IoctlGetTermios(int(term.pty.Fd()), unix.TCGETS)
	if err != nil {
		term.t.Fatal(err)
	}
	const cooked = unix.ECHO | unix.ICANON | unix.ISIG
	if settings.Lflag&cooked != cooked || term.screen.Mode()&vt10x.ModeAltScreen != 0 || !term.screen.CursorVisible() {
		term.t.Fatalf("the terminal was not restored: flags %#x, mode %#x", settings.Lflag, term.screen.Mode())
	}
	return term
}
