package live

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// imageList is the cursor among the images, and which of them is opened into its nodes.
type imageList struct {
	cursor int
	open   *model.Image
}

// pullRow is an image, or with copy set, one of its nodes.
type pullRow struct {
	image *model.Image
	copy  *model.Copy
}

func (l *imageList) rows(pulls *model.Pulls) []pullRow {
	var rows []pullRow
	for _, image := range pulls.Images {
		rows = append(rows, pullRow{image: image})
		if image != l.open {
			continue
		}
		// Stalled and failed nodes come first, so that they are easy to find among many.
		urgency := func(c *model.Copy) int { return max(model.Urgency(c.State), model.Urgency(event.PullDownloading)) }
		for _, c := range slices.SortedStableFunc(slices.Values(image.Copies), func(a, b *model.Copy) int { return urgency(b) - urgency(a) }) {
			rows = append(rows, pullRow{image: image, copy: c})
		}
	}
	return rows
}

func (l *imageList) press(key string, pulls *model.Pulls) {
	rows := l.rows(pulls)
	if len(rows) == 0 {
		return
	}
	l.cursor = theme.Clamp(l.cursor+theme.RowsForKey(key), len(rows))
	image := rows[l.cursor].image
	switch {
	case key == "left", key == "esc", key == "enter" && l.open == image:
		l.open = nil
	case key == "right", key == "enter":
		l.open = image
	default:
		return
	}
	l.cursor = slices.Index(l.rows(pulls), pullRow{image: image})
}

func (p *page) pullView(room theme.Size) []string {
	pulls, rows := &p.run.Pulls, p.images.rows(&p.run.Pulls)
	table := newPullTable(pulls, p.now, room.Width-2)
	cursor := theme.Clamp(p.images.cursor, len(rows))
	if !p.Keys {
		cursor = slices.IndexFunc(rows, func(r pullRow) bool { return !model.Present(r.image.Sum(p.now).State) })
	}
	heading := []string{theme.LeftAndRight(pullTitle(pulls), p.phaseClocks(), room.Width), ""}
	if len(rows) > 0 {
		heading = append(heading, "  "+table.total(pulls.Sum(p.now)), "")
	}
	list := func(height int) []string {
		lines := make([]string, len(rows))
		for i := max(cursor-height, 0); i < min(max(cursor, 0)+height+1, len(rows)); i++ {
			lines[i] = theme.Cursor(p.Keys && i == cursor) + table.row(rows[i], i+1 == len(rows) || rows[i+1].copy == nil)
		}
		for _, step := range p.shownSteps() {
			lines = append(lines, "  "+table.step(step))
		}
		return theme.Window(lines, cursor, height)
	}
	const reserve = 2
	return p.stack(room, heading, list, p.pullPanel(rows, cursor, room.Width), reserve)
}

func pullTitle(pulls *model.Pulls) string {
	title := theme.Bold.Render("Pull")
	if len(pulls.Images) == 0 {
		return title + theme.Muted.Render("  checking the nodes")
	}
	what := "  " + fault.Counted(len(pulls.Images), "image") + " to " + fault.Counted(pulls.Nodes(), "node")
	if routes := pulls.Routes(); len(routes) > 0 {
		what += " via " + strings.Join(routes, ", ")
	}
	return title + theme.Muted.Render(what)
}

// pullPanel shows stalled and failed pulls, then the selected row, then the latest notices.
func (p *page) pullPanel(rows []pullRow, cursor, width int) []string {
	var lines []string
	for _, image := range p.run.Pulls.Images {
		if sum := image.Sum(p.now); model.Urgency(sum.State) >= model.Urgency(event.PullStalled) {
			reason := cmp.Or(sum.Detail, string(sum.State))
			lines = append(lines, theme.Wrap(pullMark(sum.State, p.now)+" ", theme.Plain, shortName(image.Name)+": "+reason, width)...)
		}
	}
	if p.Keys && len(rows) > 0 {
		about := rows[cursor].image.Name
		if c := rows[cursor].copy; c != nil {
			about = text.Join(theme.Dot, c.Node, c.Route, c.Detail)
		} else if sum := rows[cursor].image.Sum(p.now); model.Urgency(sum.State) < model.Urgency(event.PullStalled) {
			about = text.Join(theme.Dot, about, sum.Detail)
		}
		lines = append(lines, theme.Wrap("  ", theme.Muted, about, width)...)
	}
	return append(lines, p.recentNotices(width)...)
}
