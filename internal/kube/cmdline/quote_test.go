package cmdline

import "testing"

func TestCommandsAreQuotedForTheSystemsShell(t *testing.T) {
	for want, words := range map[string][]string{
		`kubectl --kubeconfig C:\Users\ada\.kube\config get pods`:     {"kubectl", "--kubeconfig", `C:\Users\ada\.kube\config`, "get", "pods"},
		`kubectl --kubeconfig "C:\Users\Ada's files\config" "a,b" ""`: {"kubectl", "--kubeconfig", `C:\Users\Ada's files\config`, "a,b", ""},
		`kubectl -p '{"a":"it''s $HOME"}'`:                            {"kubectl", "-p", `{"a":"it's $HOME"}`},
		`& "C:\Program Files\karmada-install.exe" status`:             {`C:\Program Files\karmada-install.exe`, "status"},
	} {
		if got := quote("windows", words); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := quote("linux", []string{"kubectl", `a\b`}); got != `kubectl 'a\b'` {
		t.Errorf("got %s", got)
	}
}
