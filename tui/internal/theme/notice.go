package theme

import "github.com/karmada-install/karmada-install/internal/engine/event"

// Notice draws a remark behind the mark of its level, with its hint below. Its text must be harmless already.
func Notice(notice event.Notice, width int) []string {
	mark := markInfo
	switch notice.Level {
	case event.LevelWarning:
		mark = MarkWarning
	case event.LevelError:
		mark = MarkFailed
	case event.LevelInfo:
	}
	lines := Hang(mark+" ", Plain, notice.Text, width)
	if notice.Hint != "" {
		lines = append(lines, Hint("  ", Muted, notice.Hint, width)...)
	}
	return lines
}
