package text

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/karmada-install/karmada-install/internal/engine/printable"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{printable.Text("\x1b[31mred\a\r\nnext\rover\t节点"), `\x1b[31mred\a` + "\nnext" + `\rover` + "\t节点"},
		{printable.Text("\u009b2J \xff \u202eevil"), `\u009b2J \xff \u202eevil`},
		{Line(" a\nb\tc\n"), "a b c"},
		{Bytes(999), "999 B"},
		{Bytes(23_400_000), "23.4 MB"},
		{Bytes(99_960_000), "100 MB"},
		{Elapsed(59960 * time.Millisecond), "1m00s"},
		{Elapsed(3 * time.Hour), "3h00m"},
		{Limit(120 * time.Second), "2m"},
		{Limit(90 * time.Second), "1m30s"},
		{Limit(500 * time.Millisecond), "0.5s"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func FuzzPrintableText(f *testing.F) {
	f.Add("\x1b]52;c;YQ==\a\xc2\r\r\n")
	f.Fuzz(func(t *testing.T, s string) {
		shown := printable.Text(s)
		if !utf8.ValidString(shown) || printable.Text(shown) != shown || strings.ContainsFunc(Line(s), unicode.IsControl) {
			t.Fatalf("%q became %q", s, shown)
		}
	})
}
