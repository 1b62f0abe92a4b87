//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// An outcome is what a command did.
type outcome struct {
	t              *testing.T
	command        string
	code           int // -1 if a signal ended it
	stdout, stderr string
	events         []event.Event
}

func (o *outcome) String() string {
	return fmt.Sprintf("%s\nexit code %d\nstdout:\n%s\nstderr:\n%s", o.command, o.code, lastLines(o.stdout, 30), lastLines(o.stderr, 30))
}

// wantCode fails the test unless the command exited with code.
func (o *outcome) wantCode(code int) *outcome {
	o.t.Helper()
	if o.code != code {
		o.t.Fatalf("want exit code %d from %s", code, o)
	}
	return o
}

// wantText fails the test unless each text is on stdout or stderr. It sees through
// the JSON escapes in a result's error.
func (o *outcome) wantText(texts ...string) *outcome {
	o.t.Helper()
	all := o.stdout + o.stderr
	for _, notice := range eventsOf[event.Notice](o) {
		all += notice.Text + "\n"
	}
	for _, result := range eventsOf[event.Result](o) {
		if result.Error != nil {
			all += result.Error.Cause + "\n" + result.Error.Hint
		}
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			o.t.Fatalf("want %q from %s", text, o)
		}
	}
	return o
}

// result is the event that closes the stream.
func (o *outcome) result() event.Result {
	o.t.Helper()
	if len(o.events) > 0 {
		if result, ok := o.events[len(o.events)-1].Body.(event.Result); ok {
			return result
		}
	}
	o.t.Fatalf("the stream does not end with a result: %s", o)
	return event.Result{}
}

// eventsOf picks the events of one type, as in eventsOf[event.Pull](out).
func eventsOf[B event.Body](o *outcome) []B {
	var bodies []B
	for _, e := range o.events {
		if body, ok := e.Body.(B); ok {
			bodies = append(bodies, body)
		}
	}
	return bodies
}

// A process is a command that is running in the background.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr sharedBuffer
	ended          chan struct{}
	finished       func(*outcome)
}

// spawn starts cmd. It is killed when the test ends, or runs out of patience.
func (e *env) spawn(cmd *exec.Cmd) *process {
	e.t.Helper()
	p := &process{t: e.t, cmd: cmd, ended: make(chan struct{}), finished: func(*outcome) {}}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	must(e.t, cmd.Start())
	limit := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	go func() {
		_ = cmd.Wait() // the outcome has the exit code
		limit.Stop()
		close(p.ended)
	}()
	return p
}

// wait returns once the process has ended.
func (p *process) wait() *outcome {
	<-p.ended
	out := p.soFar()
	out.code = p.cmd.ProcessState.ExitCode()
	p.finished(out)
	return out
}

// soFar is the output up to now.
func (p *process) soFar() *outcome {
	out := &outcome{t: p.t, command: p.cmd.String(), stdout: p.stdout.String(), stderr: p.stderr.String()}
	for line := range strings.Lines(out.stdout) {
		var e event.Event
		if strings.HasSuffix(line, "}\n") && json.Unmarshal([]byte(line), &e) == nil && e.Body != nil {
			out.events = append(out.events, e)
		}
	}
	return out
}

func (p *process) signal(signal os.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(signal))
}

// waitEvent returns the first event since the start that matches. The test fails
// if the process ends without one.
func waitEvent[B event.Body](p *process, matches func(B) bool) B {
	p.t.Helper()
	body, came := waitEventOrEnd(p, matches)
	if !came {
		p.t.Fatalf("the awaited %T never came from %s", body, p.wait())
	}
	return body
}

func waitEventOrEnd[B event.Body](p *process, matches func(B) bool) (body B, came bool) {
	for seen, ended := -1, false; ; {
		if size := p.stdout.Len(); size != seen {
			seen = size
			bodies := eventsOf[B](p.soFar())
			if i := slices.IndexFunc(bodies, matches); i >= 0 {
				return bodies[i], true
			}
		}
		if ended {
			return body, false
		}
		select {
		case <-p.ended:
			ended = true
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (p *process) waitStep(id string, state event.StepState) event.Step {
	p.t.Helper()
	return waitEvent(p, func(step event.Step) bool { return step.ID == id && step.State == state })
}

// command prepares any program to run as the test's user in the lab's network.
func (e *env) command(name string, args ...string) *exec.Cmd {
	return e.commandContext(e.t.Context(), name, args...)
}

func (e *env) commandContext(ctx context.Context, name string, args ...string) *exec.Cmd {
	line := slices.Concat(e.asUser, []string{name}, args)
	cmd := e.CommandIn(ctx, e.home, line[0], line[1:]...)
	cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "XDG_") })
	cmd.Env = slices.Concat(cmd.Env, []string{"HOME=" + e.home}, e.environ)
	return cmd
}

type sharedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func (b *sharedBuffer) Len() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Len()
}

func lastLines(text string, n int) string {
	lines := slices.Collect(strings.Lines(text))
	return strings.Join(lines[max(0, len(lines)-n):], "")
}
