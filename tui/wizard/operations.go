package wizard

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// operation is what one key of the home screen starts. Most ask a few questions, and then decide on a command.
type operation struct {
	key, title, note string
	start            func(*home) tea.Cmd
}

// operations are those that the install allows.
func (h *home) operations() []operation {
	if h.install().Owner == "" {
		return allOperations
	}
	onAnyKarmada := slices.DeleteFunc(slices.Clone(allOperations), func(o operation) bool { return !strings.Contains("axpdmDUbn", o.key) })
	return append(onAnyKarmada, operation{"A", "Adopt", "Take it over from its tool", func(h *home) tea.Cmd { return h.run("adopt") }})
}

var allOperations = []operation{
	{"a", "Join a member", "Add a cluster, or repair the selected member", func(h *home) tea.Cmd { return h.join(h.brokenMember()) }},
	{"x", "Unjoin a member", "Remove a cluster from Karmada", (*home).unjoin},
	{"p", "Promote", "Move a member's workloads into Karmada", (*home).promote},
	{"d", "Demote", "Hand workloads back to their members", func(h *home) tea.Cmd { return h.pickObjects("demote", "") }},
	{"m", "Place", "Spread an application, or move it to other members", (*home).place},
	{"D", "Drain a member", "Close it to new work, and move what can move", (*home).drain},
	{"U", "Uncordon a member", "Open a drained member again", (*home).uncordon},
	{"s", "Change settings", "Replicas, API access, images, addons", func(h *home) tea.Cmd { return h.open(h.cluster.setup(h.wizard, h.install())) }},
	{"r", "Repair", "Apply the stored settings again, and verify", (*home).repair},
	{"u", "Upgrade", "Move to another Karmada version", (*home).upgrade},
	{"b", "Back up", "Write everything to one file", (*home).backUp},
	{"R", "Restore", "Go back to a backup", (*home).restore},
	{"c", "Renew certificates", "Reissue them under the same CAs", func(h *home) tea.Cmd { return h.run("certs", "renew") }},
	{"C", "Rotate the CAs", "Replace the keys, in two phases", (*home).rotate},
	{"n", "Install another", "A second Karmada, in another namespace", (*home).another},
	{"X", "Uninstall", "Remove this Karmada", (*home).uninstall},
}

// run ends the wizard and starts a command, which shows its plan and asks as it always does.
func (h *home) run(command ...string) tea.Cmd {
	return h.decide(Decision{Settings: h.install().Settings, Command: command})
}

func (h *home) ask(title string, command func() []string, questions ...*question) tea.Cmd {
	return h.open(&form{
		wizard: h.wizard, header: theme.Frame{Title: title, Target: h.target()}, questions: questions,
		finish: func() tea.Cmd { return h.run(command()...) },
	})
}

// fix starts the command that a problem names, with a form if that needs more than the problem knows.
func (h *home) fix(command []string) tea.Cmd {
	switch command[0] {
	case "install":
		return h.repair()
	case "join":
		return h.join(command[1])
	case "restore":
		return h.restore()
	case "backup":
		return h.backUp()
	case "resume":
		return h.resume()
	case "upgrade":
		return h.upgrade()
	}
	return h.run(command...)
}

func fixTitle(command []string) string {
	if command[0] == "install" {
		return "run install again"
	}
	return strings.Join(command, " ")
}

// flag is nothing for an empty answer.
func flag(name, value string) []string {
	value = strings.TrimSpace(value)
	if value == "" {
		return nil
	}
	return []string{"--" + name + "=" + value}
}

// pathOf keeps a name that starts with a dash from being read as a flag.
func pathOf(typed string) string {
	typed = config.ExpandHome(strings.TrimSpace(typed))
	if strings.HasPrefix(typed, "-") {
		return "./" + typed
	}
	return typed
}

func (h *home) repair() tea.Cmd {
	return h.open(&review{wizard: h.wizard, cluster: h.cluster, settings: h.install().Settings, existing: true})
}

func (h *home) upgrade() tea.Cmd {
	version := config.DefaultVersion
	return h.ask("upgrade", func() []string { return append([]string{"upgrade"}, flag("karmada-version", version)...) }, &question{
		title: "Upgrade from " + text.Line(h.status.Version) + " to which version?", help: "The plan comes next.", value: &version, check: checkVersion,
	})
}

func (h *home) backUp() tea.Cmd {
	file, encryption, recipient := "karmada-"+h.now.Format("20060102-1504")+".backup", "passphrase", ""
	hasNoKey := func() bool { return len(h.install().Settings.Backup.Recipients) == 0 }
	command := func() []string {
		return append([]string{"backup", pathOf(file)}, map[string][]string{"recipient": flag("recipient", recipient), "none": {"--no-encryption"}}[encryption]...)
	}
	return h.ask("backup", command,
		&question{label: "File", title: "Which file should be written?", value: &file, isPath: true, check: checkGiven},
		&question{label: "Encryption", title: "How is it encrypted?", help: "It holds the keys, and every member's token.", value: &encryption, when: hasNoKey, options: []option{
			{"passphrase", "Passphrase", "You type it next"}, {"recipient", "Public key", "One from age-keygen"}, {"none", "Not at all", "Only you can read the file"},
		}},
		&question{label: "Public key", title: "Which public key?", help: "It starts with age1.", value: &recipient, check: checkGiven,
			when: func() bool { return encryption == "recipient" }})
}

func (h *home) restore() tea.Cmd {
	file, identity := "", ""
	return h.ask("restore", func() []string {
		return append([]string{"restore", pathOf(file)}, flag("identity", pathOf(identity))...)
	},
		&question{label: "Backup", title: "Which backup?", value: &file, isPath: true, check: checkFile},
		&question{label: "Private key", title: "Which file has its private key?", help: "Leave it empty for a backup with a passphrase, or with no encryption.",
			value: &identity, isPath: true, check: optional(checkFile)})
}

func (h *home) resume() tea.Cmd {
	winner := "--keep-members"
	return h.ask("resume", func() []string { return []string{"resume", winner} }, &question{
		title: "Where a member differs from the backup, which one wins?", help: "The list of differences comes next.", value: &winner, options: []option{
			{"--keep-members", "The member", "The control plane is changed to match it"}, {"--overwrite", "The backup", "The member is rolled back"},
		},
	})
}

func (h *home) rotate() tea.Cmd {
	if h.status.RotationIsPrepared {
		return h.run("certs", "rotate-ca", "--complete")
	}
	return h.run("certs", "rotate-ca")
}

func (h *home) uninstall() tea.Cmd {
	data := "keep"
	return h.ask("uninstall", func() []string {
		return append([]string{"uninstall"}, map[string][]string{"purge": {"--purge-data"}}[data]...)
	}, &question{
		title: "What should happen to Karmada's data?", value: &data,
		options: []option{{"keep", "Keep it", "A later install uses it again"}, {"purge", "Delete it", "Every object stored in Karmada is lost"}},
	})
}

func (h *home) another() tea.Cmd {
	facts := &h.cluster.facts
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
	return h.open(&form{
		wizard: h.wizard, header: theme.Frame{Target: h.cluster.label(), Stages: theme.WizardStages, At: atSetup},
		questions: []*question{{title: "In which namespace?", value: &namespace, check: check}},
		finish: func() tea.Cmd {
			if typed := strings.TrimSpace(namespace); typed != facts.Settings.Namespace() {
				facts.Settings.Components.APIServer.Networking.Namespace = typed
				delete(h.cluster.setups, "")
			}
			return h.open(h.cluster.setup(h.wizard, nil))
		},
	})
}
