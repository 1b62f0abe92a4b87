// Package screen shows a page on the terminal, and always restores the terminal afterwards.
package screen

import (
	"context"
	"fmt"
	"os"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/screen/termquery"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func init() { termquery.End() }

// Page is a bubbletea model that changes in place and is given the window size.
type Page interface {
	Init() tea.Cmd
	Update(tea.Msg) tea.Cmd
	View(theme.Size) string
}

// Interrupt is sent for Ctrl+C, and when the context ends. The page decides when to quit.
type Interrupt struct{}

// Tick advances animations.
type Tick time.Time

// NextTick asks for one Tick.
func NextTick() tea.Cmd {
	return tea.Tick(theme.FrameInterval, func(now time.Time) tea.Msg { return Tick(now) })
}

// ErrInterrupted is the error of a page that the user left without an answer.
var ErrInterrupted = fault.New("interrupted").WithKind(fault.Interrupted)

// Mode says how a page uses the terminal.
type Mode int

const (
	// Full takes the whole window and the keyboard.
	Full Mode = iota
	// Passive takes the whole window and reads nothing.
	Passive
	// Inline draws below the shell's prompt, and takes the keyboard.
	Inline
)

// FullWindow is Full or Passive.
func FullWindow(readKeys bool) Mode {
	if readKeys {
		return Full
	}
	return Passive
}

// Run shows a page on stderr until it quits. The caller handles signals, by cancelling ctx.
func Run(ctx context.Context, page Page, mode Mode) error {
	options := []tea.ProgramOption{tea.WithOutput(os.Stderr), tea.WithoutSignalHandler()}
	if mode != Inline {
		options = append(options, tea.WithAltScreen())
	}
	if mode == Passive {
		options = append(options, tea.WithInput(nil), tea.WithoutBracketedPaste())
	}
	program := tea.NewProgram(&model{page: page, mode: mode, size: Size(), terminal: theme.TerminalOf(os.Environ())}, options...)
	defer context.AfterFunc(ctx, func() { program.Send(Interrupt{}) })()
	if _, err := program.Run(); err != nil {
		return fmt.Errorf("cannot use the terminal: %w", err)
	}
	return nil
}

// Print leaves text in the scrollback.
func Print(text string) { _, _ = fmt.Fprintln(os.Stderr, theme.TerminalOf(os.Environ()).Adapt(text)) }

// Size is that of the window, or 80 by 24 if the terminal does not report it.
func Size() theme.Size {
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 || height == 0 {
		return theme.Size{Width: 80, Height: 24}
	}
	return theme.Size{Width: width, Height: height}
}

type model struct {
	page     Page
	mode     Mode
	size     theme.Size
	terminal theme.Terminal
}

func (m *model) Init() tea.Cmd { return m.page.Init() }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		if msg.Width == 0 || msg.Height == 0 {
			return m, nil
		}
		m.size = theme.Size{Width: msg.Width, Height: msg.Height}
	case Tick:
		// Keys that nobody reads are echoed over the frame, so repaint all of it once a second.
		if m.mode == Passive && time.Time(msg).Nanosecond() < int(theme.FrameInterval) {
			return m, tea.Batch(tea.WindowSize(), m.page.Update(msg))
		}
	case tea.KeyMsg:
		if msg.Type == tea.KeyCtrlC {
			return m, m.page.Update(Interrupt{})
		}
		if m.tooSmall() {
			return m, nil
		}
	}
	return m, m.page.Update(msg)
}

// smallest is the smallest window that shows a question together with its keys.
var smallest = theme.Size{Width: 40, Height: 14}

// tooSmall keeps a key from answering a question that the user cannot see.
func (m *model) tooSmall() bool {
	return m.mode == Full && (m.size.Width < smallest.Width || m.size.Height < smallest.Height)
}

func (m *model) View() string {
	if m.tooSmall() {
		return fmt.Sprintf("Window too small.\nIt needs %dx%d.\nCtrl+C quits.", smallest.Width, smallest.Height)
	}
	return m.terminal.Adapt(m.page.View(m.size))
}
