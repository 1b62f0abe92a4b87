package diagnose

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/karmada-install/karmada-install/internal/config"
)

// The logs are those of kube-apiserver 1.34, etcd 3.6 and karmada-scheduler 1.18.
var errorLines = map[string]string{
	"apiserver-unknown-flag": "Error: unknown flag: --no-such-flag",
	"apiserver-bad-value":    `Error: invalid argument "many" for "--max-requests-inflight" flag: strconv.ParseInt: parsing "many": invalid syntax`,
	"apiserver-bad-gate":     "unrecognized feature gate: NoSuchGate",
	"etcd-unknown-flag":      "flag provided but not defined: -no-such-flag",
	"etcd-bad-folder":        "failed to list data directory: open /dev/null/data: not a directory",
	"scheduler-unknown-flag": "Error: unknown flag: --no-such-flag",
	"scheduler-missing-file": "error building kubeconfig: stat /no/such/one: no such file or directory",
	"scheduler-stray-word":   `Error: "karmada-scheduler" does not take any arguments, got ["oops"]`,
}

func crashLog(t testing.TB, name string) string {
	log, err := os.ReadFile(filepath.Join("testdata", name+".log"))
	if err != nil {
		t.Fatal(err)
	}
	return string(log)
}

func TestKeyLineOfRealCrashes(t *testing.T) {
	for name, want := range errorLines {
		if got := errorLine(crashLog(t, name)); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestKeyLineLooksPastNoise(t *testing.T) {
	const routineError = "E0102 03:04:05.678901       1 sync.go:12] Service \"a\" is invalid: Invalid value: 0\n"
	for log, want := range map[string]string{
		"": "",
		routineError + "panic: nil map\n\ngoroutine 1 [running]:\nmain.main()\n\t/main.go:5\n": "panic: nil map",
		routineError + "F0102 03:04:06.000000       1 main.go:9] leaderelection lost\n":        "leaderelection lost",
		routineError + "I0102 03:04:06.000000       1 main.go:9] Stopping\n":                   `Service "a" is invalid: Invalid value: 0`,
		"first words\nlast words\n\n":                  "last words",
		"Error: cannot log in with password=hunter2\n": "Error: cannot log in with password=[redacted]",
	} {
		if got := errorLine(log); got != want {
			t.Errorf("%q: got %q, want %q", log, got, want)
		}
	}
}

func FuzzKeyLineIsOneShortLine(f *testing.F) {
	for name := range errorLines {
		f.Add(crashLog(f, name))
	}
	f.Add(`{"msg":"a\nb"}` + strings.Repeat("é", 1000))
	f.Fuzz(func(t *testing.T, log string) {
		if line := errorLine(log); strings.ContainsAny(line, "\r\n") || utf8.RuneCountInString(line) > 403 {
			t.Errorf("got %q", line)
		}
	})
}

func TestRedact(t *testing.T) {
	const header = "-----BEGIN EC " + "PRIVATE KEY-----\n" // in two, to spare secret scanners
	for text, want := range map[string]string{
		"a " + header + "MHcCAQ\n-----END EC PRIVATE KEY----- b": "a [redacted] b",
		"cut short: " + header + "MHcCAQ":                        "cut short: [redacted]",
		"client-key-data: LS0tLS1CRUdJTiBFQyBQUkk=":              "client-key-data: [redacted]",
		"jwt eyJhbGciOiJub25l.eyJzdWIiOiJ4.c2ln end":             "jwt [redacted] end",
		"Authorization: Bearer abcdef.0123456789abcdef":          "Authorization: Bearer [redacted]",
		`FLAG: --client-secret="two words" --v=2`:                `FLAG: --client-secret="[redacted]" --v=2`,
		`{"password": "hunter2","user":"me"}`:                    `{"password": "[redacted]","user":"me"}`,
		`err="bad {\"token\":\"hunter2\"}"`:                      `err="bad {\"token\":\"[redacted]\"}"`,
		"https://me:hun@ter2@proxy:3128/":                        "https://me:[redacted]@proxy:3128/",
		"https://etcd:2379/health?token=hunter2&v=1":             "https://etcd:2379/health?token=[redacted]&v=1",
	} {
		if got := Redact(text); got != want || Redact(got) != got {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for _, harmless := range []string{`secret "etcd-cert" not found`, "https://etcd:2379", "https://registry:5000/etcd@sha256:abc", "invalid bearer token"} {
		if got := Redact(harmless); got != harmless {
			t.Errorf("%q became %q", harmless, got)
		}
	}
}

func TestTheHintNamesTheSettingOfARefusedArgument(t *testing.T) {
	const gate, flag = `invalid argument "X=true" for "--feature-gates" flag: unrecognized feature gate: X`, "unknown flag: --x"
	for _, c := range []struct {
		component    config.Name
		line         string
		want, unwise string
	}{
		{config.NameWebhook, gate, "featureGates (--feature-gates)", "-extra-args"},
		{config.NameAPIServer, gate, "components.karmadaAPIServer.featureGates", "--feature-gates"},
		{config.NameWebhook, flag, `--karmada-webhook-extra-args=""`, "featureGates"},
		{config.NameAgent, flag, "components.karmadaAgent.extraArgs", "-extra-args"},
	} {
		if hint := argumentHint(c.component, c.line); !strings.Contains(hint, c.want) || strings.Contains(hint, c.unwise) {
			t.Errorf("%s, %s: got %s", c.component, c.line, hint)
		}
	}
}
