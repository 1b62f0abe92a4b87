// Package text formats text and numbers for a terminal.
package text

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
)

var breaksToSpaces = strings.NewReplacer("\n", " ", "\t", " ")

// Line escapes control characters, and puts a text on one line.
func Line(s string) string { return breaksToSpaces.Replace(printable.Text(strings.TrimSpace(s))) }

// Bytes gives a size in the decimal units that registries use.
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", max(n, 0))
	}
	value, prefix := humanize.ComputeSI(float64(n))
	if value >= 99.95 {
		return fmt.Sprintf("%.0f %sB", value, prefix)
	}
	return fmt.Sprintf("%.1f %sB", value, prefix)
}

// Seconds converts an event's seconds to a duration between zero and one year.
func Seconds(s float64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(math.Round(min(max(s, 0), year)*1000)) * time.Millisecond
}

// Elapsed gives tenths of a second below a minute, and whole units above.
func Elapsed(d time.Duration) string {
	d = max(d, 0).Round(100 * time.Millisecond)
	if d < time.Minute {
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	if d < time.Hour {
		return fmt.Sprintf("%dm%02ds", int(d.Minutes()), int(d.Seconds())%60)
	}
	return fmt.Sprintf("%dh%02dm", int(d.Hours()), int(d.Minutes())%60)
}

// Limit formats a timeout in its shortest form: 45s, 2m, 2m30s.
func Limit(d time.Duration) string {
	switch {
	case d < time.Minute:
		return strconv.FormatFloat(d.Round(100*time.Millisecond).Seconds(), 'f', -1, 64) + "s"
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", int(d.Minutes()))
	default:
		return Elapsed(d)
	}
}

// Title starts a word with a capital.
func Title(s string) string {
	_, size := utf8.DecodeRuneInString(s)
	return strings.ToUpper(s[:size]) + s[size:]
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}
