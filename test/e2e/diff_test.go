//go:build e2e

package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestDiffAndUsers(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.tryDiff(e.flags()...).wantCode(1).wantText("Would create", "StatefulSet etcd")
	e.install(unhurried, "--addons=descheduler", "--karmada-scheduler-extra-args=--v=3").wantChanged(true)
	e.writeFile("karmada.yaml", e.run("config", "export", "--progress=plain").stdout)
	e.runCases(
		labCase{"an exported file installs the same again", installFromExport},
		labCase{"diff shows a change, and makes none", diffOfChange},
		labCase{"diff shows drift, and install says that it repairs it", diffOfDrift},
		labCase{"a viewer cannot write, and can be revoked", viewerCannotWrite},
	)
}

var fromFile = []string{"--config", "karmada.yaml"}

func installFromExport(e *env) {
	e.tryDiff(fromFile...).wantCode(0).wantText("Nothing would change")
	e.run("uninstall", "--yes", "--purge-data")
	e.run("install", "--yes", "--config", "karmada.yaml", "--crds", e.Cache.CRDs(lab.KarmadaVersion)).wantChanged(true)
	e.tryDiff(fromFile...).wantCode(0).wantText("Nothing would change")
	e.run("install", "--yes", "--config", "karmada.yaml").wantChanged(false)
	e.kubectl(host, "-n", installNamespace, "get", "deployment", "karmada-descheduler")
}

func diffOfChange(e *env) {
	before := e.hostFingerprint(installNamespace)
	out := e.tryDiff("--addons=search", "--cert-external-dns=karmada.example.com").wantCode(1).wantText(
		"Would create:\n  Deployment karmada-search", "Would delete:\n  Deployment karmada-descheduler",
		"Pods that would restart:\n  Deployment karmada-apiserver\n", "tls.key: (hidden, new value)")
	if strings.Contains(out.stdout, "Drift") || strings.Contains(out.stdout, "LS0tLS1") { // how PEM begins in base64
		e.t.Errorf("it shows drift or a key: %s", out)
	}
	e.wantSame("the host after a diff", before, e.hostFingerprint(installNamespace))
	e.tryDiff("--etcd-storage-mode=emptyDir").wantCode(3).wantText("cannot change")
}

func diffOfDrift(e *env) {
	e.kubectl(host, "-n", installNamespace, "scale", "deployment/karmada-scheduler", "--replicas=0")
	e.kubectl(karmada, "delete", "validatingwebhookconfigurations", "--all")
	out := e.tryDiff(fromFile...).wantCode(1).wantText("-  replicas: 0", "+  replicas: 1",
		"Drift (changed or deleted since the last run):\n  Deployment karmada-scheduler\n  ValidatingWebhookConfiguration")
	if strings.Contains(out.stdout, "would restart") {
		e.t.Errorf("scaling restarts no pod: %s", out)
	}
	e.run("install", "--yes", "--config", "karmada.yaml").wantChanged(true).wantText("Repairing Deployment karmada-scheduler")
	e.tryDiff(fromFile...).wantCode(0)
}

func viewerCannotWrite(e *env) {
	issue := func(name, role string) string {
		return e.writeFile(name+"-"+role+".config", e.run("kubeconfig", "--progress=plain", "--user", name, "--role", role, "--ttl", "1h").stdout)
	}
	as := func(kubeconfig string, args ...string) *outcome {
		return e.tryKubectl(karmada, append(args, "--kubeconfig", kubeconfig)...)
	}
	wantRevoked := func(kubeconfig string) {
		e.eventually("the token is refused", func() error {
			if out := as(kubeconfig, "get", "--raw", "/api"); !strings.Contains(out.stderr, "logged in") {
				return errors.New(out.String())
			}
			return nil
		})
	}
	viewer, editor := issue("ada", "view"), issue("ci", "edit")
	as(viewer, "config", "current-context").wantText(host + "-" + installNamespace)
	e.eventuallyShows("yes", karmada, "auth", "can-i", "list", "clusters.cluster.karmada.io", "--kubeconfig", viewer)
	as(viewer, "get", "deployments,propagationpolicies,clusterpropagationpolicies,resourcebindings").wantCode(0)
	as(viewer, "get", "works", "-A").wantCode(1).wantText("forbidden")
	as(viewer, "create", "configmap", "mine").wantCode(1).wantText("forbidden")
	as(viewer, "get", "secrets").wantCode(1).wantText("forbidden")
	as(editor, "create", "configmap", "mine").wantCode(0)
	as(editor, "auth", "can-i", "create", "propagationpolicies").wantCode(0)
	as(editor, "auth", "can-i", "create", "clusterrolebindings").wantCode(1)

	admin := issue("ada", "admin")
	as(admin, "auth", "can-i", "create", "clusterrolebindings").wantCode(0)
	wantRevoked(viewer)
	e.run("kubeconfig", "--user", "ada", "--revoke", "--progress=plain")
	as(admin, "get", "configmaps").wantCode(1)
	wantRevoked(admin)
	as(editor, "get", "configmaps").wantCode(0)
	for _, mistake := range [][]string{{"--role=view"}, {"--user=", "--role=view"}, {"--user=ada"}, {"--user=Ada!", "--role=view"}, {"--user=ada", "--role=view", "--ttl=1m"}} {
		e.wantSame("the output after a mistake", "", e.try(append([]string{"kubeconfig"}, mistake...)...).wantCode(2).stdout)
	}
}
