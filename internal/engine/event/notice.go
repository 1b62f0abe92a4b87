package event

import "fmt"

// Infof sends an informative notice.
func (s Sink) Infof(format string, args ...any) {
	s(Notice{Level: LevelInfo, Text: fmt.Sprintf(format, args...)})
}

// Warnf sends a warning.
func (s Sink) Warnf(format string, args ...any) {
	s(Notice{Level: LevelWarning, Text: fmt.Sprintf(format, args...)})
}
