package wizard

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/tui/internal/look"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

func (v *clusters) frame() look.Frame {
	keys := []look.Key{keyMove, {Press: "/", Does: "filter"}, keyNext, {Press: "q", Does: "quit"}}
	if v.filter.Focused() {
		keys = []look.Key{keyMove, keyNext, {Press: "esc", Does: "clear filter"}, keyQuit}
	}
	return look.Frame{Rail: look.Stages, At: atCluster, Keys: keys}
}

const (
	versionWidth = len("v1.35.10-eks ")
	nodesWidth   = len("Nodes")
	karmadaWidth = len("v1.18.2, unfinished")
	aboutHeight  = 4
)

func (v *clusters) body(room look.Size) []string {
	shown := v.shown()
	nameWidth := min(max(look.Widest(v.all, (*cluster).label), 24), room.Width-4-2-versionWidth-nodesWidth-2-karmadaWidth)
	lines := []string{"", look.Bold.Render("Which cluster will host Karmada?"), ""}
	if v.filter.Focused() {
		lines[2] = look.Spread(v.filter.View(), look.Muted.Render(fmt.Sprintf("%d of %d", len(shown), len(v.all))), room.Width)
	}
	if len(shown) == 0 {
		return append(lines, look.Muted.Render("    No context matches."))
	}
	lines = append(lines, look.Muted.Render("    "+look.Left("Context", nameWidth+2)+look.Left("Kubernetes", versionWidth)+"Nodes  Karmada"))

	selected := v.selected()
	rows := make([]string, len(shown))
	for i, c := range shown {
		name := look.Left(look.CutMiddle(c.label(), nameWidth), nameWidth)
		if c == selected {
			name = look.Strong.Render(name)
		}
		mark, columns := v.describe(c)
		rows[i] = look.Cursor(c == selected) + mark + " " + name + "  " + columns
	}
	rows = look.Window(rows, slices.Index(shown, selected), room.Height-len(lines)-aboutHeight)
	return slices.Concat(lines, rows, []string{""}, v.about(selected, room.Width))
}

func (v *clusters) describe(c *cluster) (mark, columns string) {
	version := look.Left(text.Line(c.facts.Version), versionWidth-1) + " "
	switch {
	case c.isNew:
		return look.Accent.Render("+"), look.Muted.Render("made on this machine")
	case c.probing:
		return look.Spinner(v.now), look.Muted.Render("asking…")
	case c.err != nil:
		return look.MarkFailed, look.Muted.Render("cannot be used")
	case c.facts.Login != "":
		return look.MarkWaiting, version + look.Muted.Render("signs in when chosen")
	}
	karmada := look.Muted.Render("none")
	switch installs := c.facts.Installs; {
	case len(installs) > 1:
		karmada = look.Accent.Render(text.Count(len(installs), "install"))
	case len(installs) == 1 && installs[0].Verified:
		karmada = look.Accent.Render(text.Line(installs[0].Version))
	case len(installs) == 1:
		karmada = look.Warn.Render(text.Line(installs[0].Version) + ", unfinished")
	case len(c.facts.Foreign) > 0:
		karmada = look.Warn.Render("by another tool")
	}
	return look.MarkDone, version + look.Right(fmt.Sprint(c.facts.Nodes), nodesWidth) + "  " + karmada
}

func (v *clusters) about(c *cluster, width int) []string {
	if c.isNew {
		return look.Hang("  ", look.Muted, "Creates a kind cluster in Docker or Podman, once you confirm, and installs Karmada on it.", width)
	}
	lines := look.Hang("  ", look.Muted, text.Join(look.Dot, c.label(), text.Line(c.Server)), width)
	switch {
	case v.awaited == c:
		lines = append(lines, "  Waiting for the cluster to answer…")
	case c.err != nil && !c.probing:
		lines = append(lines, look.Hang("  ", look.Bad, text.Line(fault.From(c.err).Cause), width)...)
		lines = append(lines, look.Muted.Render("  Enter asks again."))
	case c.facts.Login != "":
		lines = append(lines, look.Muted.Render("  Enter runs "+text.Line(c.facts.Login)+" to sign in."))
	case len(c.facts.Foreign) > 0:
		lines = append(lines, look.Hang("  ", look.Muted, "Another tool installed the Karmada in "+text.Line(strings.Join(c.facts.Foreign, ", "))+". The Custom preset asks for a namespace.", width)...)
	}
	return lines
}
