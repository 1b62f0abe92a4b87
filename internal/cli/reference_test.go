package cli

import (
	"flag"
	"fmt"
	"os"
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

func referencePage(root *cobra.Command) string {
	page := &strings.Builder{}
	fmt.Fprint(page, "# Commands\n\n<!-- Generated from the command tree: go test ./internal/cli -update -->\n\n")
	fmt.Fprintf(page, "%s\n\nEvery command takes these flags:\n", root.Long)
	flagTable(page, root.PersistentFlags(), func(*pflag.Flag) bool { return true })

	root.InitDefaultCompletionCmd()
	install, _, _ := root.Find([]string{"install"})
	var describe func(command *cobra.Command)
	describe = func(command *cobra.Command) {
		if command.HasSubCommands() && command.Name() != "completion" {
			for _, child := range command.Commands() {
				describe(child)
			}
			return
		}
		text := strings.TrimSpace(command.Long)
		if text == "" {
			text = command.Short + "."
		}
		fmt.Fprintf(page, "\n## %s\n\n%s\n", strings.TrimSuffix(strings.TrimPrefix(command.UseLine(), root.Name()+" "), " [flags]"), text)
		if command.Example != "" {
			fmt.Fprintf(page, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n"))
		}
		likeInstall := command != install && config.TakesAllSettings(command.Flags())
		if likeInstall {
			fmt.Fprint(page, "\nIt takes the flags of [install](#install).\n")
		}
		flagTable(page, command.NonInheritedFlags(), func(f *pflag.Flag) bool { return !likeInstall || install.Flags().Lookup(f.Name) == nil })
	}
	describe(root)
	return page.String()
}

func flagTable(page *strings.Builder, flags *pflag.FlagSet, wanted func(*pflag.Flag) bool) {
	header := "\n| Flag | Default | Meaning |\n|---|---|---|\n"
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden || !wanted(f) {
			return
		}
		name, value := "`--"+f.Name+"`", "`"+f.DefValue+"`"
		if f.Shorthand != "" {
			name += ", `-" + f.Shorthand + "`"
		}
		if f.DefValue == "" || f.DefValue == "false" || f.DefValue == "0" || f.DefValue == "[]" {
			value = ""
		}
		fmt.Fprintf(page, "%s| %s | %s | %s |\n", header, name, value, strings.NewReplacer("|", `\|`, "<", `\<`).Replace(f.Usage))
		header = ""
	})
}
