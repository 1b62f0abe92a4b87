package cli

import (
	"cmp"
	"flag"
	"fmt"
	"os"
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

// referencePage describes a flag once: a setting in configuration.md, and one that several commands share at the top.
func referencePage(root *cobra.Command) string {
	root.InitDefaultCompletionCmd()
	commands := commandsUnder(root)
	uses, shared := map[string]int{}, []string{}
	for _, command := range commands {
		for _, f := range ownFlags(command) {
			row := flagRow(f)
			if uses[row]++; uses[row] == 2 && !isSetting(f) {
				shared = append(shared, row)
			}
		}
	}
	// A name must have one meaning in that table.
	nameOf := func(row string) string { return strings.Fields(row)[1] }
	slices.SortStableFunc(shared, func(a, b string) int { return cmp.Or(cmp.Compare(nameOf(a), nameOf(b)), uses[b]-uses[a]) })
	shared = slices.CompactFunc(shared, func(a, b string) bool { return nameOf(a) == nameOf(b) })

	var global []string
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			global = append(global, flagRow(f))
		}
	})
	page := &strings.Builder{}
	fmt.Fprint(page, "# Commands\n\n<!-- Generated from the command tree: go test ./internal/cli -update -->\n\n")
	fmt.Fprintf(page, "%s\n\nEvery command takes these flags:\n%s\nSeveral share these, and some [settings](configuration.md#keys-and-flags):\n%s",
		root.Long, flagTable(global), flagTable(shared))
	for _, command := range commands {
		use := strings.TrimSuffix(strings.TrimPrefix(command.UseLine(), root.Name()+" "), " [flags]")
		fmt.Fprintf(page, "\n## %s\n\n%s\n", use, cmp.Or(strings.TrimSpace(command.Long), command.Short+"."))
		if command.Example != "" {
			fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n"))
		}
		var rows, names []string
		takesAll := config.TakesAllSettings(command.Flags())
		if takesAll {
			names = append(names, "every setting")
		}
		for _, f := range ownFlags(command) {
			switch {
			case isSetting(f) && takesAll:
			case isSetting(f) || slices.Contains(shared, flagRow(f)):
				names = append(names, "`--"+f.Name+"`")
			default:
				rows = append(rows, flagRow(f))
			}
		}
		if len(names) > 0 {
			fmt.Fprintf(page, "\nIt takes %s.\n", strings.Join(names, ", "))
		}
		fmt.Fprint(page, flagTable(rows))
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

func flagTable(rows []string) string {
	if len(rows) == 0 {
		return ""
	}
	return "\n| Flag | Meaning |\n|---|---|\n" + strings.Join(rows, "")
}
