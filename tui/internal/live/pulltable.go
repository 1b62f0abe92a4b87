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

// pullTable holds the widths of the pull view's columns.
type pullTable struct {
	now              time.Time
	name, bar, nodes int
	withTags         bool
}

const (
	amountWidth = len("99.9 MB / 99.9 MB")
	statusWidth = len("downloading")
	shortestBar = 8
)

func newPullTable(pulls *model.Pulls, now time.Time, width int) pullTable {
	t := pullTable{now: now}
	if n := pulls.Nodes(); n > 1 {
		t.nodes = len(fmt.Sprintf(" %d/%d", n, n))
	}
	free := width - 2 - 1 - 1 - amountWidth - 1 - statusWidth - t.nodes
	t.withTags = theme.Widest(pulls.Images, func(i *model.Image) string { return shortName(i.Name) })+3*shortestBar <= free
	t.name = max(theme.Widest(pulls.Images, t.label), 2*shortestBar)
	t.name = max(min(t.name, free-shortestBar), shortestBar)
	t.bar = max(free-t.name, 0)
	return t
}

func (t pullTable) label(image *model.Image) string {
	name := shortName(image.Name)
	if repository, _, _ := strings.Cut(name, ":"); !t.withTags {
		return repository
	}
	return name
}

// shortName drops the registry and any digest.
func shortName(reference string) string {
	name, _, _ := strings.Cut(reference, "@")
	return name[strings.LastIndex(name, "/")+1:]
}

func (t pullTable) row(r pullRow, lastOfImage bool) string {
	if r.copy == nil {
		sum := r.image.Sum(t.now)
		repository, tag, _ := strings.Cut(t.label(r.image), ":")
		if tag != "" {
			repository += theme.Muted.Render(":" + tag)
		}
		line := pullMark(sum.State, t.now) + " " + theme.Left(repository, t.name) + t.figures(sum)
		if t.nodes > 0 {
			line += theme.Muted.Render(theme.Right(fmt.Sprintf("%d/%d", sum.Present, sum.Of), t.nodes))
		}
		return line
	}
	branch := "├ "
	if lastOfImage {
		branch = "└ "
	}
	name := theme.Muted.Render(theme.Left(theme.TruncateMiddle(r.copy.Node, t.name-2), t.name-2))
	return theme.Faint.Render(branch) + pullMark(r.copy.State, t.now) + " " + name + t.figures(r.copy.Sum(t.now))
}

func (t pullTable) figures(sum model.Sum) string {
	status := pullStyle(sum.State).Render(string(sum.State))
	if sum.State == event.PullDownloading && sum.Speed() != "" {
		status = sum.Speed()
	}
	amount := sum.Amount()
	if amount == "" && sum.State == event.PullDownloading {
		amount = "size unknown"
	}
	return " " + t.meter(sum, t.bar) + " " + theme.Muted.Render(theme.Right(amount, amountWidth)) + " " + theme.Right(status, statusWidth)
}

// meter draws a bar only if the progress is measured.
func (t pullTable) meter(sum model.Sum, width int) string {
	switch {
	case sum.Present == sum.Of:
		return theme.Bar(theme.Good, 1, width)
	case sum.Sized && sum.Total > 0:
		return theme.Bar(pullStyle(sum.State), float64(sum.Bytes)/float64(sum.Total), width)
	default:
		return theme.Track(width)
	}
}

func (t pullTable) total(sum model.Sum) string {
	title := fmt.Sprintf("%d of %d ready", sum.Present, sum.Of)
	sum.State = event.PullDownloading // a stalled or failed image is shown on its own row
	if sum.Sized && sum.Total > 0 && sum.Present < sum.Of {
		title = fmt.Sprintf("%d%%", int(100*min(float64(sum.Bytes)/float64(sum.Total), 1)))
	}
	return theme.LeftAndRight(theme.Bold.Render("Total"), theme.Bold.Render(title), t.name+2) + " " + t.meter(sum, t.bar) + " " +
		theme.Bold.Render(theme.Right(sum.Amount(), amountWidth)+" "+theme.Right(sum.Speed(), statusWidth))
}

// step draws other work of the pull phase, such as fetching the CRDs, in the images' columns.
func (t pullTable) step(step *model.Step) string {
	about := step.Detail
	if about == "" && step.State == event.StepDone {
		about = text.Elapsed(step.Elapsed(t.now))
	}
	return stepMark(step, t.now) + " " + theme.Left(step.Title, t.name) + " " + theme.Muted.Render(about)
}

// A state that is missing from these maps is one of a running pull.
var (
	pullMarks = map[event.PullState]string{
		event.PullDone: theme.MarkDone, event.PullCached: theme.MarkDone, event.PullFailed: theme.MarkFailed,
		event.PullStalled: theme.MarkWarning, event.PullQueued: theme.MarkWaiting, model.PullStopped: theme.MarkSkipped,
	}
	pullStyles = map[event.PullState]*lipgloss.Style{
		event.PullDone: &theme.Good, event.PullCached: &theme.Good, event.PullFailed: &theme.Bad,
		event.PullStalled: &theme.Warn, event.PullQueued: &theme.Muted, model.PullStopped: &theme.Muted,
	}
)

func pullMark(state event.PullState, now time.Time) string {
	return cmp.Or(pullMarks[state], theme.Spinner(now))
}

func pullStyle(state event.PullState) lipgloss.Style {
	return *cmp.Or(pullStyles[state], &theme.Accent)
}
