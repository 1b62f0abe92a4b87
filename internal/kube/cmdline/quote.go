package cmdline

import (
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"
)

// plainOnWindows matches a word that neither PowerShell nor cmd changes.
var plainOnWindows = regexp.MustCompile(`^[\w\\/:.=+-]+$`)

// singleQuotes are all those that end a string in PowerShell.
var singleQuotes = regexp.MustCompile(`['‘’‚‛]`)

// quote joins words for the usual shell of an operating system. On Windows that is PowerShell.
// Double quotes are used there wherever they are enough, because cmd understands those too.
func quote(system string, words []string) string {
	if system != "windows" {
		return shellescape.QuoteCommand(words)
	}
	var quoted []string
	for _, word := range words {
		switch {
		case plainOnWindows.MatchString(word):
		case strings.ContainsAny(word, "\"“”„$`%!") || strings.HasSuffix(word, `\`):
			word = "'" + singleQuotes.ReplaceAllString(word, "$0$0") + "'"
		default:
			word = `"` + word + `"`
		}
		quoted = append(quoted, word)
	}
	if quoted[0] != words[0] { // PowerShell would only print a quoted word
		quoted[0] = "& " + quoted[0]
	}
	return strings.Join(quoted, " ")
}
