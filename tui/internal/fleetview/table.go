// Package fleetview draws applications and traces, for the commands and for the home screen.
package fleetview

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

var marks = map[report.State]string{
	report.Unused: theme.MarkSkipped, report.OK: theme.MarkDone, report.Progressing: theme.Accent.Render("●"),
	report.Unknown: theme.Warn.Render("?"), report.Problem: theme.MarkFailed,
}

// Mark is one cell wide.
func Mark(state report.State) string { return marks[state] }

var absent = theme.Faint.Render("·")

// Table draws a workload's copies after its label: as a grid with a column for each member if those fit, and otherwise as a list.
type Table struct {
	labelWidth int
	// columns is nil for a list.
	columns []column
}

type column struct {
	member string
	width  int
}

const gap = "  "

// NewTable lays out rows of at most that width.
func NewTable(members []report.Member, labelWidth, width int) Table {
	const widestCell = len("x 10/10")
	t := Table{labelWidth: min(labelWidth, width*2/3)}
	used := t.labelWidth
	for _, m := range members {
		t.columns = append(t.columns, column{m.Name, max(len(m.Name), widestCell)})
		if used += len(gap) + max(len(m.Name), widestCell); used > width {
			t.columns = nil
			break
		}
	}
	return t
}

// Header is a title, followed by the names of the columns.
func (t Table) Header(title string) string {
	var names strings.Builder
	for _, c := range t.columns {
		names.WriteString(gap + pad(text.Line(c.member), c.width))
	}
	if t.columns == nil {
		return title
	}
	return pad(title, t.labelWidth) + theme.Muted.Render(strings.TrimRight(names.String(), " "))
}

// Row is one line.
func (t Table) Row(label string, w report.Workload) string {
	cells := []string{pad(label, t.labelWidth)}
	for _, column := range t.columns {
		shown := absent
		if i := slices.IndexFunc(w.Copies, func(c report.Copy) bool { return c.Member == column.member }); i >= 0 {
			shown = Cell(w.Copies[i])
		}
		cells = append(cells, pad(shown, column.width))
	}
	if t.columns == nil {
		cells = append(cells, list(w))
	}
	return strings.TrimRight(strings.Join(cells, gap), " ")
}

// list has the worst copies first, because its end may be cut.
func list(w report.Workload) string {
	if len(w.Copies) == 0 {
		return theme.Muted.Render("on no member")
	}
	var items []string
	for _, c := range slices.SortedStableFunc(slices.Values(w.Copies), func(a, b report.Copy) int { return b.State.Compare(a.State) }) {
		items = append(items, text.Line(c.Member)+" "+Cell(c))
	}
	return strings.Join(items, theme.Dot)
}

// Cell is a copy's figure, with a mark unless all is well.
func Cell(c report.Copy) string {
	switch figure := c.Figure(); {
	case figure == "":
		return Mark(c.State)
	case c.State == report.OK:
		return figure
	case c.State == report.Unknown && c.Ready == nil:
		return theme.Warn.Render(figure)
	default:
		return Mark(c.State) + " " + figure
	}
}

// pad is theme.Left for a table with many thousand cells.
func pad(cell string, width int) string {
	if over := ansi.StringWidth(cell) - width; over <= 0 {
		return cell + strings.Repeat(" ", -over)
	}
	return theme.TruncateMiddle(cell, width)
}
