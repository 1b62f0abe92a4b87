//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCertsRenew(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	e.install("--cert-external-dns", "first.example")
	e.run("join", member1, "--yes", "--cluster-kubeconfig", e.kubeconfig(member1), "--estimator")
	workload := e.propagateSample(1)
	e.kubectl(karmada, "create", "serviceaccount", "robot")
	token := e.kubectl(karmada, "create", "token", "robot", "--duration=24h")
	roots := func() string {
		return e.kubectl(host, "-n", installNamespace, "get", "secret", state.RootsSecret, "-o", "jsonpath={.data}")
	}
	firstRoots, pods := roots(), e.podIdentities()

	// asRobot logs in with the token, and takes the server for the given name.
	asRobot := func(serverName string) error {
		robot := rest.AnonymousClientConfig(e.restConfig(karmada))
		robot.BearerToken, robot.ServerName = token, serverName
		return kubernetes.NewForConfigOrDie(robot).Discovery().RESTClient().Get().AbsPath("/api").Do(t.Context()).Error()
	}

	// A renewal for two and a half minutes is how this test gets certificates that truly expire.
	e.run("certs", "renew", "--yes", "--cert-validity-period", "150s", "--cert-external-dns", "second.example")
	e.wantRolled(pods, append(slices.Clone(karmadaPrograms), config.NameAPIServer, config.NameKubeControllerManager)...)
	if generation := e.kubectl(host, "-n", installNamespace, "get", "deployment/karmada-scheduler-estimator-"+member1, "-o", "jsonpath={.metadata.generation}"); generation != "2" {
		t.Errorf("the estimator is at generation %s, so it did not restart once", generation)
	}
	e.kubectl(host, "-n", installNamespace, "rollout", "status", "deployment/karmada-scheduler-estimator-"+member1)
	must(t, errors.Join(asRobot("first.example"), asRobot("second.example")))
	if members := e.wantHealthy().Members; len(members) != 1 || !members[0].Ready {
		t.Errorf("the members are %+v", members)
	}

	e.eventually("the certificates expire", func() error {
		if _, expired := errors.AsType[*tls.CertificateVerificationError](asRobot("first.example")); !expired {
			return errors.New("not yet")
		}
		return nil
	})
	report := e.status()
	if report.Healthy || report.API.Serving || !strings.Contains(strings.Join(report.Problems, "\n"), "certs renew") {
		t.Errorf("with expired certificates, status says %+v", report)
	}

	e.run("certs", "renew", "--yes", "--cert-validity-period", "8760h")
	must(t, asRobot("second.example"))
	if report := e.wantHealthy(); report.Certificates[0].DaysLeft != 364 || !report.Members[0].Ready {
		t.Errorf("after renewal, status says %+v", report)
	}
	if roots() != firstRoots {
		t.Error("a CA or the service-account key changed")
	}
	if e.propagateSample(2) != workload { // with the rewritten kubeconfig
		t.Error("the member's workload was recreated")
	}
}
