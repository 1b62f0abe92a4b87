//go:build e2e && linux

package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// releasedCommit wrote state format 1.
const releasedCommit = "8ec1803"

func releasedBinary(t *testing.T) string {
	t.Helper()
	source := t.TempDir()
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git -C "$0" archive "$1" | tar -x; CGO_ENABLED=0 go build -o released .`, lab.Checkout(), releasedCommit)
	build.Dir = source
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build commit %s, which a shallow clone lacks: %v\n%s", releasedCommit, err, out)
	}
	return filepath.Join(source, "released")
}

func TestReleasedInstallKeepsWorking(t *testing.T) {
	binary := releasedBinary(t)
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	released := func(args ...string) { e.spawn(e.command(binary, args...)).wait().wantCode(0) }
	released(append([]string{"install", "--yes"}, e.flags("--addons", "descheduler")...)...)
	join := e.joinArgs(member1, "--mode", "pull", "--estimator")
	released(join...)
	allPods := func() string {
		const identity = "{.metadata.uid} {.status.containerStatuses[0].restartCount}"
		return e.listing(host, "pods", "/karmada-", identity) + e.listing(host, "pods", "/etcd-0", identity) + e.runningPods(installNamespace, "karmada-agent")
	}
	e.wantHealthy()
	pods := allPods()

	e.run("install", "--yes")
	e.run(join...)
	e.wantSame("the pods", pods, allPods())
	identity := e.fieldOf(karmada, "", "namespace/kube-system", "{.metadata.uid}")
	if record := e.fieldOf(host, installNamespace, "configmap/"+state.Name, "{.data}"); !strings.Contains(record, identity) {
		t.Errorf("the rerun did not record the data's identity, %s: %s", identity, record)
	}
	e.emptyEtcdDirectory()
	e.wantLossNamed()
}
