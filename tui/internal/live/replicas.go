package live

import (
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/tui/internal/model"
	"github.com/karmada-install/karmada-install/tui/internal/text"
	"github.com/karmada-install/karmada-install/tui/internal/theme"
)

// mostMembers keeps room for the steps. Those whose replicas change come first.
const mostMembers = 6

// replicaBars draws the ready replicas of each member, from the last step that has reported any.
func replicaBars(steps []*model.Step, width int) (lines []string) {
	var members []event.Replicas
	for _, step := range steps {
		if len(step.Replicas) > 0 {
			members = slices.Clone(step.Replicas)
		}
	}
	if members == nil {
		return nil
	}
	most := 1
	for _, m := range members {
		most = max(most, m.From, m.To, m.Ready)
	}
	change := func(m event.Replicas) int { return min(max(m.From-m.To, m.To-m.From), 1) }
	slices.SortStableFunc(members, func(a, b event.Replicas) int { return change(b) - change(a) })
	names := min(theme.Widest(members, func(m event.Replicas) string { return text.Line(m.Member) }), width/4)
	for _, m := range members[:min(len(members), mostMembers)] {
		style := theme.Good
		if m.Ready != m.To {
			style = theme.Accent
		}
		lines = append(lines, "  "+theme.Bold.Render(theme.Left(text.Line(m.Member), names))+"  "+theme.Bar(style, float64(m.Ready)/float64(most), min(width/3, 32))+
			fmt.Sprintf("  %d ready", m.Ready)+theme.Muted.Render(fmt.Sprintf("%s%d → %d", theme.Dot, m.From, m.To)))
	}
	if more := len(members) - mostMembers; more > 0 {
		lines = append(lines, theme.Muted.Render("  and "+fault.Counted(more, "other member")))
	}
	return append(lines, "")
}
