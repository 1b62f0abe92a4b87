package live

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/tally"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// chart draws steps as bars along one axis of time, so that steps that run together lie above each other.
type chart struct {
	now, began time.Time
	span       time.Duration
	// The widths of the columns.
	title, replicas, bar, limit int
}

const (
	clockWidth = len("skipped")
	// While steps are to come the axis is at least this long, or the first would fill it from the start.
	shortestAxis = 10 * time.Second
)

func newChart(steps []*tally.Step, now time.Time, width int) chart {
	c := chart{now: now, began: now, span: time.Millisecond}
	var ended time.Time
	unfinished := false
	for _, step := range steps {
		if !step.Began.IsZero() && step.Began.Before(c.began) {
			c.began = step.Began
		}
		unfinished = unfinished || !step.Passed()
		if step.Ended.IsZero() {
			c.span = shortestAxis
		}
		if !step.Began.IsZero() && c.end(step).After(ended) {
			ended = c.end(step)
		}
	}
	c.span = max(c.span, ended.Sub(c.began))
	c.title = min(look.Widest(steps, func(s *tally.Step) string { return s.Title }), max(width/2, 12))
	c.replicas = max(look.Widest(steps, replicasOf), len("0/1"))
	if unfinished {
		c.limit = look.Widest(steps, func(s *tally.Step) string { return " / " + text.Limit(s.Timeout) })
	}
	c.bar = max(width-2-c.title-1-c.replicas-2-1-clockWidth-c.limit, 0)
	return c
}

func (c chart) end(step *tally.Step) time.Time {
	if step.Ended.IsZero() {
		return c.now
	}
	return step.Ended
}

func (c chart) row(step *tally.Step) string {
	title, clock := look.Plain, text.Elapsed(step.Elapsed(c.now))
	switch {
	case step.Active() || step.State == event.StepFailed:
		title = look.Bold
	case step.Stopped():
		title, clock = look.Muted, "stopped"
	case step.State == event.StepSkipped:
		title, clock = look.Muted, "skipped"
	case step.State == event.StepWaiting:
		title, clock = look.Muted, ""
	}
	return stepMark(step, c.now) + " " + title.Render(look.Left(step.Title, c.title)) + " " +
		look.Muted.Render(look.Right(replicasOf(step), c.replicas)) + "  " + c.lane(step) + " " +
		title.UnsetBold().Render(look.Right(clock, clockWidth)) + look.Muted.Render(limitOf(step))
}

func (c chart) lane(step *tally.Step) string {
	if step.Began.IsZero() || c.bar == 0 {
		return look.Track(c.bar)
	}
	cell := func(at time.Time) int { return int(float64(at.Sub(c.began))/float64(c.span)*float64(c.bar) + 0.5) }
	from := look.Clamp(cell(step.Began), c.bar)
	length := min(max(cell(c.end(step))-from, 1), c.bar-from)
	return look.Track(from) + laneStyle(step).Render(strings.Repeat("━", length)) + look.Track(c.bar-from-length)
}

func laneStyle(step *tally.Step) lipgloss.Style {
	switch {
	case step.State == event.StepDone:
		return look.Good
	case step.State == event.StepFailed:
		return look.Bad
	case step.State == event.StepPaused || step.Overdue != nil:
		return look.Warn
	case step.State == event.StepRunning:
		return look.Accent
	default:
		return look.Muted
	}
}

func replicasOf(step *tally.Step) string {
	if step.Desired == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", step.Ready, step.Desired)
}

func limitOf(step *tally.Step) string {
	if step.Timeout == 0 || !step.Active() && step.State != event.StepFailed {
		return ""
	}
	return " / " + text.Limit(step.Timeout)
}
