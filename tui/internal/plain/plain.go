// Package plain prints a run as lines of text, for logs and pipes.
package plain

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// progressInterval is the time between two reports on the pulls and steps that are still running.
// A step that ends sooner gets only the line with its result.
const progressInterval = 15 * time.Second

type printer struct {
	w   io.Writer
	run model.Run
	// now is the time of the last event, plus the time spent waiting for the next one.
	now, lastProgress time.Time
	// printed holds the last text about each subject, so that no line is repeated.
	printed map[string]string
	// hinted holds the time at which each step's hint was last printed.
	hinted map[*model.Step]time.Time
	// pulling is set if the current phase has pulls.
	pulling bool
	// arrived lists the images that have reached a node and are not printed yet.
	arrived []*model.Image
}

// Print reads all events. It ignores write errors, so that they cannot stop the run.
func Print(w io.Writer, events iter.Seq[event.Event]) {
	queue := make(chan event.Event)
	go func() {
		defer close(queue)
		for e := range events {
			queue <- e
		}
	}()
	p := printer{w: w, printed: map[string]string{}, hinted: map[*model.Step]time.Time{}}
	for {
		select {
		case e, open := <-queue:
			if !open {
				p.completeImages()
				p.summary()
				return
			}
			p.event(e)
		case <-time.After(time.Second): // events are sent only on a change, so a long wait has none
			p.now = p.now.Add(time.Second)
		}
		p.progress()
	}
}

func (p *printer) event(e event.Event) {
	if _, isPull := e.Body.(event.Pull); !isPull {
		p.completeImages()
	}
	p.run.Apply(e)
	p.now = e.Time
	switch body := e.Body.(type) {
	case event.Run:
		clear(p.printed)
		clear(p.hinted)
		p.line(text.Join(": ", "karmada-install "+p.run.Command, p.run.Target))
	case event.Phase:
		p.lastProgress, p.pulling = e.Time, false
		heading := "\n==> " + text.Title(p.run.Phase.Name)
		if p.run.In(event.PhasePull) {
			heading += " (no time limit)"
		}
		p.line(heading)
	case event.Pull:
		p.pull(p.run.Pulls.Image(body.Image), p.run.Pulls.Copy(body.Image, body.Node))
	case event.Step:
		p.step(p.run.FindStep(text.Line(body.ID)))
	case event.Notice:
		notice := p.run.Notices[len(p.run.Notices)-1]
		p.once("notice", row(text.Line(string(notice.Level)), notice.Text+"\n"+notice.Hint))
	}
}

func (p *printer) pull(image *model.Image, changed *model.Copy) {
	p.pulling = true
	if model.Present(changed.State) {
		p.arrived = append(p.arrived, image)
	}
	// Nodes first list their images as cached or queued, one node after another. Until then no image is known to be complete.
	if changed.State != event.PullCached && changed.State != event.PullQueued {
		p.completeImages()
	}
	if changed.State == event.PullFailed || changed.State == event.PullStalled {
		p.once("copy "+image.Name+" "+changed.Node, row(string(changed.State), text.Join(": ", image.Name+" on "+changed.Node, changed.Detail)))
	}
}

func (p *printer) completeImages() {
	for _, image := range p.arrived {
		if sum := image.Sum(p.now); sum.Present == sum.Of {
			p.once("image "+image.Name, row(string(sum.State), image.Name+" ("+text.Join(", ", fault.Counted(sum.Of, "node"), sum.Amount())+")"))
		}
	}
	p.arrived = nil
}

func (p *printer) step(step *model.Step) {
	switch {
	case step.State == event.StepWaiting:
	case step.Active():
		// Only an abnormal wait has a hint.
		if step.Hint != "" && p.isNew("hint "+step.ID, step.Hint) {
			p.hinted[step] = p.now
			p.line(row("waiting", text.Join(": ", step.Title, step.Detail)+"\n"+step.Hint))
		}
	case step.State == event.StepSkipped:
		p.line(row("skipped", text.Join(": ", step.Title, step.Detail)))
	default:
		p.line(row(string(step.State), step.Title+readyAndTime(step, step.Elapsed(p.now))))
	}
}

// progress shows that long pulls and steps are still running.
func (p *printer) progress() {
	if p.run.Phase == nil || p.run.Result != nil || p.now.Sub(p.lastProgress) < progressInterval {
		return
	}
	p.lastProgress = p.now
	p.completeImages()
	if sum := p.run.Pulls.Sum(p.now); p.pulling && sum.Present < sum.Of {
		done := text.Join(", ", fmt.Sprintf("%d of %d pulls done", sum.Present, sum.Of), sum.Amount(), sum.Speed())
		p.line(row("progress", done+" ("+text.Elapsed(p.run.Phase.Elapsed(p.now))+")"))
	}
	for _, step := range p.run.StepsWhere((*model.Step).Active) {
		if p.now.Sub(cmp.Or(p.hinted[step], step.Began)) >= progressInterval {
			p.line(row(string(step.State), text.Join(": ", step.Title, step.Detail)+readyAndTime(step, p.now.Sub(step.Began))))
		}
	}
}

func readyAndTime(step *model.Step, elapsed time.Duration) string {
	if step.Desired == 0 {
		return " (" + text.Elapsed(elapsed) + ")"
	}
	return fmt.Sprintf(" (%d/%d ready, %s)", step.Ready, step.Desired, text.Elapsed(elapsed))
}

func (p *printer) summary() {
	p.line("\n" + p.run.Headline())
	result := p.run.Result
	if result == nil {
		return
	}
	fields := slices.Concat(p.run.Times(), p.run.Outputs())
	if !result.OK {
		if !result.Interrupted {
			fields = append(fields, model.Field{Label: "Cause", Value: result.Error.Cause})
		}
		fields = append(fields, model.Field{Label: "Hint", Value: result.Error.Hint})
	}
	width := theme.Widest(fields, func(f model.Field) string { return f.Label + ":" })
	for _, field := range fields {
		if field.Value != "" {
			p.line(indentAfter(fmt.Sprintf("  %-*s ", width, field.Label+":"), field.Value))
		}
	}
	if len(result.Next) > 0 {
		p.line("\nNext:\n  " + strings.Join(result.Next, "\n  "))
	}
}

// isNew records the latest text about a subject, and reports whether it differs from the one before.
func (p *printer) isNew(subject, latest string) bool {
	before := p.printed[subject]
	p.printed[subject] = latest
	return latest != before
}

func (p *printer) once(subject, line string) {
	if p.isNew(subject, line) {
		p.line(line)
	}
}

func (p *printer) line(line string) { _, _ = fmt.Fprintln(p.w, line) }

func row(state, what string) string { return indentAfter(fmt.Sprintf("  %-9s", state), what) }

// indentAfter indents the later lines of a value, so that text from a cluster cannot imitate a line of the log.
func indentAfter(label, value string) string {
	return label + strings.ReplaceAll(strings.TrimRight(value, "\n"), "\n", "\n"+strings.Repeat(" ", len(label)))
}
