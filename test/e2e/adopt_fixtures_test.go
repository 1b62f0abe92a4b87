//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func (e *env) karmadaSource() string {
	e.t.Helper()
	must(e.t, e.Cache.SetupOwners(e.t.Context(), os.Stderr))
	source, err := lab.KarmadaSource(e.t.Context())
	must(e.t, err)
	return source
}

func (e *env) helm(args ...string) *outcome {
	e.t.Helper()
	return e.tryTool(e.Cache.Helm(), host, "", append(args, "-n", installNamespace)...)
}

// commonChart stands in for the two templates that the chart takes from a library on the internet.
const commonChart = `{{- define "common.images.image" -}}{{ .imageRoot.registry }}/{{ .imageRoot.repository }}:{{ .imageRoot.tag }}{{- end -}}
{{- define "common.images.pullSecrets" -}}{{- end -}}`

// installChart returns once every Deployment is available. Helm's own wait fails on a Job that deletes itself.
func (e *env) installChart(release string, values ...string) {
	e.t.Helper()
	chart := filepath.Join(e.home, "chart")
	must(e.t, os.CopyFS(chart, os.DirFS(filepath.Join(e.karmadaSource(), "charts", "karmada"))))
	e.writeFile("chart/charts/common/Chart.yaml", "{apiVersion: v2, name: common, type: library, version: 2.0.0}")
	e.writeFile("chart/charts/common/templates/_images.tpl", commonChart)
	tools, _ := strings.CutPrefix(lab.ChartToolsImage, "docker.io/")
	_, etcdTag, _ := strings.Cut(lab.EtcdImage, ":")
	values = append(values, "apiServer.serviceType=NodePort", "apiServer.nodePort=31443", "certs.auto.rsaSize=2048", "karmadaImageVersion="+lab.KarmadaVersion,
		"etcd.internal.image.tag="+etcdTag, "apiServer.image.tag="+lab.KubeVersion, "kubeControllerManager.image.tag="+lab.KubeVersion)
	for _, component := range []string{"scheduler", "webhook", "controllerManager", "aggregatedApiServer", "search"} {
		values = append(values, component+".image.tag="+lab.KarmadaVersion)
	}
	repository, tag, _ := strings.Cut(tools, ":")
	args := []string{"install", release, chart, "--create-namespace", "--timeout=10m"}
	for _, tool := range []string{"cfssl", "kubectl"} {
		args = append(args, "--set-string", tool+".image.repository="+repository+","+tool+".image.tag="+tag)
	}
	e.helm(append(args, "--set", strings.Join(values, ","))...).wantCode(0)
	e.awaitForeign()
}

const operatorResource = `apiVersion: operator.karmada.io/v1alpha1
kind: Karmada
metadata: {namespace: karmada-system, name: %[1]s}
spec:
  featureGates: {MultiClusterService: true}
  crdTarball: {httpSource: {url: "%[2]s"}}
  components:
    etcd: {local: {imageTag: %[3]s}}
    karmadaAPIServer: {imageTag: %[4]s, serviceType: NodePort}
    kubeControllerManager: {imageTag: %[4]s}
    karmadaAggregatedAPIServer: {imageTag: %[5]s}
    karmadaControllerManager: {imageTag: %[5]s}
    karmadaScheduler: {imageTag: %[5]s, extraArgs: {v: "3"}}
    karmadaWebhook: {imageTag: %[5]s}
    karmadaMetricsAdapter: {imageTag: %[5]s, replicas: 1}
`

// installOperator makes an install with the operator's defaults, which put etcd on an emptyDir.
func (e *env) installOperator(name string) {
	e.t.Helper()
	manifests := filepath.Join(e.karmadaSource(), "operator", "config")
	e.apply(host, namespaceYAML(installNamespace))
	e.kubectl(host, "apply", "--server-side", "-f", filepath.Join(manifests, "crds"), "-f", filepath.Join(manifests, "deploy"))
	e.kubectl(host, "-n", installNamespace, "set", "image", "deployment/karmada-operator", "*="+lab.OperatorImage)
	e.awaitEstablished(host, "karmadas.operator.karmada.io")
	crds := e.newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, e.Cache.CRDs(lab.KarmadaVersion)) }))
	crds.Start()
	_, etcdTag, _ := strings.Cut(lab.EtcdImage, ":")
	e.apply(host, fmt.Sprintf(operatorResource, name, crds.URL+"/crds.tar.gz", etcdTag, lab.KubeVersion, lab.KarmadaVersion))
	e.kubectl(host, "-n", installNamespace, "wait", "--for=condition=Ready", "karmada/"+name, "--timeout=8m")
	e.awaitForeign()
}

// awaitForeign makes the kubeconfig that karmada-install reads from the install that of the test.
func (e *env) awaitForeign() {
	e.t.Helper()
	e.kubectl(host, "-n", installNamespace, "wait", "--for=condition=Available", "deployments", "--all", "--timeout=8m")
	e.eventually("status finds it healthy", func() error {
		if out := e.try("status"); out.code != 0 {
			return errors.New(out.String())
		}
		return nil
	})
	e.karmadaConfig = e.writeFile("theirs.config", e.run("kubeconfig").stdout)
}

// foreignFleet is another tool's install with members that run pods. wantKept fails if any of that has changed.
type foreignFleet struct {
	*env
	theirs, token, pods string
	members             *memberRecord
}

func (e *env) newForeignFleet() *foreignFleet {
	e.t.Helper()
	e.run(e.joinArgs(member1, "--mode", "pull")...)
	e.run(e.joinArgs(member2)...)
	e.apply(karmada, fleetYAML("fleet")+sentConfigMapYAML("fleet", "settings", "one")+deploymentYAML("fleet", "web", 1, "settings"))
	return e.recordForeignFleet()
}

func (e *env) recordForeignFleet() *foreignFleet {
	e.t.Helper()
	e.kubectl(karmada, "create", "serviceaccount", "robot")
	token := strings.TrimSpace(e.kubectl(karmada, "create", "token", "robot", "--duration=24h"))
	f := &foreignFleet{env: e, theirs: e.karmadaConfig, token: token, pods: e.onMembers("fleet", 1), members: e.recordMembers()}
	f.members.awaitQuiet()
	f.members.forget()
	return f
}

func (f *foreignFleet) wantKept() {
	f.t.Helper()
	f.kubectl(karmada, "get", "deployment/web", "-n", "fleet", "--kubeconfig", f.theirs)
	must(f.t, f.tryToken(f.token))
	f.kubectl(karmada, "wait", "--for=condition=Ready", "clusters", "--all", "--timeout=4m")
	f.members.awaitQuiet()
	f.members.wantOnly(nil)
	f.wantFleetWorks()
	f.wantSame("the members' pods", f.pods, f.onMembers("fleet", 1))
	f.members.awaitQuiet()
	f.members.forget()
}

// wantRead runs the commands that change nothing in the install, and returns its backup.
func (f *foreignFleet) wantRead(owner string, warnings ...string) (backup string) {
	f.t.Helper()
	before := f.hostFingerprint(installNamespace)
	f.run("status").wantText(append(warnings, "is healthy", "Owner:", owner, member1, member2)...)
	f.run("apps").wantText("web")
	f.run("trace", "deployment/web", "-n", "fleet").wantText(member1, member2)
	backup = f.backUp("theirs.backup")
	for _, change := range [][]string{{"upgrade"}, {"certs", "renew"}, {"uninstall"}, {"install"}, {"restore", backup}} {
		f.try(append(change, "--yes")...).wantCode(3).wantText("adopt")
	}
	f.run("adopt", "--dry-run").wantText("pauses for about a minute", owner)
	f.wantSame("the host after the commands that read", before, f.hostFingerprint(installNamespace))
	return backup
}

// killAt kills a command once a step has begun.
func (e *env) killAt(step string, args ...string) {
	e.t.Helper()
	run := e.start(args...)
	run.waitStep(step, event.StepRunning)
	run.signal(syscall.SIGKILL)
	run.wait()
	e.kubectl(host, "-n", installNamespace, "delete", "lease", state.Name, "--ignore-not-found")
}
