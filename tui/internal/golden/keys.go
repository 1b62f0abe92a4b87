package golden

import tea "github.com/charmbracelet/bubbletea"

// Key is the press of a named key, or else the typing of the text.
func Key(name string) tea.KeyMsg {
	named := map[string]tea.KeyType{
		"enter": tea.KeyEnter, "esc": tea.KeyEsc, "up": tea.KeyUp, "down": tea.KeyDown, "end": tea.KeyEnd,
		"tab": tea.KeyTab, "ctrl+u": tea.KeyCtrlU, " ": tea.KeySpace,
	}
	if key, ok := named[name]; ok {
		return tea.KeyMsg{Type: key}
	}
	return tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune(name)}
}
