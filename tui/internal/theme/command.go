package theme

import (
	"os"
	"regexp"
	"runtime"
	"strings"

	"github.com/charmbracelet/lipgloss"
)

// noMargin starts a line that continues a word of a command. A space before it would split that word when pasted.
const noMargin = "\r"

// shellWord matches a word as shellescape quotes it.
var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)

// Command wraps a shell command so that it still works when its lines are pasted. Callers must not indent the result.
func Command(command string, indent, width int) []string {
	return wrapCommand(runtime.GOOS == "windows", command, indent, width)
}

// wrapCommand never breaks a word for PowerShell, which continues a line only between words.
func wrapCommand(powerShell bool, command string, indent, width int) []string {
	if command == "" {
		return nil
	}
	if indent+lipgloss.Width(command) <= width {
		return []string{spaces(indent) + Accent.Render(command)}
	}
	command, comment, _ := strings.Cut(command, "  # ")
	room := max(width-2, indent+8)
	continuation := ` \`
	if powerShell {
		continuation = " `"
	}
	var lines []string
	prefix, line := spaces(indent), ""
	next := func(mark, nextPrefix string) {
		lines = append(lines, prefix+Accent.Render(line)+Muted.Render(mark))
		prefix, line = nextPrefix, ""
	}
	fits := func(more string) bool { return lipgloss.Width(prefix+line+more) <= room }
	for _, word := range shellWord.FindAllString(command, -1) {
		if indent+2+lipgloss.Width(word) > room && !powerShell {
			word = withTilde(word)
		}
		if line != "" && fits(" "+word) {
			line += " "
		} else if line != "" {
			next(continuation, spaces(min(indent+2, room-lipgloss.Width(word))))
		}
		quote := ""
		for _, r := range word {
			if !fits(string(r)) && !powerShell {
				line += quote // a backslash means nothing inside quotes
				next(`\`, noMargin)
				line = quote
			}
			line += string(r)
			if string(r) == quote {
				quote = ""
			} else if quote == "" && (r == '\'' || r == '"') {
				quote = string(r)
			}
		}
	}
	next("", "")
	if comment != "" {
		lines = append(lines, Wrap(spaces(indent)+Muted.Render("# "), Muted, comment, width)...)
	}
	return lines
}

// withTilde shortens a path, so that it may fit on one line.
func withTilde(word string) string {
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(word, home+"/") {
		return "~" + strings.TrimPrefix(word, home)
	}
	return word
}

// Hint is Wrap for a text with commands, each on an indented line of its own.
func Hint(label string, style lipgloss.Style, hint string, width int) []string {
	text, command, found := strings.Cut(hint, ":\n  ")
	command, rest, more := strings.Cut(command, "\n")
	if !found || more && !strings.Contains(rest, ":\n  ") {
		return Wrap(label, style, hint, width)
	}
	const deepest = 9
	lines := append(Wrap(label, style, text+":", width), Command(command, min(lipgloss.Width(label), deepest), width)...)
	if more {
		lines = append(lines, Hint(spaces(lipgloss.Width(label)), style, rest, width)...)
	}
	return lines
}
