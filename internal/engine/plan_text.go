package engine

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

func (p Plan) String() string {
	var text strings.Builder
	if p.Summary != "" {
		fmt.Fprintln(&text, p.Summary)
	}
	for _, section := range p.Sections {
		if len(section.Changes) > 0 {
			fmt.Fprintf(&text, "\n%s:\n", section.Title)
		}
		for _, line := range section.lines() {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	for i, finding := range p.allFindings() {
		if i == 0 && text.Len() > 0 {
			fmt.Fprintln(&text)
		}
		fmt.Fprintf(&text, "%s: %s\n", finding.Severity, finding.Cause)
		if finding.Hint != "" && finding.Severity <= fault.Warning { // the hint of a conflict or an error is printed with that error
			fmt.Fprintf(&text, "  %s\n", finding.Hint)
		}
	}
	return text.String()
}

// Emit sends the lines and the findings as notices.
func (p Plan) Emit(emit event.Sink) {
	for _, section := range p.Sections {
		for _, line := range section.lines() {
			switch {
			case section.Layout == Tree:
				emit.Infof("%s", line)
			case line.Effect == event.EffectDelete || line.Effect == event.EffectAbandon:
				emit.Warnf("%s: %s", section.Title, line)
			default:
				emit.Infof("%s: %s", section.Title, line)
			}
		}
	}
	for _, finding := range p.allFindings() {
		emit(finding.Notice())
	}
}

func (p Plan) allFindings() []fault.Finding {
	if p.Offline == nil {
		return p.Findings
	}
	return append(slices.Clip(p.Findings), fault.Info.Findingf("Planned without a cluster: %v", p.Offline))
}

func (s Section) lines() (lines []event.Change) {
	if s.Layout != ByKind {
		return s.Changes
	}
	for _, change := range s.Changes {
		kind, name, _ := strings.Cut(change.Object, " ")
		if last := len(lines) - 1; last >= 0 && strings.HasPrefix(lines[last].Object, kind+" ") {
			lines[last].Object += ", " + name
		} else {
			lines = append(lines, change)
		}
	}
	return lines
}
