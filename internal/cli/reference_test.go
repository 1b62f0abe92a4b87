package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/config"
)

var update = flag.Bool("update", false, "rewrite docs/commands.md")

func TestReferenceIsCurrent(t *testing.T) {
	const path = "../../docs/commands.md"
	want := referencePage((&app{}).root())
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s does not match the command tree (%v); run: go test ./internal/cli -update", path, err)
	}
}

func TestEverySettingsFlagIsInTheManual(t *testing.T) {
	manual, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	has := func(text string) bool { return strings.Contains(string(manual), "`"+text+"`") }
	ofComponent := regexp.MustCompile(`^(.+)-(image|replicas|priority-class|extra-args)$`)
	new(config.Default()).Flags().VisitAll(func(f *pflag.Flag) {
		parts := ofComponent.FindStringSubmatch(f.Name)
		if !f.Hidden && !has("--"+f.Name) && (parts == nil || !has(parts[1]) || !has("--PREFIX-"+parts[2])) {
			t.Errorf("it lacks --%s", f.Name)
		}
	})
}

func TestEveryCommandsFlagIsInTheManual(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	var manual []byte
	for _, page := range slices.DeleteFunc(pages, func(page string) bool { return filepath.Base(page) == "commands.md" }) {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	for _, command := range commandsUnder((&app{}).root()) {
		for _, f := range ownFlags(command) {
			if !isSetting(f) && !regexp.MustCompile(`--`+f.Name+`[^a-z-]|\W-`+cmp.Or(f.Shorthand, "-"+f.Name)+` `).Match(manual) {
				t.Errorf("no page explains %s --%s", command.CommandPath(), f.Name)
			}
		}
	}
}

// referencePage only names a command's flags, since the page on its topic explains them.
func referencePage(root *cobra.Command) string {
	root.InitDefaultCompletionCmd()
	page := &strings.Builder{}
	fmt.Fprint(page, "# Commands\n\n<!-- Generated from the command tree: go test ./internal/cli -update -->\n\n",
		"With no command, it installs. `COMMAND --help` has examples, and explains each flag. Every command takes these:\n\n| Flag | Meaning |\n|---|---|\n")
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			fmt.Fprint(page, flagRow(f))
		}
	})
	fmt.Fprint(page, "\n| Command | Does | Also takes |\n|---|---|---|\n")
	for _, command := range commandsUnder(root) {
		var names []string
		takesAll := config.TakesAllSettings(command.Flags())
		if takesAll {
			names = append(names, "every [setting](configuration.md#keys-and-flags)")
		}
		for _, f := range ownFlags(command) {
			if !takesAll || !isSetting(f) {
				names = append(names, "`--"+f.Name+"`")
			}
		}
		fmt.Fprintf(page, "| `%s` | %s | %s |\n", strings.TrimPrefix(command.CommandPath(), root.Name()+" "), command.Short, strings.Join(names, ", "))
	}
	return page.String()
}

func commandsUnder(parent *cobra.Command) (all []*cobra.Command) {
	for _, command := range parent.Commands() {
		isGroup := command.HasSubCommands() && command.Name() != "completion"
		if !isGroup || len(ownFlags(command)) > 0 {
			all = append(all, command)
		}
		if isGroup {
			all = append(all, commandsUnder(command)...)
		}
	}
	return all
}

func ownFlags(command *cobra.Command) (flags []*pflag.Flag) {
	command.NonInheritedFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			flags = append(flags, f)
		}
	})
	return flags
}

var settingsFlags = new(config.Default()).Flags()

func isSetting(f *pflag.Flag) bool {
	setting := settingsFlags.Lookup(f.Name)
	return setting != nil && setting.Usage == f.Usage
}

func flagRow(f *pflag.Flag) string {
	name, meaning := "`--"+f.Name+"`", strings.NewReplacer("|", `\|`, "<", `\<`).Replace(f.Usage)
	if f.Shorthand != "" {
		name += ", `-" + f.Shorthand + "`"
	}
	if !slices.Contains([]string{"", "false", "0", "[]"}, f.DefValue) {
		meaning += " (default `" + f.DefValue + "`)"
	}
	return fmt.Sprintf("| %s | %s |\n", name, meaning)
}
