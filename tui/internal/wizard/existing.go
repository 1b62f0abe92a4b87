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

// existing shows the Karmada found on a cluster, and offers what fits its state.
type existing struct {
	*wizard
	cluster *cluster
	// shown is the index of the install in view.
	shown, cursor int
}

type offer struct {
	label, note string
	open        func() view
}

func newExisting(w *wizard, c *cluster) *existing {
	asked := slices.IndexFunc(c.facts.Installs, func(i Install) bool { return i.Namespace == c.facts.Settings.Namespace() })
	return &existing{wizard: w, cluster: c, shown: max(asked, 0)}
}

func (e *existing) install() *Install { return &e.cluster.facts.Installs[e.shown] }

func (e *existing) offers() []offer {
	install := e.install()
	apply := func() view { return newReview(e.wizard, e.cluster, install.Settings, true) }
	change := offer{"Change settings", "Replicas, API access, images, addons", func() view { return e.cluster.setup(e.wizard, install) }}
	upgrade := offer{"Upgrade", "Move to a newer Karmada", e.upgradeForm}
	join := offer{"Join a member", "Put another cluster under this Karmada", e.joinForm}
	var offers []offer
	switch {
	case !install.Verified:
		offers = []offer{{"Resume", "Carry on where the install stopped", apply}, change}
	case !healthy(install):
		offers = []offer{{"Repair", "Apply the stored settings again, and verify", apply}, change, upgrade}
	default:
		offers = []offer{join, upgrade, change}
	}
	return append(offers,
		offer{"Install another", "A second Karmada, in another namespace", e.anotherForm},
		offer{"Uninstall", "Remove this Karmada; asks again first", e.uninstallForm})
}

func healthy(install *Install) bool {
	return !slices.ContainsFunc(install.Workloads, func(w Workload) bool { return w.Ready < max(w.Desired, 1) })
}

func (e *existing) update(msg tea.Msg) tea.Cmd {
	key, pressed := msg.(tea.KeyMsg)
	if !pressed {
		return nil
	}
	switch name := key.String(); name {
	case "enter":
		return e.open(e.offers()[e.cursor].open())
	case "tab":
		e.shown, e.cursor = (e.shown+1)%len(e.cluster.facts.Installs), 0
	case "esc":
		return e.back()
	case "q":
		return tea.Quit
	default:
		e.cursor = theme.Clamp(e.cursor+theme.Stride(name), len(e.offers()))
	}
	return nil
}

func (e *existing) frame() theme.Frame {
	keys := []theme.Key{keyMove, keyNext, keyBack, {Press: "q", Does: "quit"}}
	if len(e.cluster.facts.Installs) > 1 {
		keys = slices.Insert(keys, 1, theme.Key{Press: "tab", Does: "other install"})
	}
	return theme.Frame{Target: e.cluster.label(), Rail: theme.Stages, At: atCluster, Keys: keys}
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
		heading = theme.Spread(heading, theme.Muted.Render(fmt.Sprintf("%d of %d", e.shown+1, count)), room.Width)
	}
	var rows []string
	for i, offer := range e.offers() {
		label := theme.Left(offer.label, len("Change settings  "))
		if i == e.cursor {
			label = theme.Strong.Render(label)
		}
		rows = append(rows, theme.Cursor(i == e.cursor)+label+theme.Muted.Render(offer.note))
	}
	workloads := theme.Clip(workloadGrid(install.Workloads), theme.Size{Width: room.Width, Height: room.Height - len(rows) - 6})
	return append([]string{""}, theme.Paragraphs([]string{heading}, workloads, []string{theme.Bold.Render("What now?")}, rows)...)
}

func workloadGrid(workloads []Workload) []string {
	names := theme.Widest(workloads, func(w Workload) string { return text.Line(w.Name) })
	var rows []string
	for pair := range slices.Chunk(workloads, 2) {
		row := ""
		for _, w := range pair {
			mark := theme.MarkDone
			if w.Ready < max(w.Desired, 1) {
				mark = theme.MarkWarning
			}
			row += "  " + mark + " " + theme.Left(text.Line(w.Name), names) + theme.Muted.Render(fmt.Sprintf(" %d/%d ", w.Ready, w.Desired))
		}
		rows = append(rows, row)
	}
	return rows
}

// commandForm ends the wizard in another command, which checks and confirms as it always does.
func (e *existing) commandForm(name string, arguments func() []string, questions ...*question) view {
	settings := e.install().Settings
	return &form{
		wizard: e.wizard, look: theme.Frame{Title: name, Target: e.cluster.label()}, questions: questions,
		finish: func() tea.Cmd {
			return e.decide(Decision{Settings: settings, Command: append([]string{name}, arguments()...)})
		},
	}
}

func (e *existing) upgradeForm() view {
	version := config.DefaultVersion
	return e.commandForm("upgrade", func() []string { return []string{"--karmada-version=" + strings.TrimSpace(version)} }, &question{
		title: "Upgrade from " + text.Line(e.install().Version) + " to which version?", help: "Enter starts the upgrade's checks.",
		value: &version, check: checkVersion,
	})
}

func (e *existing) uninstallForm() view {
	const keep, purge = "keep", "purge"
	data := keep
	return e.commandForm("uninstall", func() []string { return map[string][]string{purge: {"--purge-data"}}[data] }, &question{
		title: "What becomes of Karmada's data?", value: &data,
		options: []option{{keep, "Keep it", "A later install finds it again"}, {purge, "Delete it", "Every object stored in Karmada is lost"}},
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
		&question{label: "Name", title: "What will Karmada call the member?", value: &name, check: checkName},
		&question{label: "Kubeconfig", title: "Which file is the member's kubeconfig?", value: &kubeconfig, check: checkFile},
		&question{label: "Context", title: "Which of its contexts?", help: "Leave it empty for the file's current one.", value: &context},
		&question{label: "Mode", title: "Who connects to whom?", help: "Enter joins the member.", value: &mode, options: []option{
			{"push", "Push", "Karmada calls the member's API server"},
			{"pull", "Pull", "An agent in the member calls Karmada"},
		}})
}

func (e *existing) anotherForm() view {
	facts := &e.cluster.facts
	namespace := facts.Settings.Namespace()
	check := func(typed string) error {
		if slices.ContainsFunc(facts.Installs, func(i Install) bool { return i.Namespace == typed }) {
			return errors.New("that namespace holds a Karmada already")
		}
		return checkName(typed)
	}
	if check(namespace) != nil {
		namespace = fmt.Sprintf("karmada-%d", len(facts.Installs)+1)
	}
	return &form{
		wizard: e.wizard, look: theme.Frame{Target: e.cluster.label(), Rail: theme.Stages, At: atSetup},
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
		return errors.New("a name has up to 63 lower-case letters, digits and inner hyphens")
	}
	return nil
}
