package engine

import (
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Plan is what an operation would change. A dry run and the question before a change both print it.
type Plan struct {
	// Summary says in whole sentences what the operation does.
	Summary  string
	Sections []Section
	Findings []fault.Finding
	// NothingToDo is set if there is no need to ask, or to run. Summary then says why.
	NothingToDo bool
}

// Section is a list with a title. An empty one is not shown.
type Section struct {
	Title string
	Lines []string
}

// Add appends a section.
func (p *Plan) Add(title string, lines ...string) {
	p.Sections = append(p.Sections, Section{title, lines})
}

func (p Plan) String() string {
	var text strings.Builder
	if p.Summary != "" {
		fmt.Fprintln(&text, p.Summary)
	}
	for _, section := range p.Sections {
		if len(section.Lines) > 0 {
			fmt.Fprintf(&text, "\n%s:\n  %s\n", section.Title, strings.Join(section.Lines, "\n  "))
		}
	}
	for i, finding := range p.Findings {
		if i == 0 && text.Len() > 0 {
			fmt.Fprintln(&text)
		}
		fmt.Fprintf(&text, "%s: %s\n", finding.Severity, finding.Cause)
		if finding.Hint != "" && finding.Severity <= fault.Warning { // the error that follows has the others' hints
			fmt.Fprintf(&text, "  %s\n", finding.Hint)
		}
	}
	return text.String()
}

// Emit sends the lines of the sections and the findings as notices, for a run that has not printed its plan.
func (p Plan) Emit(emit event.Sink) {
	for _, section := range p.Sections {
		for _, line := range section.Lines {
			emit.Infof("%s: %s", section.Title, line)
		}
	}
	for _, finding := range p.Findings {
		emit(finding.Notice())
	}
}
