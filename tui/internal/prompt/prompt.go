// Package prompt asks one question below the shell's prompt.
package prompt

import (
	"context"

	"github.com/charmbracelet/bubbles/key"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/huh"

	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// Ask shows a field until it is answered, and leaves the question and its answer in the scrollback.
func Ask(ctx context.Context, title string, field huh.Field, answer func() string) error {
	p := newPage(field)
	if err := screen.Run(ctx, p, screen.Inline); err != nil {
		return err
	}
	if p.interrupted {
		return screen.ErrInterrupted
	}
	screen.Print(theme.Bold.Render(text.Line(title)) + " " + theme.Accent.Render(text.Line(answer())))
	return nil
}

type page struct {
	form        *huh.Form
	field       huh.Field
	interrupted bool
}

func newPage(field huh.Field) *page {
	keys := huh.NewDefaultKeyMap()
	keys.MultiSelect.Toggle = key.NewBinding(key.WithKeys(" ", "x"), key.WithHelp("space", "toggle"))
	return &page{form: huh.NewForm(huh.NewGroup(field)).WithTheme(theme.Form()).WithKeyMap(keys), field: field}
}

func (p *page) Init() tea.Cmd { return p.form.Init() }

func (p *page) Update(msg tea.Msg) tea.Cmd {
	if p.form.State != huh.StateNormal {
		return nil
	}
	p.interrupted = p.interrupted || p.leaves(msg)
	if p.interrupted {
		return tea.Quit
	}
	if size, resized := msg.(tea.WindowSizeMsg); resized {
		size.Height-- // huh draws one line more than it is given, which would push the title off the top
		msg = size
	}
	_, cmd := p.form.Update(msg)
	if p.form.State != huh.StateNormal {
		return tea.Quit
	}
	return cmd
}

// leaves reports Ctrl+C, and an Esc that the field does not use.
func (p *page) leaves(msg tea.Msg) bool {
	if pressed, ok := msg.(tea.KeyMsg); ok {
		return pressed.Type == tea.KeyEsc && !key.Matches(pressed, p.field.KeyBinds()...)
	}
	_, interrupted := msg.(screen.Interrupt)
	return interrupted
}

func (p *page) View(theme.Size) string {
	if p.interrupted {
		return ""
	}
	return p.form.View()
}
