// Package termquery stops bubbletea's init from asking the terminal for its background colour,
// which delays every command for five seconds on a terminal that does not answer.
//
// The query is skipped while TERM is dumb. This package imports only os, so Go initialises it before
// bubbletea; a package that imported lipgloss to set the colour would be initialised too late.
package termquery

import "os"

var term, wasSet = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") }

// End restores TERM. Call it from the init of a package that imports bubbletea.
func End() {
	if wasSet {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
