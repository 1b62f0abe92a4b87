package live

import (
	"cmp"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/tally"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// imageList is the cursor among the images, and which of them is opened into its nodes.
type imageList struct {
	cursor int
	open   *tally.Image
}

// pullRow is an image, or with copy set, one of its nodes.
type pullRow struct {
	image *tally.Image
	copy  *tally.Copy
}

func (l *imageList) rows(pulls *tally.Pulls) []pullRow {
	var rows []pullRow
	for _, image := range pulls.Images {
		rows = append(rows, pullRow{image: image})
		if image != l.open {
			continue
		}
		// Among a hundred nodes, the one in trouble must not need finding.
		troubled := func(c *tally.Copy) int { return max(tally.Urgency(c.State), tally.Urgency(event.PullDownloading)) }
		for _, c := range slices.SortedStableFunc(slices.Values(image.Copies), func(a, b *tally.Copy) int { return troubled(b) - troubled(a) }) {
			rows = append(rows, pullRow{image: image, copy: c})
		}
	}
	return rows
}

func (l *imageList) press(key string, pulls *tally.Pulls) {
	rows := l.rows(pulls)
	if len(rows) == 0 {
		return
	}
	l.cursor = look.Clamp(l.cursor+look.Stride(key), len(rows))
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

func (p *page) pullView(room look.Size) []string {
	pulls, rows := &p.run.Pulls, p.images.rows(&p.run.Pulls)
	table := newPullTable(pulls, p.now, room.Width-2)
	cursor := look.Clamp(p.images.cursor, len(rows))
	if !p.Keys {
		cursor = slices.IndexFunc(rows, func(r pullRow) bool { return !tally.Present(r.image.Sum(p.now).State) })
	}
	heading := []string{look.Spread(pullTitle(pulls), p.phaseClocks(), room.Width), ""}
	if len(rows) > 0 {
		heading = append(heading, "  "+table.total(pulls.Sum(p.now)), "")
	}
	list := func(height int) []string {
		lines := make([]string, len(rows))
		for i := max(cursor-height, 0); i < min(max(cursor, 0)+height+1, len(rows)); i++ {
			lines[i] = look.Cursor(p.Keys && i == cursor) + table.row(rows[i], i+1 == len(rows) || rows[i+1].copy == nil)
		}
		for _, step := range p.shownSteps() {
			lines = append(lines, "  "+table.step(step))
		}
		return look.Window(lines, cursor, height)
	}
	if alert := p.alert(room.Width); alert != nil {
		return stack(room, heading, list, alert, len(alert))
	}
	const reserve = 2
	return stack(room, heading, list, p.pullPanel(rows, cursor, room.Width), reserve)
}

func pullTitle(pulls *tally.Pulls) string {
	title := look.Bold.Render("Pull")
	if len(pulls.Images) == 0 {
		return title + look.Muted.Render("  looking at the nodes")
	}
	what := "  " + text.Count(len(pulls.Images), "image") + " onto " + text.Count(pulls.Nodes(), "node")
	if routes := pulls.Routes(); len(routes) > 0 {
		what += " via " + strings.Join(routes, ", ")
	}
	return title + look.Muted.Render(what)
}

// pullPanel tells of trouble first, then of the selected row, then the latest remarks.
func (p *page) pullPanel(rows []pullRow, cursor, width int) []string {
	var lines []string
	for _, image := range p.run.Pulls.Images {
		if sum := image.Sum(p.now); tally.Urgency(sum.State) >= tally.Urgency(event.PullStalled) {
			reason := cmp.Or(sum.Detail, string(sum.State))
			lines = append(lines, look.Hang(pullMark(sum.State, p.now)+" ", look.Plain, shortName(image.Name)+": "+reason, width)...)
		}
	}
	if p.Keys && len(rows) > 0 {
		about := rows[cursor].image.Name
		if c := rows[cursor].copy; c != nil {
			about = text.Join(look.Dot, c.Node, c.Route, c.Detail)
		} else if sum := rows[cursor].image.Sum(p.now); tally.Urgency(sum.State) < tally.Urgency(event.PullStalled) {
			about = text.Join(look.Dot, about, sum.Detail)
		}
		lines = append(lines, look.Hang("  ", look.Muted, about, width)...)
	}
	return append(lines, p.recentNotices(width)...)
}
