package fleetview

import (
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// BrokenMarker follows the first broken link.
const BrokenMarker = "← first broken link"

// Trace draws the tree, and ends with the cause and the fix.
func Trace(trace *report.Trace, width int) []string {
	return theme.Paragraphs(Tree(trace, width), Conclusion(trace, width))
}

// Tree draws the links, and what could not be read.
func Tree(trace *report.Trace, width int) []string {
	tree := append([]string{theme.Bold.Render(text.Line(trace.Object.String()))}, branches(trace.Links, "", width)...)
	return theme.Paragraphs(tree, unread(trace.Unread, width))
}

// Conclusion is the verdict on the whole way.
func Conclusion(trace *report.Trace, width int) []string {
	switch trace.State {
	case report.OK:
		return []string{theme.MarkDone + " Nothing needs attention."}
	case report.Progressing:
		return theme.Wrap(Mark(trace.State)+" ", theme.Plain, "In progress: "+text.Line(trace.Cause), width)
	}
	lines := theme.Wrap(theme.Bad.Bold(true).Render("Cause:")+" ", theme.Plain, text.Line(trace.Cause), width)
	if trace.Fix != "" {
		lines = append(lines, theme.Hint(theme.Strong.Render("Fix:")+"   ", theme.Plain, printable.Text(trace.Fix), width)...)
	}
	return lines
}

func branches(links []*report.Link, indent string, width int) (lines []string) {
	links = merged(links)
	for i, link := range links {
		fork, below := "├─ ", "│  "
		if i == len(links)-1 {
			fork, below = "└─ ", "   "
		}
		hanging := indent + below + "  "
		if len(link.Links) > 0 {
			hanging = indent + below + "│ "
		}
		for n, line := range describe(link, width-ansi.StringWidth(hanging)) {
			if n == 0 {
				lines = append(lines, theme.Faint.Render(indent+fork)+Mark(link.State)+" "+line)
			} else {
				lines = append(lines, theme.Faint.Render(hanging)+line)
			}
		}
		lines = append(lines, branches(link.Links, indent+below, width)...)
	}
	return lines
}

// describe wraps a link's name and cause as one text. The name stands out unless the link plays no part.
func describe(link *report.Link, width int) []string {
	name, nameStyle, causeStyle := text.Line(link.Name), theme.Plain, theme.Muted
	switch {
	case link.State == report.Unused:
		nameStyle = theme.Muted
	case link.FirstBroken:
		nameStyle, causeStyle = theme.Bad.Bold(true), theme.Plain
	case link.Type == report.MemberLink:
		nameStyle = theme.Bold
	}
	lines := theme.Wrap("", theme.Plain, text.Join(": ", name, text.Line(link.Cause)), width)
	for i, line := range lines {
		inName := ""
		if strings.HasPrefix(name, line) {
			inName = line
		} else if strings.HasPrefix(line, name) {
			inName = name
		}
		name = strings.TrimSpace(name[len(inName):])
		lines[i] = nameStyle.Render(inName) + causeStyle.Render(line[len(inName):])
	}
	if marker := theme.Bad.Bold(true).Render(BrokenMarker); link.FirstBroken {
		if last := len(lines) - 1; ansi.StringWidth(lines[last]+" "+marker) <= width {
			lines[last] += " " + marker
		} else {
			lines = append(lines, marker)
		}
	}
	return lines
}

// merged joins the neighbours that say the same, such as the members that one filter has rejected.
func merged(links []*report.Link) (all []*report.Link) {
	for _, link := range links {
		if len(all) > 0 {
			last := *all[len(all)-1]
			isPlain := len(link.Links)+len(last.Links) == 0 && (link.State == report.Unused || link.State == report.OK)
			if isPlain && link.Type == last.Type && link.Verdict == last.Verdict && (link.Type == report.MemberLink || link.Type == report.PodLink) {
				last.Name += ", " + strings.TrimPrefix(link.Name, "Pod ")
				all[len(all)-1] = &last
				continue
			}
		}
		all = append(all, link)
	}
	return all
}
