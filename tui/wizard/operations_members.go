package wizard

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"path"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// brokenMember is the selected one, if that is not ready.
func (h *home) brokenMember() string {
	if selected := h.selected().member; slices.ContainsFunc(h.status.Members, func(m report.Member) bool { return m.Name == selected && !m.Ready }) {
		return selected
	}
	return ""
}

// joining holds the answers for a join.
type joining struct {
	*home
	kubeconfig, context, name, mode, endpoint, region, estimator string
	contexts                                                     []Context
}

// join asks only what matters for this member. again names one that has joined before, or is empty.
func (h *home) join(again string) tea.Cmd {
	j := &joining{home: h, name: again, mode: "push"}
	for _, m := range h.status.Members {
		if m.Name == again {
			j.mode = strings.ToLower(m.Mode)
		}
	}
	isNew := func() bool { return again == "" }
	// The scheduler has a choice to make only among several members.
	schedules := func() bool { return isNew() && len(h.status.Members) > 0 }
	return h.ask("join", j.command,
		&question{label: "Kubeconfig", title: "Which file is the member's kubeconfig?", help: "Leave it empty for your own kubeconfig.",
			value: &j.kubeconfig, isPath: true, check: optional(checkFile), accept: j.readContexts},
		&question{label: "Context", title: "Which context is the member?", value: &j.context, list: j.contextOptions, accept: j.suggestName},
		&question{label: "Name", title: "Which name should it have in Karmada?", value: &j.name, check: checkName, when: isNew},
		&question{label: "Mode", title: "Which side connects?", value: &j.mode, when: isNew, options: []option{
			{"push", "Push", "Karmada connects to the member's API server"}, {"pull", "Pull", "An agent in the member connects to Karmada"},
		}},
		&question{label: "Endpoint", title: "At which address does Karmada reach the member?", value: &j.endpoint, when: j.hasLocalServer,
			help: "The kubeconfig's works only on this machine. Leave it empty to use the address that the member itself reports."},
		&question{label: "Region", title: "Which region is it in?", help: "Policies can spread workloads by region. It may stay empty.",
			value: &j.region, when: schedules},
		&question{label: "Estimator", title: "Should the scheduler know what fits on its nodes?", value: &j.estimator,
			when: func() bool {
				return schedules() || isNew() && slices.Contains(h.install().Settings.Addons, config.Descheduler)
			},
			options: []option{{"", "No", "It goes by the cluster's totals"}, {"true", "Yes", "Runs an estimator on the host; the descheduler needs one"}},
		})
}

func (j *joining) command() []string {
	return slices.Concat([]string{"join", strings.TrimSpace(j.name)}, flag("cluster-kubeconfig", pathOf(j.kubeconfig)), flag("cluster-context", j.context),
		flag("mode", j.mode), flag("cluster-endpoint", j.endpoint), flag("cluster-region", j.region), flag("estimator", j.estimator))
}

func (j *joining) readContexts() (err error) {
	if j.monitor == nil {
		return errors.New("no kubeconfig can be read here")
	}
	if j.contexts, err = j.monitor.Contexts(pathOf(j.kubeconfig)); err != nil {
		return err
	}
	if len(j.contexts) == 0 {
		return errors.New("that kubeconfig has no context")
	}
	// The host can be a member too, but seldom is the one that is meant.
	likeliest := max(slices.IndexFunc(j.contexts, func(c Context) bool { return c.Name != j.cluster.Name }), 0)
	if i := slices.IndexFunc(j.contexts, func(c Context) bool { return c.Name == cmp.Or(j.context, j.name) }); i >= 0 {
		likeliest = i
	}
	j.context = j.contexts[likeliest].Name
	return nil
}

func (j *joining) contextOptions() (options []option) {
	for _, c := range j.contexts {
		options = append(options, option{c.Name, text.Line(c.Name), text.Line(c.Server)})
	}
	return options
}

func (j *joining) suggestName() error {
	if name := strings.TrimPrefix(path.Base(j.context), "kind-"); j.name == "" && checkName(name) == nil {
		j.name = name
	}
	return nil
}

func (j *joining) hasLocalServer() bool {
	return slices.ContainsFunc(j.contexts, func(c Context) bool {
		server, err := url.Parse(c.Server)
		return c.Name == j.context && err == nil && (server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback())
	})
}

// memberQuestion starts at the selected member.
func (h *home) memberQuestion(title string, name *string) *question {
	q := &question{label: "Member", title: title, value: name}
	for _, m := range h.status.Members {
		q.options = append(q.options, option{m.Name, text.Line(m.Name), strings.ToLower(text.Line(m.Mode))})
	}
	*name = cmp.Or(h.selected().member, q.options[0].value)
	return q
}

func (h *home) lacksMembers() bool {
	if len(h.status.Members) == 0 {
		h.outcome = event.Notice{Level: event.LevelInfo, Text: "No member is listed. Press a to join one."}
	}
	return len(h.status.Members) == 0
}

func (h *home) unjoin() tea.Cmd {
	if h.lacksMembers() {
		return nil
	}
	var name, remove string
	return h.ask("unjoin", func() []string { return append([]string{"unjoin", name}, flag("remove-workloads", remove)...) },
		h.memberQuestion("Which member leaves?", &name),
		&question{label: "Workloads", title: "What should happen to what Karmada put on it?", value: &remove, options: []option{
			{"", "Keep it", "Its workloads go on running"}, {"true", "Delete it", "Namespaces and their contents included"},
		}})
}

func (h *home) promote() tea.Cmd {
	if h.lacksMembers() {
		return nil
	}
	var name string
	return h.open(&form{
		wizard: h.wizard, header: theme.Frame{Title: "promote", Target: h.target()},
		questions: []*question{h.memberQuestion("Which member has the workloads?", &name)},
		finish:    func() tea.Cmd { return h.pickObjects("promote", name) },
	})
}
