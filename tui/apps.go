package tui

import (
	"context"
	"io"
	"math"
	"os"
	"strings"
	"sync/atomic"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/internal/fleetview"
	"github.com/karmada-install/karmada-install/tui/internal/screen"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// PrintApps writes the text of apps. next, if set, is the command that explains the first finding.
func PrintApps(w io.Writer, apps *report.Apps, next string) error {
	return printLines(w, func(width int) []string {
		lines := fleetview.Apps(apps, width)
		if next != "" {
			lines = append(lines, theme.Hint("", theme.Plain, fault.CommandHint("For the details and the fix", printable.Text(next)), width)...)
		}
		return lines
	})
}

// PrintTrace writes the text of trace.
func PrintTrace(w io.Writer, trace *report.Trace) error {
	return printLines(w, func(width int) []string { return fleetview.Trace(trace, width) })
}

// printLines wraps and colours only for a terminal.
func printLines(w io.Writer, draw func(width int) []string) error {
	terminal, width := theme.TerminalOf(os.Environ()), 0
	if file, isFile := w.(*os.File); isFile {
		width, _, _ = term.GetSize(int(file.Fd()))
	}
	if width <= 0 {
		terminal.Colors, width = colorprofile.NoTTY, math.MaxInt16
	}
	_, err := io.WriteString(w, terminal.Adapt(strings.ReplaceAll(strings.Join(draw(width), "\n"), "\r", ""))+"\n")
	return err
}

// WatchApps shows each report that follow gives it, in the whole window, until the user quits.
func WatchApps(ctx context.Context, follow func(context.Context, func(*report.Apps, error))) error {
	following, stop := context.WithCancel(ctx)
	defer stop()
	page := &appsPage{}
	go follow(following, func(apps *report.Apps, err error) { page.latest.Store(&appsUpdate{apps, err}) })
	return screen.Run(ctx, page, screen.Full)
}

type appsUpdate struct {
	apps *report.Apps
	err  error
}

type appsPage struct {
	latest atomic.Pointer[appsUpdate]
	scroll theme.Scroll
	// lines are drawn again only for another update or width.
	lines []string
	drawn *appsUpdate
	width int
}

func (p *appsPage) Init() tea.Cmd { return screen.NextTick() }

func (p *appsPage) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case screen.Tick:
		return screen.NextTick()
	case screen.Interrupt:
		return tea.Quit
	case tea.KeyMsg:
		if msg.String() == "q" || msg.Type == tea.KeyEsc {
			return tea.Quit
		}
		p.scroll += theme.Scroll(theme.RowsForKey(msg.String()))
	}
	return nil
}

func (p *appsPage) View(window theme.Size) string {
	return theme.Frame{Title: "apps", Keys: []theme.Key{theme.KeyScroll, theme.KeyQuit}}.Draw(window, func(room theme.Size) []string {
		switch latest := p.latest.Load(); {
		case latest == nil:
			return []string{theme.Muted.Render("Reading the applications…")}
		case latest.err != nil:
			return theme.Wrap(theme.MarkFailed+" ", theme.Plain, printable.Text(latest.err.Error()), room.Width)
		case latest != p.drawn || room.Width != p.width:
			p.lines, p.drawn, p.width = fleetview.Apps(latest.apps, room.Width), latest, room.Width
		}
		return p.scroll.Show(p.lines, room.Height)
	})
}
