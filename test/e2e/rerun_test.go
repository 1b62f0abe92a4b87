//go:build e2e && linux

package e2e

import (
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// One install is stopped again and again, each time further along, and must still end up whole.
func TestInstallConvergesAfterEveryStop(t *testing.T) {
	e := newLab(t, lab.Options{})
	roots := func() string {
		return e.kubectl(host, "-n", installNamespace, "get", "secret", state.RootsSecret, "-o", "jsonpath={.data}")
	}

	lift := e.throttle("20mbit")
	p := e.startInstall()
	waitEvent(p, func(pull event.Pull) bool { return pull.State == event.PullDownloading })
	p.signal(syscall.SIGINT)
	if result := p.wait().wantCode(130).result(); result.OK || !result.Interrupted {
		t.Errorf("Ctrl+C ended with %+v", result)
	}
	lift()

	var firstRoots string
	for i, step := range []string{"services", "certificates", "etcd-data", "etcd", "karmada-apiserver", "crds", "cluster-api", "karmada-controller-manager", "verify-leaders"} {
		p := e.startInstall()
		p.waitStep(step, event.StepRunning)
		if i%3 == 2 {
			p.signal(syscall.SIGTERM)
		} else {
			p.signal(syscall.SIGKILL)
		}
		p.wait()
		if firstRoots == "" {
			firstRoots = roots()
		}
	}

	e.install()
	e.wantHealthy()
	if roots() != firstRoots {
		t.Error("a rerun replaced a CA")
	}
	if left := e.kubectl(host, "-n", installNamespace, "get", "jobs,leases", "-o", "name"); left != "" {
		t.Errorf("left behind: %s", left)
	}

	t.Run("what was deleted comes back", func(t *testing.T) {
		e := e.in(t)
		e.kubectl(host, "-n", installNamespace, "delete", "deployment/karmada-scheduler", "service/karmada-webhook", "secret/karmada-webhook-cert")
		e.kubectl(karmada, "delete", "validatingwebhookconfiguration/validating-config", "crd/remedies.remedy.karmada.io")
		if report := e.status(); report.Healthy {
			t.Error("status misses the deleted scheduler")
		}
		e.install()
		e.wantHealthy()
		e.kubectl(karmada, "get", "crd/remedies.remedy.karmada.io")
	})

	t.Run("a changed setting is shown, and rolls only what it touches", func(t *testing.T) {
		e := e.in(t)
		before := e.podIdentities()
		e.install("--karmada-webhook-extra-args=--v=3").wantText("components.karmadaWebhook.extraArgs")
		e.wantRolled(before, config.NameWebhook)

		before = e.podIdentities()
		e.install() // the setting is stored
		e.wantRolled(before)
	})
}
