//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestOldDataNeedsADecision(t *testing.T) {
	shared := newLab(t, lab.Options{})

	t.Run("hostPath", func(t *testing.T) {
		e := shared.in(t)
		namespace := e.scratchNamespace()
		directory := "/var/lib/karmada-etcd-" + namespace
		e.orphanAndRecover(namespace, directory, nil, func(out *outcome) {
			wantFailure(out.wantCode(1), "etcd-data", directory+" on node node1", "keys are gone", "--etcd-orphaned-data=reuse", "=wipe")
		})
	})

	t.Run("keys lost while running", func(t *testing.T) {
		e := shared.in(t)
		namespace := e.scratchNamespace()
		e.install("-n", namespace)
		e.kubectl(karmada, "create", "namespace", "keepsake")
		e.kubectl(host, "-n", namespace, "delete", "secret", "karmada-install-ca")
		wantFinding(e.tryInstall("-n", namespace).wantCode(3), event.LevelError, "old-data", "run uninstall")
		e.run("uninstall", "--yes", "-n", namespace)
		e.install("-n", namespace, "--etcd-orphaned-data=reuse")
		e.kubectl(karmada, "get", "namespace", "keepsake")
	})

	t.Run("PVC", func(t *testing.T) {
		e := shared.in(t)
		namespace := e.scratchNamespace()
		directory := e.addHostPathVolume(namespace, "first")
		e.orphanAndRecover(namespace, directory, []string{"--etcd-storage-mode=PVC", "--storage-classes-name", namespace}, func(out *outcome) {
			wantFinding(out.wantCode(3), event.LevelError, "old-data", "claim etcd-data-etcd-0", "--etcd-orphaned-data=reuse", "=wipe")
			e.addHostPathVolume(namespace, "second") // what a provisioner would make for the claim that follows a wipe
		})
	})
}

func (e *env) orphanAndRecover(namespace, directory string, storage []string, wantRefusal func(*outcome)) {
	args := append([]string{"-n", namespace}, storage...)
	keepsake := func() string {
		return e.kubectl(karmada, "get", "namespace", "keepsake", "--ignore-not-found", "-o=name")
	}
	checksums := func() string {
		return e.onNode("node1", "sh", "-c", `find "$0" -type f -exec md5sum {} + | sort`, directory)
	}
	e.install(args...)
	e.kubectl(karmada, "create", "namespace", "keepsake")

	e.kubectl(host, "-n", namespace, "delete", "secret", "karmada-install-ca")
	wantFinding(e.tryInstall(args...).wantCode(3), event.LevelError, "old-data", "etcd is running", "karmada-install-ca")

	e.loseAllButData(namespace)
	before := checksums()
	for range 2 { // the keys that the first attempt made do not pass for the data's own
		wantRefusal(e.tryInstall(args...))
	}
	must(e.t, e.kubectlSays("", "-n", namespace, "get", "statefulsets", "-o=name"))
	if after := checksums(); after != before || !strings.Contains(before, "member/snap/db") {
		e.t.Fatalf("the data changed from\n%s\nto\n%s", before, after)
	}

	e.install(append(args, "--etcd-orphaned-data=reuse")...)
	if keepsake() == "" {
		e.t.Error("reuse lost an object")
	}
	e.loseAllButData(namespace)
	e.install(append(args, "--etcd-orphaned-data=wipe")...)
	if keepsake() != "" {
		e.t.Error("wipe kept an object")
	}

	// With the keys in place there are no orphans, so the flag left in a script wipes nothing.
	e.kubectl(karmada, "create", "namespace", "keepsake")
	e.install(append(args, "--etcd-orphaned-data=wipe")...)
	if keepsake() == "" {
		e.t.Error("a second wipe deleted live data")
	}
}

// loseAllButData does what a careless clean-up does.
func (e *env) loseAllButData(namespace string) {
	e.t.Helper()
	e.kubectl(host, "-n", namespace, "delete", "deployments,statefulsets,services,secrets,configmaps", "--all")
	e.kubectl(host, "-n", namespace, "delete", "pods", "--all", "--grace-period=1", "--wait=false")
	e.eventually("the pods are gone", func() error {
		if pods := e.pods(host, namespace); len(pods) > 0 {
			return fmt.Errorf("%s remains", pods[0].Name)
		}
		return nil
	})
}
