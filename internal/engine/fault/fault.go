// Package fault is the error that users read: what went wrong, and what to do about it.
package fault

import (
	"errors"
	"fmt"
)

// Kind decides the exit code.
type Kind int

// The value of each kind is its exit code.
const (
	Failed      Kind = 1
	Usage       Kind = 2
	Refused     Kind = 3
	Interrupted Kind = 130
)

// Fault is an error with a cause and a hint.
type Fault struct {
	Kind  Kind
	Step  string
	Cause string
	Hint  string
}

func (f *Fault) Error() string { return f.Cause }

// New returns a failure with a formatted cause.
func New(format string, args ...any) *Fault {
	return &Fault{Kind: Failed, Cause: fmt.Sprintf(format, args...)}
}

// Usagef returns the fault for a bad flag, argument or config.
func Usagef(format string, args ...any) *Fault { return New(format, args...).WithKind(Usage) }

// Refusef returns the fault for a run that was turned down before it changed anything.
func Refusef(format string, args ...any) *Fault { return New(format, args...).WithKind(Refused) }

// Hintf returns a copy with a formatted hint.
func (f *Fault) Hintf(format string, args ...any) *Fault {
	hinted := *f
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// WithCommand returns a copy whose hint ends with a command to paste.
func (f *Fault) WithCommand(text, command string) *Fault {
	return f.Hintf("%s", CommandHint(text, command))
}

// CommandHint gives the command an indented line of its own, which views wrap as a shell needs it.
func CommandHint(text, command string) string { return text + ":\n  " + command }

// WithKind returns a copy of another kind.
func (f *Fault) WithKind(kind Kind) *Fault {
	other := *f
	other.Kind = kind
	return &other
}

// From describes any error as a fault. Text that wraps a Fault becomes part of its cause.
func From(err error) *Fault {
	described := Fault{Kind: Failed}
	if inner, ok := errors.AsType[*Fault](err); ok {
		described = *inner
	}
	described.Cause = err.Error()
	return &described
}
