package wizard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// existing shows the Karmada found on a cluster, and offers the actions for its state.
type existing struct {
	*wizard
	cluster *cluster
	// shown is the index of the install in view.
	shown, cursor int
}

type action struct {
	label, note string
	open        func() view
}

func newExisting(w *wizard, c *cluster) *existing {
	asked := slices.IndexFunc(c.facts.Installs, func(i Install) bool { return i.Namespace == c.facts.Settings.Namespace() })
	return &existing{wizard: w, cluster: c, shown: max(asked, 0)}
}

func (e *existing) install() *Install { return &e.cluster.facts.Installs[e.shown] }

func (e *existing) actions() []action {
	install := e.install()
	apply := func() view {
		return &review{wizard: e.wizard, cluster: e.cluster, settings: install.Settings, existing: true}
	}
	change := action{"Change settings", "Replicas, API access, images, addons", func() view { return e.cluster.setup(e.wizard, install) }}
	upgrade := action{"Upgrade", "Upgrade to a newer Karmada version", e.upgradeForm}
	join := action{"Join a member", "Add a member cluster to this Karmada", e.joinForm}
	var actions []action
	switch {
	case !install.Verified:
		actions = []action{{"Resume", "Continue the install from where it stopped", apply}, change}
	case !healthy(install):
		actions = []action{{"Repair", "Apply the stored settings again, and verify", apply}, change, upgrade}
	default:
		actions = []action{join, upgrade, change}
	}
	return append(actions,
		action{"Install another", "Install a second Karmada in another namespace", e.anotherForm},
		action{"Uninstall", "Remove this Karmada, after you confirm", e.uninstallForm})
}

func healthy(install *Install) bool {
	return !slices.ContainsFunc(install.Workloads, notReady)
}

func notReady(w Workload) bool { return w.Ready < max(w.Desired, 1) }

func (e *existing) update(msg tea.Msg) tea.Cmd {
	key, pressed := msg.(tea.KeyMsg)
	if !pressed {
		return nil
	}
	switch name := key.String(); name {
	case "enter":
		return e.open(e.actions()[e.cursor].open())
	case "tab":
		e.shown, e.cursor = (e.shown+1)%len(e.cluster.facts.Installs), 0
	case "esc":
		return e.back()
	case "q":
		return tea.Quit
	default:
		e.cursor = theme.Clamp(e.cursor+theme.RowsForKey(name), len(e.actions()))
	}
	return nil
}

func (e *existing) frame() theme.Frame {
	keys := []theme.Key{theme.KeySelect, keyNext, theme.KeyBack, theme.KeyQuit}
	if len(e.cluster.facts.Installs) > 1 {
		keys = slices.Insert(keys, 1, theme.Key{Press: "tab", Does: "other install"})
	}
	return theme.Frame{Target: e.cluster.label(), Stages: theme.WizardStages, At: atCluster, Keys: keys}
}

func (e *existing) body(room theme.Size) []string {
	install := e.install()
	mark, state := theme.MarkDone, "is running"
	if !install.Verified {
		mark, state = theme.MarkWarning, "is partly installed"
	} else if !healthy(install) {
		mark, state = theme.MarkWarning, "is not fully ready"
	}
	heading := mark + " " + theme.Bold.Render(text.Line(fmt.Sprintf("Karmada %s %s in %s", install.Version, state, install.Namespace)))
	if count := len(e.cluster.facts.Installs); count > 1 {
		heading = theme.LeftAndRight(heading, theme.Muted.Render(fmt.Sprintf("%d of %d", e.shown+1, count)), room.Width)
	}
	var rows []string
	for i, action := range e.actions() {
		label := theme.Left(action.label, len("Change settings  "))
		if i == e.cursor {
			label = theme.Strong.Render(label)
		}
		rows = append(rows, theme.Cursor(i == e.cursor)+label+theme.Muted.Render(action.note))
	}
	workloads := theme.Clip(workloadGrid(install.Workloads), theme.Size{Width: room.Width, Height: room.Height - len(rows) - 6})
	return append([]string{""}, theme.Paragraphs([]string{heading}, workloads, []string{theme.Bold.Render("What do you want to do?")}, rows)...)
}

func workloadGrid(workloads []Workload) []string {
	names := theme.Widest(workloads, func(w Workload) string { return text.Line(w.Name) })
	var rows []string
	for pair := range slices.Chunk(workloads, 2) {
		row := ""
		for _, w := range pair {
			mark := theme.MarkDone
			if notReady(w) {
				mark = theme.MarkWarning
			}
			row += "  " + mark + " " + theme.Left(text.Line(w.Name), names) + theme.Muted.Render(fmt.Sprintf(" %d/%d ", w.Ready, w.Desired))
		}
		rows = append(rows, row)
	}
	return rows
}

// commandForm ends the wizard and starts another command, which checks and confirms as it always does.
func (e *existing) commandForm(name string, arguments func() []string, questions ...*question) view {
	settings := e.install().Settings
	return &form{
		wizard: e.wizard, header: theme.Frame{Title: name, Target: e.cluster.label()}, questions: questions,
		finish: func() tea.Cmd {
			return e.decide(Decision{Settings: settings, Command: append([]string{name}, arguments()...)})
		},
	}
}

func (e *existing) upgradeForm() view {
	version := config.DefaultVersion
	return e.commandForm("upgrade", func() []string { return []string{"--karmada-version=" + strings.TrimSpace(version)} }, &question{
		title: "Upgrade from " + text.Line(e.install().Version) + " to which version?", help: "Press Enter to start the checks for the upgrade.",
		value: &version, check: checkVersion,
	})
}

func (e *existing) uninstallForm() view {
	const keep, purge = "keep", "purge"
	data := keep
	return e.commandForm("uninstall", func() []string { return map[string][]string{purge: {"--purge-data"}}[data] }, &question{
		title: "What should happen to Karmada's data?", value: &data,
		options: []option{{keep, "Keep it", "A later install uses it again"}, {purge, "Delete it", "Every object stored in Karmada is lost"}},
	})
}

func (e *existing) joinForm() view {
	name, kubeconfig, context, mode := "", "", "", "push"
	arguments := func() []string {
		arguments := []string{strings.TrimSpace(name), "--cluster-kubeconfig=" + config.ExpandHome(strings.TrimSpace(kubeconfig)), "--mode=" + mode}
		if context := strings.TrimSpace(context); context != "" {
			arguments = append(arguments, "--cluster-context="+context)
		}
		return arguments
	}
	return e.commandForm("join", arguments,
		&question{label: "Name", title: "Which name should the member have in Karmada?", value: &name, check: checkName},
		&question{label: "Kubeconfig", title: "Which file is the member's kubeconfig?", value: &kubeconfig, check: checkFile},
		&question{label: "Context", title: "Which context in that kubeconfig?", help: "Leave it empty to use the current context.", value: &context},
		&question{label: "Mode", title: "Which sync mode?", help: "Press Enter to join the member.", value: &mode, options: []option{
			{"push", "Push", "Karmada connects to the member's API server"},
			{"pull", "Pull", "An agent in the member connects to Karmada"},
		}})
}

func (e *existing) anotherForm() view {
	facts := &e.cluster.facts
	namespace := facts.Settings.Namespace()
	check := func(typed string) error {
		if slices.ContainsFunc(facts.Installs, func(i Install) bool { return i.Namespace == typed }) {
			return errors.New("Karmada is already installed in that namespace")
		}
		return checkName(typed)
	}
	if check(namespace) != nil {
		namespace = fmt.Sprintf("karmada-%d", len(facts.Installs)+1)
	}
	return &form{
		wizard: e.wizard, header: theme.Frame{Target: e.cluster.label(), Stages: theme.WizardStages, At: atSetup},
		questions: []*question{{title: "In which namespace?", value: &namespace, check: check}},
		finish: func() tea.Cmd {
			if typed := strings.TrimSpace(namespace); typed != facts.Settings.Namespace() {
				facts.Settings.Components.APIServer.Networking.Namespace = typed
				delete(e.cluster.setups, "")
			}
			return e.open(e.cluster.setup(e.wizard, nil))
		},
	}
}

func checkName(typed string) error {
	if typed == "" {
		return errEmpty
	}
	if len(validation.IsDNS1123Label(typed)) > 0 {
		return errors.New("use up to 63 lower-case letters, digits and hyphens, with no hyphen at the start or end")
	}
	return nil
}
