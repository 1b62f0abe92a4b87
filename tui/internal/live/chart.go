package live

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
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
	// The axis is at least this long until all steps have ended. Otherwise the first step would always fill it.
	shortestAxis = 10 * time.Second
)

func newChart(steps []*model.Step, now time.Time, width int) chart {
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
	c.title = min(theme.Widest(steps, func(s *model.Step) string { return s.Title }), max(width/2, 12))
	c.replicas = max(theme.Widest(steps, replicasOf), len("0/1"))
	if unfinished {
		c.limit = theme.Widest(steps, func(s *model.Step) string { return " / " + text.Limit(s.Timeout) })
	}
	c.bar = max(width-2-c.title-1-c.replicas-2-1-clockWidth-c.limit, 0)
	return c
}

func (c chart) end(step *model.Step) time.Time { return cmp.Or(step.Ended, c.now) }

func (c chart) row(step *model.Step) string {
	title, clock := theme.Plain, text.Elapsed(step.Elapsed(c.now))
	switch {
	case step.Active() || step.State == event.StepFailed:
		title = theme.Bold
	case step.Stopped():
		title, clock = theme.Muted, "stopped"
	case step.State == event.StepSkipped:
		title, clock = theme.Muted, "skipped"
	case step.State == event.StepWaiting:
		title, clock = theme.Muted, ""
	}
	return stepMark(step, c.now) + " " + title.Render(theme.Left(step.Title, c.title)) + " " +
		theme.Muted.Render(theme.Right(replicasOf(step), c.replicas)) + "  " + c.timeBar(step) + " " +
		title.UnsetBold().Render(theme.Right(clock, clockWidth)) + theme.Muted.Render(limitOf(step))
}

func (c chart) timeBar(step *model.Step) string {
	if step.Began.IsZero() || c.bar == 0 {
		return theme.Track(c.bar)
	}
	cell := func(at time.Time) int { return int(float64(at.Sub(c.began))/float64(c.span)*float64(c.bar) + 0.5) }
	from := theme.Clamp(cell(step.Began), c.bar)
	length := min(max(cell(c.end(step))-from, 1), c.bar-from)
	return theme.Track(from) + barStyle(step).Render(strings.Repeat("━", length)) + theme.Track(c.bar-from-length)
}

var barStyles = map[event.StepState]*lipgloss.Style{
	event.StepDone: &theme.Good, event.StepFailed: &theme.Bad, event.StepPaused: &theme.Warn, event.StepRunning: &theme.Accent,
}

func barStyle(step *model.Step) lipgloss.Style {
	if step.IsOverdue() {
		return theme.Warn
	}
	return *cmp.Or(barStyles[step.State], &theme.Muted)
}

func replicasOf(step *model.Step) string {
	if step.Desired == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", step.Ready, step.Desired)
}

func limitOf(step *model.Step) string {
	if step.Timeout == 0 || !step.Active() && step.State != event.StepFailed {
		return ""
	}
	return " / " + text.Limit(step.Timeout)
}
