package wizard

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// place starts from the selected workload, and from the members that it has.
func (h *home) place() tea.Cmd {
	workloads := cmp.Or(h.status.Apps, &report.Apps{}).Workloads
	workloads = slices.DeleteFunc(slices.Clone(workloads), func(w report.Workload) bool { return w.Namespace == "" })
	if h.lacksMembers() {
		return nil
	}
	if len(workloads) == 0 {
		h.outcome = event.Notice{Level: event.LevelInfo, Text: "No workload is listed. Press p to promote some."}
		return nil
	}
	from := cmp.Or(h.selected().workload, &workloads[0])
	what := &question{label: "Application", title: "What should be placed?", value: new("--all -n " + from.Namespace)}
	for i, w := range workloads {
		if i == 0 || w.Namespace != workloads[i-1].Namespace {
			what.options = append(what.options, option{"--all -n " + w.Namespace, text.Line(w.Namespace), "the whole namespace"})
		}
		if w.Object == from.Object {
			what.options = append(what.options, option{w.Argument() + " -n " + w.Namespace, text.Line(workloadLabel(&w)), "only this workload"})
		}
	}
	var members []string
	for _, c := range from.Copies {
		members = append(members, c.Member)
	}
	where := h.memberQuestion("On which members should it run?", new(""))
	where.label, where.value, where.values, where.help = "Members", nil, &members, "Add one to spread it, or replace one to move it."
	where.accept = func() error {
		if len(members) == 0 {
			return errors.New("choose at least one member")
		}
		return nil
	}
	split, failover := "", ""
	return h.ask("place", func() []string {
		words := slices.Concat([]string{"place"}, strings.Fields(*what.value), []string{"-C", strings.Join(members, ",")}, strings.Fields(failover))
		if len(members) > 1 {
			words = append(words, strings.Fields(split)...)
		}
		return words
	}, what, where,
		&question{label: "Replicas", title: "How many replicas does each member run?", value: &split, when: func() bool { return len(members) > 1 }, options: []option{
			{"", "All", "A whole copy on each"}, {"--split", "A share", "They are divided evenly"},
		}},
		&question{label: "Failover", title: "Should it move off a member that is down?", value: &failover, when: func() bool { return h.install().Settings.Failover.Enabled },
			options: []option{{"", "No", "It waits until the member is back"}, {"--failover", "Yes", "What holds data still stays"}}})
}

func (h *home) drain() tea.Cmd {
	if h.lacksMembers() {
		return nil
	}
	var name, to string
	const mostWithoutChoice = 2
	others := func() []option {
		all := h.memberQuestion("", new("")).options
		return slices.Insert(slices.DeleteFunc(all, func(o option) bool { return o.value == name }), 0, option{"", "Nowhere", "They keep running where they are"})
	}
	return h.ask("drain", func() []string { return append([]string{"drain", name}, flag("to", to)...) },
		h.memberQuestion("Which member should be drained?", &name),
		&question{label: "Target", title: "Where do promoted applications go that have no other member?", value: &to, list: others,
			when: func() bool { return len(h.status.Members) > mostWithoutChoice }})
}

func (h *home) uncordon() tea.Cmd {
	if h.lacksMembers() {
		return nil
	}
	var name, rebalance string
	which := h.memberQuestion("Which member should be opened?", &name)
	if i := slices.IndexFunc(h.status.Members, func(m report.Member) bool { return m.Drained }); i >= 0 && h.selected().member == "" {
		name = h.status.Members[i].Name
	}
	rebalance = "--rebalance"
	return h.ask("uncordon", func() []string { return append([]string{"uncordon", name}, strings.Fields(rebalance)...) }, which,
		&question{label: "Replicas", title: "Should split replicas come back?", help: "Whole copies come back by themselves.", value: &rebalance, options: []option{
			{"--rebalance", "Yes", "The others shrink once the new ones are ready"}, {"", "No", "They stay where they are"},
		}})
}
