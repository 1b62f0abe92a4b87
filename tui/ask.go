package tui

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/charmbracelet/huh"
	"github.com/charmbracelet/lipgloss"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/prompt"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// The questions below need a terminal on stdin and stderr. Ctrl+C or Esc gives a fault.Interrupted error.

// Confirm asks a yes-or-no question, below a detail that stays in the scrollback. The default is no.
func Confirm(ctx context.Context, question, detail string) (bool, error) {
	if detail != "" {
		lines := strings.Split(strings.Trim(printable.Text(detail), "\n"), "\n")
		for i, line := range lines {
			if words := strings.TrimLeft(line, " "); !strings.Contains(line, " --") { // a line with flags may be a command to paste
				lines[i] = strings.Join(theme.Wrap(line[:len(line)-len(words)], theme.Plain, words, screen.Size().Width), "\n")
			}
		}
		screen.Print(strings.Join(lines, "\n") + "\n")
	}
	yes := false
	field := huh.NewConfirm().Title(text.Line(question)).Value(&yes).WithButtonAlignment(lipgloss.Left)
	err := prompt.Ask(ctx, question, field, func() string { return map[bool]string{true: "Yes", false: "No"}[yes] })
	return yes && err == nil, err
}

// Secret asks for a text that is not shown.
func Secret(ctx context.Context, question string) (string, error) {
	answer := ""
	field := huh.NewInput().Title(text.Line(question)).Prompt("› ").EchoMode(huh.EchoModePassword).Value(&answer)
	err := prompt.Ask(ctx, question, field, func() string { return "" })
	return answer, err
}

// Choice is one row of a picker.
type Choice struct{ Label, Note string }

// Pick returns the index of one choice.
func Pick(ctx context.Context, title string, choices []Choice) (int, error) {
	if len(choices) == 0 {
		return 0, errNoChoice
	}
	picked := 0
	field := huh.NewSelect[int]().Title(text.Line(title)).Options(options(choices)...).Value(&picked)
	err := prompt.Ask(ctx, title, field, func() string { return choices[picked].Label })
	return picked, err
}

// PickMany returns the indexes of at least one choice, in order.
func PickMany(ctx context.Context, title string, choices []Choice) ([]int, error) {
	if len(choices) == 0 {
		return nil, errNoChoice
	}
	var picked []int
	answer := func() string {
		var labels []string
		for _, i := range picked {
			labels = append(labels, choices[i].Label)
		}
		return cmp.Or(strings.Join(labels, ", "), "none; choose at least one with the space bar")
	}
	// A validator is not used, because huh would show its error from the start, in place of the key help.
	for len(picked) == 0 {
		field := huh.NewMultiSelect[int]().Title(text.Line(title)).Options(options(choices)...).Value(&picked)
		if err := prompt.Ask(ctx, title, field, answer); err != nil {
			return nil, err
		}
	}
	slices.Sort(picked)
	return picked, nil
}

var errNoChoice = errors.New("there is nothing to choose from")

func options(choices []Choice) []huh.Option[int] {
	width := theme.Widest(choices, func(c Choice) string { return text.Line(c.Label) })
	var all []huh.Option[int]
	for i, choice := range choices {
		all = append(all, huh.NewOption(strings.TrimSpace(theme.Left(text.Line(choice.Label), width)+"  "+text.Line(choice.Note)), i))
	}
	return all
}
