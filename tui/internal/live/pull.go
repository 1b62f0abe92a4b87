package live

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/event"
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
		// Among a hundred nodes, the one in trouble must not need finding.
		troubled := func(c *model.Copy) int { return max(model.Urgency(c.State), model.Urgency(event.PullDownloading)) }
		for _, c := range slices.SortedStableFunc(slices.Values(image.Copies), func(a, b *model.Copy) int { return troubled(b) - troubled(a) }) {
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
	l.cursor = theme.Clamp(l.cursor+theme.Stride(key), len(rows))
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
	heading := []string{theme.Spread(pullTitle(pulls), p.phaseClocks(), room.Width), ""}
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
	if alert := p.alert(room.Width); alert != nil {
		return stack(room, heading, list, alert, len(alert))
	}
	const reserve = 2
	return stack(room, heading, list, p.pullPanel(rows, cursor, room.Width), reserve)
}

func pullTitle(pulls *model.Pulls) string {
	title := theme.Bold.Render("Pull")
	if len(pulls.Images) == 0 {
		return title + theme.Muted.Render("  looking at the nodes")
	}
	what := "  " + text.Count(len(pulls.Images), "image") + " onto " + text.Count(pulls.Nodes(), "node")
	if routes := pulls.Routes(); len(routes) > 0 {
		what += " via " + strings.Join(routes, ", ")
	}
	return title + theme.Muted.Render(what)
}

// pullPanel tells of trouble first, then of the selected row, then the latest remarks.
func (p *page) pullPanel(rows []pullRow, cursor, width int) []string {
	var lines []string
	for _, image := range p.run.Pulls.Images {
		if sum := image.Sum(p.now); model.Urgency(sum.State) >= model.Urgency(event.PullStalled) {
			reason := cmp.Or(sum.Detail, string(sum.State))
			lines = append(lines, theme.Hang(pullMark(sum.State, p.now)+" ", theme.Plain, shortName(image.Name)+": "+reason, width)...)
		}
	}
	if p.Keys && len(rows) > 0 {
		about := rows[cursor].image.Name
		if c := rows[cursor].copy; c != nil {
			about = text.Join(theme.Dot, c.Node, c.Route, c.Detail)
		} else if sum := rows[cursor].image.Sum(p.now); model.Urgency(sum.State) < model.Urgency(event.PullStalled) {
			about = text.Join(theme.Dot, about, sum.Detail)
		}
		lines = append(lines, theme.Hang("  ", theme.Muted, about, width)...)
	}
	return append(lines, p.recentNotices(width)...)
}
