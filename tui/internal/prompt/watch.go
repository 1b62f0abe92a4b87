package prompt

import (
	"context"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// Watch shows the latest text until the user leaves or texts is closed, and leaves that text in the scrollback.
func Watch(ctx context.Context, title string, texts <-chan string, mode screen.Mode) error {
	w := &watch{title: text.Line(title), texts: texts, passive: mode == screen.Passive}
	err := screen.Run(ctx, w, mode)
	if w.latest != "" {
		screen.Print(w.latest)
	}
	if err == nil && w.interrupted {
		return screen.ErrInterrupted
	}
	return err
}

type watch struct {
	title       string
	texts       <-chan string
	passive     bool
	latest      string
	scroll      theme.Scroll
	interrupted bool
}

type newText string

func (w *watch) Init() tea.Cmd { return w.receive }

func (w *watch) receive() tea.Msg {
	if latest, open := <-w.texts; open {
		return newText(latest)
	}
	return tea.Quit()
}

func (w *watch) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case newText:
		w.latest = strings.TrimRight(printable.Text(string(msg)), "\n")
		return w.receive
	case screen.Interrupt:
		w.interrupted = true
		return tea.Quit
	case tea.KeyMsg:
		if msg.String() == "q" || msg.Type == tea.KeyEsc {
			return tea.Quit
		}
		w.scroll += theme.Scroll(theme.RowsForKey(msg.String()))
	}
	return nil
}

func (w *watch) View(window theme.Size) string {
	frame := theme.Frame{Title: w.title, Target: "live", Keys: []theme.Key{theme.KeyScroll, theme.KeyQuit}}
	if w.passive {
		frame.Keys = []theme.Key{{Press: "ctrl+c", Does: "quit"}}
	}
	return frame.Draw(window, func(room theme.Size) []string {
		if w.latest == "" {
			return []string{theme.Muted.Render("Waiting for the cluster…")}
		}
		return w.scroll.Show(theme.Wrap("", theme.Plain, w.latest, room.Width), room.Height)
	})
}
