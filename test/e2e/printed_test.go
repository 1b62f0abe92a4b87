//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// The user has no current context, a kubeconfig with an awkward name, and an install in another namespace.
func TestPrintedCommandsWorkWhenPasted(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	kubeconfig := e.writeFile("it's a long name for a directory, longer than a line of eighty columns can hold/host.config", e.kubectl(host, "config", "view", "--raw"))
	e.environ = append(e.environ, "KUBECONFIG=")
	where := func(args ...string) []string { return append(args, "--kubeconfig", kubeconfig, "-n", "fleet") }
	hintOf := func(out *outcome) string { return commandIn(t, out.result().Error.Hint) }

	next := e.install(where()...).result().Next
	e.paste(next[0]).wantCode(0)
	filledIn := strings.NewReplacer(" NAME ", " east ", " FILE ", " "+e.kubeconfig(member1)+" ").Replace(next[1])
	joined := e.paste(filledIn + " --progress json").wantCode(0).result().Next

	e.kubectl(member1, "create", "namespace", "shop")
	e.kubectl(member1, "-n", "shop", "create", "configmap", "a")
	refused := e.paste(joined[0] + " cm a -n shop --yes --preserve-resources-on-deletion=false --progress json").wantCode(3)
	e.paste(hintOf(refused)).wantCode(0).wantText("Karmada now manages", "deletes it on east")

	t.Log("a hint as it stands on a terminal of 80 columns")
	term := e.onTerminal(where("join", "west", "--cluster-kubeconfig", e.kubeconfig(member1), "--yes")...).exits(3)
	_, below, _ := strings.Cut(term.screen.String(), "or first:")
	var lines []string
	for line := range strings.Lines(below) {
		lines = append(lines, strings.TrimRight(line, " \n"))
	}
	e.paste(strings.TrimSpace(strings.Join(lines, "\n")) + " --yes").wantCode(0).wantText("east")

	e.paste(hintOf(e.tryInstall(where("--karmada-version=v1.20.0")...).wantCode(3)) + " --dry-run").wantCode(0).wantText("goes from")
	move := strings.ReplaceAll(hintOf(e.tryInstall(where("--etcd-storage-mode=emptyDir")...).wantCode(3)), " FILE ", " moved.backup ")
	if out := e.paste(move).wantText("no key was given"); strings.Contains(out.stderr, "Uninstalling") {
		t.Errorf("the purge followed a backup that failed: %s", out)
	}
	withKey := strings.NewReplacer("backup moved.backup", "backup moved.backup --no-encryption", "--purge-data", "--purge-data --dry-run")
	e.paste(withKey.Replace(move)+" --dry-run").wantCode(0).wantText("Uninstalling Karmada from host/fleet", "moved.backup")
	stuck := e.tryInstall(where("--karmada-scheduler-extra-args=--kubeconfig=/nowhere", "--ignore-checks=files")...).wantCode(1)
	e.paste(hintOf(stuck)).wantCode(0).wantText("/nowhere")

	t.Log("every command takes the host from a config file")
	file := e.writeFile("fleet.yaml", "apiVersion: config.karmada.io/v1alpha1\nkind: KarmadaInitConfig\nspec:\n  hostCluster: {kubeconfig: \""+kubeconfig+"\"}\n"+
		"  components: {karmadaAPIServer: {networking: {namespace: fleet}}}\n")
	e.try("status", "--config", file).wantText("host/fleet")
	e.run("kubeconfig", "--config", file).wantText("client-certificate-data")
	e.run(append(e.joinArgs(member1), "--dry-run", "--config", file)...)
	if out := e.run("certs", "renew", "--dry-run", "--config", file); strings.Contains(out.stdout, "Settings that change") {
		t.Errorf("the file replaced the stored settings: %s", out)
	}
}
