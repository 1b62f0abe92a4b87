package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/fleetview"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// memberPage shows one member, and its workloads. It is as current as the home screen.
type memberPage struct {
	home   *home
	name   string
	cursor int
}

// member is not found once it has left.
func (p *memberPage) member() (report.Member, bool) {
	members := p.home.status.Members
	if i := slices.IndexFunc(members, func(m report.Member) bool { return m.Name == p.name }); i >= 0 {
		return members[i], true
	}
	return report.Member{}, false
}

// placed is a workload with its copy on this member.
type placed struct {
	*report.Workload
	here report.Copy
}

func (p *memberPage) workloads() (all []placed) {
	apps := cmp.Or(p.home.status.Apps, &report.Apps{})
	for i, w := range apps.Workloads {
		for _, c := range w.Copies {
			if c.Member == p.name {
				all = append(all, placed{&apps.Workloads[i], c})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b placed) int { return badFirst(a.here.State.NeedsAttention(), b.here.State.NeedsAttention()) })
	return all
}

func (p *memberPage) update(msg tea.Msg) tea.Cmd {
	key, pressed := msg.(tea.KeyMsg)
	if !pressed {
		return nil
	}
	workloads := p.workloads()
	m, _ := p.member()
	switch name := key.String(); {
	case name == "esc" || name == "q":
		return p.home.back()
	case name == "enter" && len(workloads) > 0:
		return p.home.trace(workloads[theme.Clamp(p.cursor, len(workloads))].Object)
	case name == "a" && !m.Ready:
		return p.home.join(p.name)
	case name == "p" && m.Ready:
		return p.home.pickObjects("promote", p.name)
	default:
		p.cursor = theme.Clamp(p.cursor+theme.RowsForKey(name), len(workloads))
		return nil
	}
}

func (p *memberPage) frame() theme.Frame {
	action := theme.Key{Press: "a", Does: "join again"}
	if m, _ := p.member(); m.Ready {
		action = theme.Key{Press: "p", Does: "promote"}
	}
	return theme.Frame{Title: "member", Target: p.home.target(), Keys: []theme.Key{theme.KeySelect, {Press: "enter", Does: "trace"}, action, theme.KeyBack}}
}

func (p *memberPage) body(room theme.Size) []string {
	m, found := p.member()
	if !found {
		return []string{theme.Muted.Render(text.Line(p.name) + " is not listed any more.")}
	}
	head := append(p.heading(m, room.Width), "")
	taints := cmp.Or(strings.Join(m.Taints, ", "), "none")
	for _, fact := range [][2]string{
		{"Region", text.Join(theme.Dot, cmp.Or(m.Region, "none"), strings.Join(m.Zones, ", "), m.Provider)},
		{"Taints", taints}, {"Nodes", fmt.Sprintf("%d of %d ready", m.ReadyNodes, m.Nodes)},
	} {
		head = append(head, theme.Wrap(theme.Muted.Render(theme.Left(fact[0], factWidth)), theme.Plain, text.Line(fact[1]), room.Width)...)
	}
	for _, capacity := range m.Capacity {
		head = append(head, capacityLine(capacity))
	}
	workloads := p.workloads()
	head = append(head, "", theme.Bold.Render(fmt.Sprintf("Workloads (%d)", len(workloads))))

	cursor, labels := theme.Clamp(p.cursor, len(workloads)), 0
	for _, w := range workloads {
		labels = max(labels, len(workloadLabel(w.Workload)))
	}
	lines := make([]string, len(workloads))
	for i := max(cursor-room.Height, 0); i < min(cursor+room.Height, len(workloads)); i++ {
		w := workloads[i]
		cause := ""
		if w.here.Reason != report.MemberDown {
			cause = theme.Muted.Render(text.Line(w.here.Cause))
		}
		lines[i] = theme.Cursor(i == cursor) + fleetview.Mark(w.here.State) + " " +
			text.Join("  ", theme.Left(styledLabel(w.Workload), min(labels, room.Width/2)), w.here.Figure(), cause)
	}
	return append(head, theme.Window(lines, cursor, room.Height-len(head))...)
}

const factWidth = 8

func (p *memberPage) heading(m report.Member, width int) []string {
	about := theme.Muted.Render("  " + text.Line(text.Join(theme.Dot, strings.ToLower(m.Mode), m.Version)))
	if m.Ready && m.Drained {
		return []string{theme.MarkPaused + " " + theme.Bold.Render(text.Line(m.Name)+" is drained") + about}
	}
	if m.Ready {
		return []string{theme.MarkDone + " " + theme.Bold.Render(text.Line(m.Name)+" is ready") + about}
	}
	headline := text.Line(m.Name) + " is not ready"
	if !m.Since.IsZero() {
		headline = text.Line(m.Name) + " went down " + humanize.RelTime(m.Since, cmp.Or(p.home.now, m.Since), "ago", "from now")
	}
	advice := "Check that its API server runs, and that the control plane can reach it."
	if m.Mode == "Pull" {
		advice = "Check that its API server and its karmada-agent run, and that the agent can reach Karmada."
	}
	advice += " If its address or credentials have changed, join it again. The figures below are the last that it reported."
	return slices.Concat([]string{theme.MarkFailed + " " + theme.Bold.Render(headline) + about},
		theme.Wrap("  ", theme.Plain, text.Line(m.Cause), width), theme.Wrap("  ", theme.Muted, advice, width))
}

// capacityLine draws what pods request, out of what the nodes have.
func capacityLine(c report.Capacity) string {
	name, amount := text.Title(c.Resource), func(value float64) string { return humanize.FtoaWithDigits(value, 2) }
	switch c.Resource {
	case "cpu":
		name = "CPU"
	case "memory":
		amount = func(value float64) string { return humanize.IBytes(uint64(value)) }
	}
	const barWidth, nearlyFull = 20, 0.9
	share, style := 0.0, theme.Accent
	if c.Allocatable > 0 {
		share = c.Requested / c.Allocatable
	}
	if share >= nearlyFull {
		style = theme.Warn
	}
	return theme.Muted.Render(theme.Left(name, factWidth)) + theme.Bar(style, share, barWidth) + "  " + amount(c.Requested) + " of " + amount(c.Allocatable)
}
