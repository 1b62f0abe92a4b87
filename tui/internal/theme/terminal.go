package theme

import (
	"cmp"
	"runtime"
	"strings"

	"github.com/charmbracelet/colorprofile"
)

// Terminal is what a terminal can show.
type Terminal struct {
	Colors  colorprofile.Profile
	Unicode bool
}

// TerminalOf reads the environment, and does not query the terminal.
func TerminalOf(environ []string) Terminal {
	env := map[string]string{}
	for _, pair := range environ {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	locale := strings.ToLower(cmp.Or(env["LC_ALL"], env["LC_CTYPE"], env["LANG"]))
	isUTF8 := strings.Contains(locale, "utf-8") || strings.Contains(locale, "utf8")
	terminal := Terminal{
		Colors: colorprofile.Env(environ),
		// The Linux console supports UTF-8, but its font lacks most of the symbols.
		Unicode: runtime.GOOS == "windows" || isUTF8 && env["TERM"] != "linux",
	}
	if env["NO_COLOR"] != "" { // colorprofile ignores values that do not parse as true
		terminal.Colors = min(terminal.Colors, colorprofile.ASCII)
	}
	return terminal
}

// Each symbol has a replacement of the same width, so that a frame keeps its layout.
var toASCII = strings.NewReplacer(
	"✓", "+", "✗", "x", "‖", "=", "○", "o", "●", "*", "–", "-", "•", "*", "·", "-", "›", ">", "…", "~",
	"━", "#", "╸", "#", "┄", ".", "─", "-", "│", "|", "┃", "|", "├", "|", "└", "`",
	"↑", "^", "↓", "v", "←", "<", "→", ">", "×", "x",
	"⠋", "|", "⠙", "|", "⠹", "/", "⠸", "/", "⠼", "/", "⠴", "-", "⠦", "-", "⠧", `\`, "⠇", `\`, "⠏", `\`,
)

// Adapt turns a frame into one that the terminal can show.
func (t Terminal) Adapt(frame string) string {
	if !t.Unicode {
		frame = toASCII.Replace(frame)
	}
	if t.Colors >= colorprofile.ANSI256 {
		return frame
	}
	var adapted strings.Builder
	_, _ = (&colorprofile.Writer{Forward: &adapted, Profile: t.Colors}).WriteString(frame)
	return adapted.String()
}
