//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreCrashIsQuotedReportedAndFixed(t *testing.T) {
	e := newLab(t, lab.Options{})
	namespace := e.scratchNamespace()
	e.kubectl(host, "-n", namespace, "run", "colourful", "--restart=Never", "--labels", manifests.ManagedSelector, "--image", lab.AlpineImage, "--command", "--", "printf", `\033[2J`)
	e.awaitField(host, namespace, "pod/colourful", "{.status.phase}", "Succeeded")
	shown := e.sightPod(namespace, "karmada-apiserver", hasExited)
	out := e.tryInstall("-n", namespace, "--karmada-apiserver-extra-args=--no-such-flag=hunter2").wantCode(1)
	wantFailure(out, "karmada-apiserver", "unknown flag: --no-such-flag", `--karmada-apiserver-extra-args=""`)
	shown.logDelay(out, "unknown flag")

	path := out.result().Outputs["report"]
	report, err := os.ReadFile(path)
	must(t, err)
	if parts := []string{"unknown flag: --no-such-flag", "statefulset etcd: 1 of 1 ready", "## Events", " Scheduled ", "## Log of etcd-0", `\x1b[2J`}; !holdsAll(string(report), parts) {
		t.Errorf("want %q in the report:\n%s", parts, report)
	}
	for _, secret := range append(e.secretLines(namespace), "hunter2", "\x1b") {
		if strings.Contains(string(report)+out.stdout+out.stderr, secret) {
			t.Errorf("the report or the output holds %q", secret)
		}
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("want the report for its owner alone: %v, %v", info, err)
	}
	e.tryInstall("-n", namespace, "--progress=plain").wantCode(1).wantText("unknown flag: --no-such-flag", "report-")
	e.install("-n", namespace, "--karmada-apiserver-extra-args=")
}

// secretLines returns each long line of a namespace's Secrets, as it is and as the API encodes it.
func (e *env) secretLines(namespace string) (lines []string) {
	secrets, err := e.client(host).CoreV1().Secrets(namespace).List(e.t.Context(), metav1.ListOptions{})
	must(e.t, err)
	for _, secret := range secrets.Items {
		for _, value := range secret.Data {
			lines = append(append(lines, base64.StdEncoding.EncodeToString(value)), strings.Fields(string(value))...)
		}
	}
	return slices.DeleteFunc(lines, func(line string) bool { return len(line) < 64 })
}

// A patient is a working install that faults are staged on, one after another.
type patient struct {
	*env
	namespace string
}

// command is always the same: what differs is in the config file.
func (p patient) command(components string) []string {
	file := p.writeFile("karmada.yaml", "apiVersion: config.karmada.io/v1alpha1\nkind: KarmadaInitConfig\nspec: {components: {"+components+"}}\n")
	return []string{"-n", p.namespace, "--config", file, "--pull-via=none", "--ignore-checks=quota,admission,files", "--wait-component-ready-timeout=0"}
}

const schedulerStep = "karmada-scheduler"

func TestDiagnosis(t *testing.T) {
	e := newLab(t, lab.Options{})
	namespace := e.scratchNamespace()
	e.install("-n", namespace)
	for _, c := range []struct {
		name  string
		stage func(patient)
	}{
		{"image", patient.missingImage},
		{"sandbox", patient.brokenSandbox},
		{"bad argument", patient.badArguments},
		{"out of memory", patient.tooLittleMemory},
		{"unschedulable", patient.tooMuchCPU},
		{"quota", patient.exhaustedQuota},
		{"admission", patient.denyingPolicy},
		{"backend", patient.brokenBackend},
		{"bystanders", patient.bystanders},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := patient{e.in(t), namespace}
			c.stage(p)
			p.install(p.command("")...)
		})
	}
}

func (p patient) missingImage() {
	const image = "docker.io/karmada/karmada-scheduler:not-yet"
	args := p.command("karmadaScheduler: {tag: not-yet}")
	wantFailure(p.tryInstall(append(args, "--pull-via=auto")...).wantCode(1), "pull", image)

	shown := p.sightEvent(p.namespace, "Failed")
	out := p.tryInstall(args...).wantCode(1)
	wantFailure(out, schedulerStep, "node node1 cannot pull "+image, "not found")
	shown.logDelay(out, "cannot pull")

	// The pod is backing off by now, and still shows the old error.
	p.retag("docker.io/karmada/karmada-scheduler:"+lab.KarmadaVersion, image)
	p.install(args...)
}

// mayHeal sees a cause shown live, and stops the run.
func (p patient) mayHeal(components, reason string, texts ...string) {
	p.t.Helper()
	shown := p.sightEvent(p.namespace, reason)
	run := p.startInstall(p.command(components)...)
	run.waitCause(schedulerStep, texts...)
	shown.logDelay(run.giveUp(), texts[0])
}

func (p patient) brokenSandbox() {
	p.mayHeal("karmadaScheduler: {resources: {limits: {memory: 1Mi}}}", "FailedCreatePodSandBox", "the sandbox of pod karmada-scheduler-", "node1", "memory limit")
}

func (p patient) tooMuchCPU() {
	p.mayHeal("karmadaScheduler: {resources: {requests: {cpu: 999}}}", "FailedScheduling", "is unschedulable", "Insufficient cpu")
}

func (p patient) badArguments() {
	for argument, line := range map[string]string{
		"{name: kube-api-qps, value: many}":       `invalid argument "many" for "--kube-api-qps"`,
		"{name: kubeconfig, value: /no/such/one}": "/no/such/one: no such file or directory",
	} {
		shown := p.sightPod(p.namespace, schedulerStep, hasExited)
		out := p.tryInstall(p.command("karmadaScheduler: {extraArgs: [" + argument + "]}")...).wantCode(1)
		wantFailure(out, schedulerStep, line)
		shown.logDelay(out, line)
		p.install(p.command("")...)
	}
}

func (p patient) tooLittleMemory() {
	const component = "karmada-aggregated-apiserver"
	shown := p.sightPod(p.namespace, component, hasExited)
	out := p.tryInstall(p.command("karmadaAggregatedAPIServer: {resources: {limits: {memory: 16Mi}}}")...).wantCode(1)
	wantFailure(out, component, "OOMKilled", "limit of 16Mi", "resources.limits.memory")
	shown.logDelay(out, "OOMKilled")
}

func (p patient) exhaustedQuota() {
	p.limit(p.namespace, "pods=1")
	shown := p.sightEvent(p.namespace, "FailedCreate")
	run := p.startInstall(p.command("karmadaScheduler: {replicas: 2}")...)
	run.waitCause(schedulerStep, "its pods are refused", "exceeded quota: limit", "ResourceQuota")
	shown.logDelay(run.giveUp(), "exceeded quota")
	p.kubectl(host, "-n", p.namespace, "delete", "quota", "limit")
	p.install(p.command("karmadaScheduler: {replicas: 2}")...)
}

const denyingPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: NAMESPACE}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: "request.namespace != 'NAMESPACE'", message: no new pods on Fridays}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: NAMESPACE}
spec: {policyName: NAMESPACE, validationActions: [Deny]}
`

func (p patient) denyingPolicy() {
	awaitAdmission := func(admitted bool) {
		p.eventually("the policy's change is in force", func() error {
			if out := p.tryKubectl(host, "-n", p.namespace, "run", "trial", "--image=none", "--dry-run=server"); (out.code == 0) != admitted {
				return errors.New(out.String())
			}
			return nil
		})
	}
	p.apply(host, strings.ReplaceAll(denyingPolicy, "NAMESPACE", p.namespace))
	awaitAdmission(false)
	wantFinding(p.tryCheck("-n", p.namespace).wantCode(3), event.LevelError, "admission", "no new pods on Fridays")

	args, shown := p.command("karmadaScheduler: {extraArgs: [{name: v, value: '1'}]}"), p.sightEvent(p.namespace, "FailedCreate")
	out := p.tryInstall(args...).wantCode(1)
	wantFailure(out, schedulerStep, "its pods are refused", "no new pods on Fridays")
	shown.logDelay(out, "Fridays")

	p.kubectl(host, "delete", "validatingadmissionpolicybinding", p.namespace)
	awaitAdmission(true)
	p.install(args...)
}

// The backend first runs but distrusts the API server, and then loses its pod.
func (p patient) brokenBackend() {
	const backend = "karmada-aggregated-apiserver"
	run := p.startInstall(p.command("karmadaAggregatedAPIServer: {extraArgs: [{name: requestheader-allowed-names, value: nobody}]}")...)
	step := waitEvent(run, func(step event.Step) bool {
		return holdsAll(step.Detail, []string{backend, "is not in the allowed list"})
	})
	p.t.Logf("%s: %s\n%s", step.ID, step.Detail, step.Hint)

	shown := p.sightPod(p.namespace, backend, func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil && status.State.Waiting.Reason == "ErrImagePull"
	})
	p.kubectl(host, "-n", p.namespace, "set", "image", "deployment/"+backend, backend+"=docker.io/karmada/gone:v0")
	out := run.wait().wantCode(1)
	wantFailure(out, step.ID, "because of "+backend, "cannot pull docker.io/karmada/gone:v0")
	shown.logDelay(out, "cannot pull")
}

// No scheduler takes the second pod, so no kubelet undoes the status that it is given.
const bystanders = `
apiVersion: v1
kind: Pod
metadata: {name: stranger, namespace: NAMESPACE, labels: {app: karmada-scheduler}}
spec:
  containers: [{name: crashing, image: "docker.io/library/alpine:3.24.4", command: [sh, -c, "echo unknown flag: --x; exit 1"]}]
---
apiVersion: v1
kind: Pod
metadata: {name: evicted, namespace: NAMESPACE}
spec: {schedulerName: none, containers: [{name: karmada-scheduler, image: none}]}
`

const evictedStatus = `{"status": {"phase": "Failed", "reason": "Evicted", "containerStatuses": [{"name": "karmada-scheduler",
  "image": "none", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}]}}`

// Neither a stranger's crashing pod nor an evicted one of the scheduler's own has a say while it scales up.
func (p patient) bystanders() {
	p.apply(host, strings.ReplaceAll(bystanders, "NAMESPACE", p.namespace))
	p.kubectl(host, "-n", p.namespace, "wait", "pod/stranger", "--for=jsonpath={.status.containerStatuses[0].lastState.terminated}", "--timeout="+patience.String())
	p.kubectl(host, "-n", p.namespace, "patch", "pod", "evicted", "--subresource=status", "-p", evictedStatus)
	pods := p.pods(host, p.namespace)
	sibling := pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return strings.HasPrefix(pod.Name, schedulerStep) && kube.PodReady(&pod) })]
	adoption, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Labels: sibling.Labels, OwnerReferences: sibling.OwnerReferences}})
	must(p.t, err)
	p.kubectl(host, "-n", p.namespace, "patch", "pod", "evicted", "--type=merge", "-p", string(adoption))

	p.install(p.command("karmadaScheduler: {replicas: 2}")...)
	must(p.t, p.kubectlSays("Evicted ReplicaSet", "-n", p.namespace, "get", "pod", "evicted", "-o=jsonpath={.status.reason} {.metadata.ownerReferences[0].kind}"))
}

func TestDiagnosisOfFirstInstall(t *testing.T) {
	shared := newLab(t, lab.Options{})
	for _, c := range []struct {
		name string
		run  func(e *env, namespace string)
	}{
		{"slow kubelet pull", pausesWhileKubeletPulls},
		{"claim", namesUnboundClaim},
		{"DNS", namesDeadDNS},
		{"APIService", namesRefusingBackend},
		{"failing Job", judgesJobsByTheirEnd},
		{"host away", survivesHostOutage}, // last, since the node may count as lost for a while afterwards
	} {
		t.Run(c.name, func(t *testing.T) { e := shared.in(t); c.run(e, e.scratchNamespace()) })
	}
}

// The link stays slow until the step has been paused for longer than its whole timeout.
func pausesWhileKubeletPulls(e *env, namespace string) {
	const timeout = 60 * time.Second
	image := e.paddedWebhook(namespace, 16<<20)
	lift := e.throttle("1mbit")
	// On emptyDir, no Job pulls the image before the webhook does.
	run := e.startInstall("-n", namespace, "--pull-via=none", "--etcd-storage-mode=emptyDir", "--karmada-webhook-image", image, fmt.Sprint("--wait-component-ready-timeout=", timeout))
	paused := run.waitStep("karmada-webhook", event.StepPaused)
	if !strings.Contains(paused.Detail, "node node1 is pulling "+image) {
		e.t.Errorf("paused for %q", paused.Detail)
	}
	time.Sleep(timeout)
	if done := eventsOf[event.Step](run.soFar()); slices.ContainsFunc(done, func(step event.Step) bool { return step.ID == paused.ID && step.State == event.StepDone }) {
		e.t.Fatal("the throttle did not hold the pull back")
	}
	lift()
	run.wait().wantCode(0)
}

// paddedWebhook publishes the webhook's image under a new tag, with a layer that no node has.
func (e *env) paddedWebhook(tag string, size int64) string {
	const repository = "/karmada/karmada-webhook:"
	registry := httptest.NewServer(e.RegistryHandler())
	defer registry.Close()
	source, err := name.ParseReference(registry.Listener.Addr().String() + repository + lab.KarmadaVersion)
	must(e.t, err)
	image, err := remote.Image(source)
	must(e.t, err)
	padding, err := random.Layer(size, types.OCILayer)
	must(e.t, err)
	image, err = mutate.AppendLayers(image, padding)
	must(e.t, err)
	e.push("docker.io"+repository+tag, image)
	return "docker.io" + repository + tag
}

func namesUnboundClaim(e *env, namespace string) {
	e.apply(host, fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: example.com/absent}", namespace))
	args := []string{"-n", namespace, "--etcd-storage-mode=PVC", "--storage-classes-name", namespace}
	shown := e.sightEvent(namespace, "ExternalProvisioning")
	out := e.tryInstall(append(args, "--wait-component-ready-timeout=30")...).wantCode(1)
	wantFailure(out, "etcd-data", "claim etcd-data-etcd-0 is not bound", "ExternalProvisioning", "example.com/absent", "within 30s", "provisioner")
	shown.logDelay(out, "ExternalProvisioning")

	e.addHostPathVolume(namespace, "first")
	e.install(append(args, "--wait-component-ready-timeout=0")...)
}

// addHostPathVolume makes a volume of a class, and returns its directory on node1.
func (e *env) addHostPathVolume(class, name string) string {
	e.t.Helper()
	directory := "/var/lib/" + class + "-" + name
	e.apply(host, fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s-%s}, spec: {storageClassName: %[1]s,
  capacity: {storage: 5Gi}, accessModes: [ReadWriteOnce], hostPath: {path: %[3]s, type: DirectoryOrCreate}}}`, class, name, directory))
	return directory
}

func namesDeadDNS(e *env, namespace string) {
	restore := e.dropDNS()
	shown := e.sightPod(namespace, "karmada-apiserver", func(status corev1.ContainerStatus) bool { return status.State.Running != nil })
	run := e.startInstall("-n", namespace, "--wait-component-ready-timeout=0")
	run.waitCause("karmada-apiserver", "cluster DNS does not answer", "nameserver", "kube-dns")
	shown.logDelay(run.giveUp(), "cluster DNS")
	restore()
	e.install("-n", namespace)
	must(e.t, e.kubectlSays("", "-n", namespace, "get", "jobs", "-o=name"))
}

func namesRefusingBackend(e *env, namespace string) {
	const backend = "karmada-aggregated-apiserver"
	run := e.startInstall("-n", namespace, "--wait-component-ready-timeout=0", "--"+backend+"-extra-args=--requestheader-allowed-names=nobody")
	run.waitCause("cluster-api", "APIService v1alpha1.cluster.karmada.io is unavailable, because of "+backend, "is not in the allowed list")
	run.giveUp()
	e.install("-n", namespace, "--"+backend+"-extra-args=")
}

func survivesHostOutage(e *env, namespace string) {
	run := e.startInstall("-n", namespace, "--wait-component-ready-timeout=0")
	run.waitStep("crds", event.StepRunning)
	start := e.stop(lab.APIServerService(host))
	notice := waitEvent(run, func(notice event.Notice) bool { return strings.Contains(notice.Text, "does not answer") })
	e.t.Log(notice.Text)
	time.Sleep(30 * time.Second)
	start()
	run.wait().wantCode(0)
}

// The Job that prepares etcd's directory first fails for good, and then fails once before it completes.
func judgesJobsByTheirEnd(e *env, namespace string) {
	directory := e.NodePath("node1", "/var/lib/karmada-etcd-"+namespace)
	// The Job cannot write its mark while a directory has that name.
	must(e.t, os.MkdirAll(directory+"/owner", 0o755))
	wantFailure(e.tryInstall("-n", namespace).wantCode(1), "etcd-data", "etcd-prepare-0 failed", "BackoffLimitExceeded", "Is a directory")

	e.kubectl(host, "-n", namespace, "delete", "pods", "-l", "job-name", "--wait=false")
	failed := sight(e, kube.Watch[*corev1.Pod](e.t.Context(), e.client(host).CoreV1().Pods(namespace), kube.Selector{Labels: "job-name"}), failedSince(time.Now()))
	run := e.startInstall("-n", namespace)
	select {
	case <-failed:
	case <-run.ended:
	}
	must(e.t, os.Remove(directory+"/owner"))
	run.wait().wantCode(0)
}

func failedSince(moment time.Time) func(*corev1.Pod) bool {
	return func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed && !pod.CreationTimestamp.Time.Before(moment.Truncate(time.Second))
	}
}
