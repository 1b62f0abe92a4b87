//go:build e2e

package e2e

import (
	"os"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestHomeScreen(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	e.install(unhurried)
	e.apply(member1, namespaceYAML("shop")+deploymentYAML("shop", "web", 1))
	pods := e.runningPods("shop", "web")
	kubeconfig, err := os.ReadFile(e.kubeconfig(member1))
	must(t, err)
	e.writeFile("first-member.config", string(kubeconfig))
	term := e.onTerminal().sees("is healthy", "0 members", "No backup yet")
	finish := func() { term.sees("✓ Done", "finish").press(keyEnter).sees("all keys") }

	term.press("a").sees("member's kubeconfig?").press("first", "\t").sees("first-member.config").press(keyEnter)
	term.sees("Which context").press(keyEnter).sees("Which name", "› member1").press(keyEnter).sees("Which side").press(keyEnter)
	term.sees("Would write to the member", "Join member1?").press("y")
	finish()
	term.sees("member1 has joined", "Members (1 of 1 ready)")

	term.press("p").sees("Which member has").press(keyEnter).sees("Look in which namespace?", "shop").press("sho").sees("› shop").press(keyEnter)
	term.sees("the whole namespace", "deployment.apps/web", "space mark").resize(80, 40) // so that the plan does not scroll the command away
	term.press(keyEnter).sees("promote --all -n shop -C member1", "Keep it on").press(keyEnter).sees("Yes", "No").press("y")
	finish()
	term.resize(80, 24)
	e.wantManaged("shop", "deployment/web")
	e.wantSame("the member's pods", pods, e.runningPods("shop", "web"))

	term.sees("is healthy", "shop deployment/web", "1/1").press(keyEnter).sees("ClusterPropagationPolicy shop", "member1: 1/1 ready", "Nothing needs attention").press("q")
	term.sees("all keys").press(keyDown).sees("enter details").press(keyEnter).sees("member1 is ready", "1 of 1 ready", "Memory", "Workloads (1)").press("q").sees("all keys")
	term.press("d").sees("Look in which namespace?", "shop").press("shop").sees("› shop").press(keyEnter).sees("deployment.apps/web").press("deploy").sees("› [ ] deployment")
	term.press(keyEnter).sees("demote deployment.apps/web -d -n shop", "Demote them?").press("n").sees("cancelled", "all keys")

	term.press("b").sees("Which file").press("\x15", "home.backup", keyEnter).sees("How is it encrypted?").press(keyEnter)
	term.sees("backup home.backup", "Passphrase for").press("correct horse", keyEnter).sees("The same again").press("correct horse", keyEnter).sees("Back up?").press("y")
	finish()
	term.sees("Saved", "Last backup")
	e.run("restore", "home.backup", "--dry-run", "--passphrase-file", e.writeFile("passphrase", "correct horse")).wantText("members: member1")

	// A fault appears with no key pressed, and offers its fix.
	e.kubectl(host, "-n", installNamespace, "scale", "deployment/karmada-scheduler", "--replicas=0")
	term.sees("is not healthy", "it is scaled to zero").press(keyHome).sees("enter run install again").press(keyEnter).sees("Enter: Apply").press(keyEnter)
	finish()
	term.sees("is healthy").press("/").sees("keep the filter").press("scheduler", keyEnter, keyEnter).sees("Events", "Log", "leaderelection.go").press("q").sees("all keys").press("q").exits(0)

	e.onTerminal("status", "--watch").sees("is healthy", "Members (1 of 1 ready)").press("q").exits(0)
}
