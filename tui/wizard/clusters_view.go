package wizard

import (
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

func (v *clusters) frame() theme.Frame {
	keys := []theme.Key{theme.KeySelect, {Press: "/", Does: "filter"}, keyNext, theme.KeyQuit}
	if v.filter.Focused() {
		keys = []theme.Key{theme.KeySelect, keyNext, {Press: "esc", Does: "clear filter"}, keyCtrlC}
	}
	return theme.Frame{Stages: theme.WizardStages, At: atCluster, Keys: keys}
}

const (
	versionWidth = len("v1.35.10-eks ")
	nodesWidth   = len("Nodes")
	karmadaWidth = len("v1.18.2, unfinished")
	aboutHeight  = 4
)

func (v *clusters) body(room theme.Size) []string {
	shown := v.shown()
	nameWidth := min(max(theme.Widest(v.all, (*cluster).label), 24), room.Width-4-2-versionWidth-nodesWidth-2-karmadaWidth)
	lines := []string{"", theme.Bold.Render("Which cluster will host Karmada?"), ""}
	if v.filter.Focused() {
		lines[2] = theme.LeftAndRight(v.filter.View(), theme.Muted.Render(fmt.Sprintf("%d of %d", len(shown), len(v.all))), room.Width)
	}
	if len(shown) == 0 {
		return append(lines, theme.Muted.Render("    No context matches."))
	}
	lines = append(lines, theme.Muted.Render("    "+theme.Left("Context", nameWidth+2)+theme.Left("Kubernetes", versionWidth)+"Nodes  Karmada"))

	selected := v.selected()
	rows := make([]string, len(shown))
	for i, c := range shown {
		name := theme.Left(theme.TruncateMiddle(c.label(), nameWidth), nameWidth)
		if c == selected {
			name = theme.Strong.Render(name)
		}
		mark, columns := v.describe(c)
		rows[i] = theme.Cursor(c == selected) + mark + " " + name + "  " + columns
	}
	rows = theme.Window(rows, slices.Index(shown, selected), room.Height-len(lines)-aboutHeight)
	return slices.Concat(lines, rows, []string{""}, v.about(selected, room.Width))
}

func (v *clusters) describe(c *cluster) (mark, columns string) {
	version := theme.Left(text.Line(c.facts.Version), versionWidth-1) + " "
	switch {
	case c.isNew:
		return theme.Accent.Render("+"), theme.Muted.Render("runs on this machine")
	case c.probing:
		return theme.Spinner(v.now), theme.Muted.Render("connecting…")
	case c.err != nil:
		return theme.MarkFailed, theme.Muted.Render("not available")
	case c.facts.Login != "":
		return theme.MarkWaiting, version + theme.Muted.Render("signs in when chosen")
	}
	karmada := theme.Muted.Render("none")
	switch installs := c.facts.Installs; {
	case len(installs) > 1:
		karmada = theme.Accent.Render(fault.Counted(len(installs), "install"))
	case len(installs) == 1 && installs[0].Owner != "":
		karmada = theme.Accent.Render(text.Line(installs[0].Version)) + theme.Muted.Render(", another tool's")
	case len(installs) == 1 && installs[0].Verified:
		karmada = theme.Accent.Render(text.Line(installs[0].Version))
	case len(installs) == 1:
		karmada = theme.Warn.Render(text.Line(installs[0].Version) + ", unfinished")
	}
	return theme.MarkDone, version + theme.Right(fmt.Sprint(c.facts.Nodes), nodesWidth) + "  " + karmada
}

func (v *clusters) about(c *cluster, width int) []string {
	if c.isNew {
		return theme.Wrap("  ", theme.Muted, "After you confirm, a kind cluster is created in Docker or Podman, and Karmada is installed on it.", width)
	}
	lines := theme.Wrap("  ", theme.Muted, text.Join(theme.Dot, c.label(), text.Line(c.Server)), width)
	switch {
	case v.awaited == c:
		lines = append(lines, "  Waiting for the cluster to answer…")
	case c.err != nil && !c.probing:
		lines = append(lines, theme.Wrap("  ", theme.Bad, text.Line(fault.From(c.err).Cause), width)...)
		lines = append(lines, theme.Muted.Render("  Press Enter to try again."))
	case c.facts.Login != "":
		lines = append(lines, theme.Muted.Render("  Press Enter to sign in with "+text.Line(c.facts.Login)+"."))
	}
	for _, install := range c.facts.Installs {
		if install.Owner != "" {
			lines = append(lines, theme.Wrap("  ", theme.Muted, text.Line("The Karmada in "+install.Namespace+" belongs to "+install.Owner+"."), width)...)
		}
	}
	return lines
}
