package fleetview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// FindingText is a finding in one sentence.
func FindingText(f report.AppFinding) string {
	if f.Reason == report.MemberDown {
		return text.Line("Member " + f.Name + " is " + f.Cause)
	}
	return text.Line(f.Object.String() + ": " + f.Cause)
}

// Apps draws what needs attention, and then the workloads by namespace.
func Apps(apps *report.Apps, width int) []string {
	var attention []string
	for _, finding := range apps.Findings {
		attention = append(attention, theme.Wrap(Mark(finding.State)+" ", theme.Plain, FindingText(finding), width)...)
	}
	if len(attention) > 0 {
		attention = slices.Insert(attention, 0, theme.Bold.Render("Needs attention"))
	}

	const indent = len("  x ")
	labels := 0
	for _, w := range apps.Workloads {
		labels = max(labels, indent+len(w.Argument()), len(w.Namespace))
	}
	table := NewTable(apps.Members, labels, min(width, widestGrid))
	var rows []string
	for i, w := range apps.Workloads {
		if i == 0 || w.Namespace != apps.Workloads[i-1].Namespace {
			if i > 0 {
				rows = append(rows, "")
			}
			rows = append(rows, table.Header(theme.Bold.Render(text.Line(cmp.Or(w.Namespace, "(no namespace)")))))
		}
		rows = append(rows, table.Row("  "+Mark(w.State)+" "+text.Line(w.Argument()), w))
	}
	return theme.Paragraphs(attention, rows, slices.Concat(theme.Wrap("", theme.Plain, summary(apps), width), unread(apps.Unread, width)))
}

// widestGrid applies where the output has no width of its own.
const widestGrid = 160

func summary(apps *report.Apps) string {
	counts := apps.Summary()
	verdict := "Nothing needs attention."
	if n := len(apps.Findings); n == 1 {
		verdict = "1 thing needs attention."
	} else if n > 1 {
		verdict = fmt.Sprintf("%d things need attention.", n)
	}
	parts := []string{fault.Counted(counts.Workloads, "workload") + " on " + fault.Counted(len(apps.Members), "member")}
	if counts.Progressing > 0 {
		parts = append(parts, fmt.Sprintf("%d in progress", counts.Progressing))
	}
	if counts.Unknown > 0 {
		parts = append(parts, fmt.Sprintf("%d unknown", counts.Unknown))
	}
	return strings.Join(parts, ", ") + ". " + verdict
}

func unread(sentences []string, width int) (lines []string) {
	for _, sentence := range sentences {
		lines = append(lines, theme.Wrap("", theme.Muted, text.Line(sentence), width)...)
	}
	return lines
}
