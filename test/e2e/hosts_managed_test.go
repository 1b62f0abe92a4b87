//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestAPIManagedHosts(t *testing.T) {
	newAPILab(t, lab.Options{ReservesCriticalPriority: true}).runCases(
		labCase{"a host that reserves the critical priority classes", plansForReservedPriority},
		labCase{"the wizard and install choose the same storage", wizardKeepsTheDefaultStorage},
		labCase{"a cloud with a default StorageClass", plansForCloud},
		labCase{"OpenShift", plansForOpenShift},
	)
}

func (e *env) plannedObjects(args ...string) string {
	e.t.Helper()
	return e.run(append([]string{"install", "--dry-run"}, e.flags(args...)...)...).stdout
}

func (e *env) wantPlanned(text string, want bool, args ...string) {
	e.t.Helper()
	if got := strings.Contains(e.plannedObjects(args...), text); got != want {
		e.t.Errorf("with %q, the plan holds %q: %t", args, text, got)
	}
}

func plansForReservedPriority(e *env) {
	e.tryCheck().wantCode(0)
	e.wantPlanned("priorityClassName", false)
	wantFinding(e.tryCheck("--priority-class=system-cluster-critical").wantCode(3), event.LevelError, "admission", "insufficient quota", "--priority-class")

	e.kubectl(host, "create", "priorityclass", "high", "--value=1000")
	planned := e.plannedObjects("--priority-class=high", "--etcd-priority-class=")
	if pods := strings.Count(planned, "priorityClassName: high"); pods != 6 {
		e.t.Errorf("%d pods have the class, want all but etcd", pods)
	}
}

const defaultStorageClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: disks.example.com,
  metadata: {name: standard, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}}`

func plansForCloud(e *env) {
	const claim = "volumeClaimTemplates"
	e.apply(host, defaultStorageClass)
	e.wantPlanned(claim, false)

	e.addNodeObject(host, "cloud-1", "gce://project/zone/cloud-1")
	file := func(spec string) string {
		return e.writeFile("cloud.yaml", "{apiVersion: config.karmada.io/v1alpha1, kind: KarmadaInitConfig, spec: {"+spec+"}}")
	}
	e.wantPlanned(claim, true)
	e.wantPlanned(claim, true, "--config", file("addons: [search]"))
	e.wantPlanned(claim, false, "--config", file("etcd: {local: {storageMode: hostPath}}"))
	e.wantPlanned(claim, false, "--etcd-storage-mode=hostPath")
	e.wantPlanned(claim, false, "--etcd-data=/data/etcd")
	e.wantPlanned(claim, false, "--etcd-orphaned-data=reuse")
	e.wantPlanned(claim, false, "-n", e.storeState(`"status": "verified", "holdsData": true`, ""))
	onClaim := e.storeState(`"status": "verified", "holdsData": true`, `"etcd": {"local": {"storageMode": "PVC"}},`)
	e.wantPlanned(claim, true, "-n", onClaim, "--config", file("addons: [search]"))
}

func plansForOpenShift(e *env) {
	namespace := e.scratchNamespace()
	e.apply(host, defaultStorageClass)
	e.actLikeOpenShift(host, namespace)
	e.tryCheck("-n", namespace).wantCode(0)
	e.wantPlanned("runAsUser", false, "-n", namespace)
	wantFinding(e.tryCheck("-n", namespace, "--etcd-storage-mode=hostPath").wantCode(3), event.LevelError, "storage", "OpenShift", "--etcd-storage-mode PVC")
}

func TestHostAndMemberLikeOpenShiftOnGKE(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1, ReservesCriticalPriority: true})
	e.actLikeOpenShift(host, installNamespace)
	e.actLikeOpenShift(member1, installNamespace)
	e.install("--etcd-storage-mode=emptyDir")
	e.run(e.joinArgs(member1, "--mode", "pull", "--estimator")...)
	e.wantHealthy()
}

// The webhook stands in for a mesh that ignores a pod's wish to have no sidecar.
func TestHostWithSidecarsAndCutReplies(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.mutatePods(host, installNamespace, e.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if bytes.Contains(review.Request.Object.Raw, []byte("job-name")) {
			review.Response.PatchType, review.Response.Patch = new(admissionv1.PatchTypeJSONPatch), []byte(
				`[{"op": "add", "path": "/spec/containers/0", "value": {"name": "proxy", "image": "`+lab.AlpineImage+`", "command": ["sh", "-c", "trap exit TERM; sleep 86400 & wait"]}}]`)
		}
		_ = json.NewEncoder(w).Encode(review)
	})))
	e.install("--kubeconfig", e.behindProxy(host, cutFirstReplies(http.MethodGet, http.MethodPatch, http.MethodDelete)))
	e.run("uninstall", "--yes", "--purge-data")
	e.wantNoEtcdData()
}

// The demo's capture saves the settings that the wizard starts from.
func wizardKeepsTheDefaultStorage(e *env) {
	e.apply(host, defaultStorageClass)
	directory := e.t.TempDir()
	e.run("demo", "--capture-host", directory, "--progress=plain")
	saved, err := os.ReadFile(filepath.Join(directory, "demo.yaml"))
	must(e.t, err)
	e.wantPlanned("volumeClaimTemplates", strings.Contains(string(saved), "storageMode: PVC"))
}
