// Package plain tells a run line by line, for logs and pipes.
package plain

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

const progressEvery = 5 * time.Second

type printer struct {
	w   io.Writer
	run model.Run
	// said holds the last line about each image and step, so that none is repeated.
	said         map[string]string
	lastProgress time.Time
}

// Print reads events to their end. A write error loses lines, never the run.
func Print(w io.Writer, events iter.Seq[event.Event]) {
	p := printer{w: w, said: map[string]string{}}
	for e := range events {
		p.run.Apply(e)
		p.tell(e)
	}
	p.summary()
}

func (p *printer) tell(e event.Event) {
	switch body := e.Body.(type) {
	case event.Run:
		clear(p.said)
		p.line(text.Join(": ", "karmada-install "+p.run.Command, p.run.Target))
	case event.Phase:
		p.lastProgress = e.Time
		p.line("\n" + heading(p.run.Phase.Name))
	case event.Pull:
		p.image(p.run.Pulls.Image(body.Image), p.run.Pulls.Copy(body.Image, body.Node))
		p.pullProgress()
	case event.Step:
		p.step(p.run.FindStep(text.Line(body.ID)))
	case event.Notice:
		notice := p.run.Notices[len(p.run.Notices)-1]
		p.line(row(text.Line(string(notice.Level)), notice.Text))
		if notice.Hint != "" {
			p.line(row("", notice.Hint))
		}
	}
}

func heading(phase string) string {
	if phase == event.PhasePull {
		return "==> Pull (no time limit)"
	}
	return "==> " + text.Title(phase)
}

func (p *printer) image(image *model.Image, changed *model.Copy) {
	sum := image.Sum(p.run.Latest)
	switch {
	case changed.State == event.PullFailed || changed.State == event.PullStalled:
		p.once("copy "+image.Name+" "+changed.Node, row(string(changed.State), text.Join(": ", image.Name+" on "+changed.Node, changed.Detail)))
	case sum.Present == sum.Of && sum.Of < p.run.Pulls.Nodes():
		// Other nodes may yet announce this image, so the line speaks for this node alone.
		p.once("image "+image.Name, row(string(changed.State), image.Name+" on "+changed.Node))
	case sum.Present == sum.Of:
		p.once("image "+image.Name, row(string(sum.State), image.Name+" ("+text.Join(", ", text.Count(sum.Of, "node"), sum.Amount())+")"))
	case changed.State == event.PullDownloading:
		p.once("image "+image.Name, row("pulling", image.Name))
	}
}

func (p *printer) pullProgress() {
	if p.run.Latest.Sub(p.lastProgress) < progressEvery {
		return
	}
	p.lastProgress = p.run.Latest
	if sum := p.run.Pulls.Sum(p.run.Latest); sum.Present < sum.Of && sum.State != event.PullQueued {
		p.line(row("progress", text.Join(", ", fmt.Sprintf("%d of %d pulls done", sum.Present, sum.Of), sum.Amount(), sum.Speed())))
	}
}

func (p *printer) step(step *model.Step) {
	replicas := ""
	if step.Desired > 0 {
		replicas = fmt.Sprintf("%d/%d ready", step.Ready, step.Desired)
	}
	elapsed := text.Elapsed(step.Elapsed(p.run.Latest))
	switch step.State {
	case event.StepWaiting:
	case event.StepRunning, event.StepPaused:
		if step.Detail != "" {
			p.once("step "+step.ID, row(string(step.State), step.Title+": "+step.Detail+"\n"+step.Hint))
		}
	case event.StepSkipped:
		p.line(row("skipped", text.Join(": ", step.Title, step.Detail)))
	default:
		p.line(row(string(step.State), step.Title+" ("+text.Join(", ", replicas, elapsed)+")"))
	}
}

func (p *printer) summary() {
	p.line("\n" + p.run.Headline())
	result := p.run.Result
	if result == nil {
		return
	}
	facts := slices.Concat(p.run.Times(), p.run.Outputs())
	if !result.OK {
		if !result.Interrupted {
			facts = append(facts, model.Fact{Label: "Cause", Value: result.Error.Cause})
		}
		facts = append(facts, model.Fact{Label: "Hint", Value: result.Error.Hint})
	}
	width := 0
	for _, fact := range facts {
		width = max(width, len(fact.Label)+1)
	}
	for _, fact := range facts {
		if fact.Value != "" {
			p.line(hang(fmt.Sprintf("  %-*s ", width, fact.Label+":"), fact.Value))
		}
	}
	if len(result.Next) > 0 {
		p.line("\nNext:\n  " + strings.Join(result.Next, "\n  "))
	}
}

func (p *printer) once(subject, line string) {
	if p.said[subject] != line {
		p.said[subject] = line
		p.line(line)
	}
}

func (p *printer) line(line string) { _, _ = fmt.Fprintln(p.w, line) }

func row(state, what string) string { return hang(fmt.Sprintf("  %-9s", state), what) }

// hang indents the later lines of a value, so that none can pass for a line of ours.
func hang(label, value string) string {
	return label + strings.ReplaceAll(strings.TrimRight(value, "\n"), "\n", "\n"+strings.Repeat(" ", len(label)))
}
