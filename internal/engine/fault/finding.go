package fault

import (
	"fmt"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Severity says how much a finding matters.
type Severity int

// The severities, from the least to the most.
const (
	// Info is normal, and needs no action.
	Info Severity = iota
	// Pulling is a wait for an image. It pauses the clock of a step.
	Pulling
	// Warning stops nothing. In a step, it is shown at once, and becomes the error if the step times out.
	Warning
	// Conflict stops an operation unless the user accepts it.
	Conflict
	// Fatal refuses an operation, or fails a step at once.
	Fatal
)

func (s Severity) String() string {
	return [...]string{"note", "note", "warning", "conflict", "error"}[s]
}

// Finding is what a check, a plan or a wait has found, and what to do about it.
type Finding struct {
	Severity Severity
	// Check names the preflight check that found it, if one did.
	Check       string
	Cause, Hint string
}

// Findingf returns a finding of this severity, with a formatted cause.
func (s Severity) Findingf(format string, args ...any) Finding {
	return Finding{Severity: s, Cause: fmt.Sprintf(format, args...)}
}

// WithHint returns a copy with a hint.
func (f Finding) WithHint(hint string) Finding {
	f.Hint = hint
	return f
}

// Err is the finding as a failure.
func (f Finding) Err() *Fault { return &Fault{Kind: Failed, Cause: f.Cause, Hint: f.Hint} }

// Notice is the finding as an event.
func (f Finding) Notice() event.Notice {
	notice := event.Notice{Level: event.LevelInfo, Text: f.Cause, Hint: f.Hint}
	switch f.Severity {
	case Warning, Conflict:
		notice.Level = event.LevelWarning
	case Fatal:
		notice.Level = event.LevelError
	}
	if f.Check != "" {
		notice.Text = f.Check + ": " + f.Cause
	}
	return notice
}
