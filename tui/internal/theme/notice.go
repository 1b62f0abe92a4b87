package theme

import (
	"cmp"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

var levelMarks = map[event.Level]string{event.LevelWarning: MarkWarning, event.LevelError: MarkFailed}

// Notice draws a notice after the mark of its level, with its hint below. Its text must already be escaped.
func Notice(notice event.Notice, width int) []string {
	mark := cmp.Or(levelMarks[notice.Level], markInfo)
	lines := Wrap(mark+" ", Plain, notice.Text, width)
	if notice.Hint != "" {
		lines = append(lines, Hint("  ", Muted, notice.Hint, width)...)
	}
	return lines
}
