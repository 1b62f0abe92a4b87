package wizard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/fleetview"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// row is one line of the home screen that the cursor can be on.
type row struct {
	id, section, mark string
	// text is the line, and what the filter looks at. A workload's line is drawn from workload instead, once it is in view.
	text     string
	workload *report.Workload
	// wraps is set for a sentence, which is shown whole, and with its hint, while it is selected.
	wraps bool
	hint  string
	// open is what Enter does, and does says so in the key help.
	open func() tea.Cmd
	does string
	// member is the one that the keys of the operations act on.
	member string
}

// section has its rows with the worst first, since it may show only some.
type section struct {
	title string
	rows  []*row
}

const (
	problemsTitle     = "Problems"
	applicationsTitle = "Applications"
	membersTitle      = "Members"
	controlPlaneTitle = "Control plane"

	showsLog = "events and log"
)

func (h *home) sectionsOf(s report.Status) []section {
	sections := []section{
		{problemsTitle, h.problemRows(s)}, {applicationsTitle, h.workloadRows(s.Apps)}, {membersTitle, h.memberRows(s.Members)},
		{controlPlaneTitle, slices.Concat(h.componentRows(s.Components, s.Etcd), certificateRows(s.Certificates))},
	}
	for _, section := range sections {
		for _, r := range section.rows {
			r.section = section.title
		}
	}
	return sections
}

// rows are those that the filter lets through. Without one, each section is cut so that all of them fit the window.
func (h *home) rows() (rows []*row) {
	wanted, limits := strings.ToLower(h.filter.Value()), h.limits()
	for _, s := range h.sections {
		switch limit := limits[s.title]; {
		case wanted != "":
			for _, r := range s.rows {
				if r.matches(wanted) {
					rows = append(rows, r)
				}
			}
		case s.title == controlPlaneTitle && h.status.Healthy:
			if rows = append(rows, h.controlPlaneRow()); h.expanded[s.title] {
				rows = append(rows, s.rows...)
			}
		case s.title == controlPlaneTitle || h.expanded[s.title] || len(s.rows) <= limit:
			rows = append(rows, s.rows...)
		default:
			more := theme.Muted.Render(fmt.Sprintf("and %d more", len(s.rows)-limit+1))
			rows = append(append(rows, s.rows[:limit-1]...),
				&row{id: "more " + s.title, section: s.title, mark: " ", text: more, does: "show all", open: func() tea.Cmd { return h.expand(s.title) }})
		}
	}
	return rows
}

func (r *row) matches(wanted string) bool {
	if r.workload != nil { // these are many, and have no colours
		return strings.Contains(r.text, wanted)
	}
	return strings.Contains(strings.ToLower(ansi.Strip(r.text)), wanted)
}

// limits shares the window among the sections that can be long. The applications get what the others leave.
func (h *home) limits() map[string]int {
	const fewest, titleLines, otherLines = 3, 2, 3
	free, limits := h.height-otherLines, map[string]int{}
	for _, s := range h.sections {
		if len(s.rows) > 0 {
			free -= titleLines
		}
		if len(s.rows) > 0 && s.title == problemsTitle { // the selected one is wrapped
			free--
		}
	}
	share := max(free/3, fewest)
	for _, s := range h.sections {
		if s.title == problemsTitle || s.title == membersTitle {
			limits[s.title] = share
			free -= min(len(s.rows), share)
		}
	}
	limits[applicationsTitle] = max(free, fewest)
	return limits
}

func markOf(good bool) string {
	if good {
		return theme.MarkDone
	}
	return theme.MarkFailed
}

// problemRows has the control plane's problems, the members that are down, the applications' problems, and then the warnings.
func (h *home) problemRows(s report.Status) []*row {
	var problems, down, warnings []*row
	for _, f := range s.Findings {
		r := &row{id: f.Text, mark: theme.MarkFailed, text: printable.Text(f.Text), hint: printable.Text(f.Hint), wraps: true}
		if f.Fix != nil {
			r.does, r.open = fixTitle(f.Fix), func() tea.Cmd { return h.fix(f.Fix) }
		}
		switch {
		case f.Member != "":
			r.member, r.does, r.open = f.Member, "details", func() tea.Cmd { return h.open(&memberPage{home: h, name: f.Member}) }
			down = append(down, r)
		case f.IsWarning:
			r.mark = theme.MarkWarning
			warnings = append(warnings, r)
		default:
			problems = append(problems, r)
		}
	}
	problems = append(problems, down...)
	for _, f := range cmp.Or(s.Apps, &report.Apps{}).Findings {
		r := &row{id: f.Object.String() + f.Member, mark: fleetview.Mark(f.State), text: fleetview.FindingText(f), wraps: true}
		if f.IsKarmadas() {
			r.id, r.hint = r.id+string(f.Reason), printable.Text(f.Fix)
		} else if f.Command != nil {
			r.id, r.does, r.open = r.id+string(f.Reason), "go on", func() tea.Cmd { return h.run(f.Command...) }
		} else {
			r.does, r.open = "trace", func() tea.Cmd { return h.trace(f.Object) }
		}
		if f.Reason != report.MemberDown {
			problems = append(problems, r)
		}
	}
	return append(problems, warnings...)
}

func workloadLabel(w *report.Workload) string {
	return strings.TrimSpace(w.Namespace + " " + w.Argument())
}

func (h *home) workloadRows(apps *report.Apps) (rows []*row) {
	if apps == nil {
		return nil
	}
	for i := range apps.Workloads {
		w := &apps.Workloads[i]
		label := workloadLabel(w)
		rows = append(rows, &row{id: label, mark: fleetview.Mark(w.State), text: label, workload: w, does: "trace", open: func() tea.Cmd { return h.trace(w.Object) }})
	}
	// One that is only in progress keeps its place, so that rows do not jump during a rollout.
	slices.SortStableFunc(rows, func(a, b *row) int {
		return badFirst(a.workload.State.NeedsAttention(), b.workload.State.NeedsAttention())
	})
	return rows
}

func badFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (h *home) memberRows(members []report.Member) (rows []*row) {
	names := theme.Widest(members, func(m report.Member) string { return text.Line(m.Name) })
	for _, m := range slices.SortedStableFunc(slices.Values(members), func(a, b report.Member) int { return badFirst(!a.Ready, !b.Ready) }) {
		state := "not ready"
		if m.Ready {
			state = fault.Counted(m.ReadyNodes, "node")
		}
		mark := markOf(m.Ready)
		if m.Drained {
			if state += theme.Dot + "drained"; m.Ready {
				mark = theme.MarkPaused
			}
		}
		details := theme.Muted.Render(text.Line(text.Join(theme.Dot, strings.ToLower(m.Mode), m.Version, m.Region, state)))
		rows = append(rows, &row{
			id: "member " + m.Name, mark: mark, text: theme.Left(text.Line(m.Name), names) + "  " + details, member: m.Name,
			does: "details", open: func() tea.Cmd { return h.open(&memberPage{home: h, name: m.Name}) },
		})
	}
	return rows
}

// controlPlaneRow stands for all of a healthy one.
func (h *home) controlPlaneRow() *row {
	certificates := ""
	if all := h.status.Certificates; len(all) > 0 {
		certificates = "certificates last " + fault.Counted(all[0].DaysLeft, "day")
	}
	details := text.Join(theme.Dot, certificates, text.Line(h.status.API.Address))
	return &row{
		id: controlPlaneTitle, section: controlPlaneTitle, mark: theme.MarkDone,
		text: fault.Counted(len(h.status.Components), "component") + theme.Muted.Render(theme.Dot+details),
		does: "components", open: func() tea.Cmd { return h.expand(controlPlaneTitle) },
	}
}

func (h *home) componentRows(components []report.Component, etcd []report.EtcdMember) (rows []*row) {
	names := theme.Widest(components, func(c report.Component) string { return text.Line(c.Name) })
	for _, c := range components {
		r, restarts, size := &row{id: "component " + c.Name, mark: markOf(c.Healthy)}, "", ""
		if h.monitor != nil {
			r.does, r.open = showsLog, func() tea.Cmd { return h.open(&inspection{home: h, component: c.Name}) }
		}
		if c.Held {
			r.mark = theme.MarkPaused
		}
		if c.Restarts > 0 {
			restarts = fault.Counted(c.Restarts, "restart")
		}
		if strings.HasSuffix(c.Name, string(config.NameEtcd)) && len(etcd) > 0 {
			size = etcd[0].DatabaseSize()
		}
		r.text = theme.Left(text.Line(c.Name), names) + fmt.Sprintf("  %d/%d  ", c.Ready, c.Desired) +
			theme.Muted.Render(text.Line(text.Join(theme.Dot, c.Version, restarts, size)))
		rows = append(rows, r)
	}
	return rows
}

// certificateRows has one for all that expire on the same day.
func certificateRows(certificates []report.Certificate) (rows []*row) {
	for i, c := range certificates {
		if i > 0 && c.DaysLeft == certificates[i-1].DaysLeft {
			rows[len(rows)-1].text += ", " + text.Line(c.Name)
			continue
		}
		left := fault.Counted(c.DaysLeft, "day") + " left"
		if c.DaysLeft < 0 {
			left = "expired"
		}
		rows = append(rows, &row{id: "certificate " + c.Name, mark: markOf(c.DaysLeft >= 0), text: "Certificates, " + left + ": " + text.Line(c.Name), wraps: true})
	}
	return rows
}
