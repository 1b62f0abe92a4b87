//go:build e2e && linux

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// history is the life of one application: up to three Deployments, two ConfigMaps and a claim, under two of the user's policies.
type history struct {
	*env
	namespace string
	random    *rand.Rand
	// backupAt is the number of its actions that come before the backup.
	backupAt, actions int
	clients           map[string]dynamic.Interface
	log               []string
	done              sets.Set[string]
}

func newHistory(e *env, namespace string, random *rand.Rand) *history {
	h := &history{env: e, namespace: namespace, random: random, backupAt: random.IntN(actionsPerHistory + 1), done: sets.New[string]()}
	h.clients = map[string]dynamic.Interface{}
	for _, cluster := range []string{karmada, member1, member2} {
		config := e.restConfig(cluster)
		config.QPS = -1
		h.clients[cluster] = dynamic.NewForConfigOrDie(config)
	}
	return h
}

func (h *history) oneOf(choices ...string) string { return choices[h.random.IntN(len(choices))] }

func (h *history) members() string {
	return h.oneOf(member1, member2, member1+","+member2, member1+","+member2)
}

func (h *history) placement() string {
	division := h.oneOf("null", "null", "{replicaSchedulingType: Divided, replicaDivisionPreference: Weighted}")
	return fmt.Sprintf("placement: {clusterAffinity: {clusterNames: [%s]}, replicaScheduling: %s}", h.members(), division)
}

func (h *history) policySpec() string {
	return fmt.Sprintf("%s, preserveResourcesOnDeletion: %s, conflictResolution: %s", h.placement(), h.oneOf("true", "false"), h.oneOf("Abort", "Overwrite"))
}

func (h *history) deployment() string { return h.oneOf("a", "a", "b", "c") }

// object is the kind and the name of one that the application may have.
func (h *history) object() (kube.Kind, string) {
	switch h.random.IntN(4) {
	case 0:
		return kube.ConfigMaps, h.oneOf("conf", "extra")
	case 1:
		return kube.Claims, "data"
	}
	return kube.Deployments, h.deployment()
}

var (
	policyKind   = kube.Kind{GroupVersionResource: schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource("propagationpolicies")}
	overrideKind = kube.Kind{GroupVersionResource: schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource("overridepolicies")}
)

func (h *history) resource(cluster string, kind kube.Kind) dynamic.ResourceInterface {
	return h.clients[cluster].Resource(kind.GroupVersionResource).Namespace(h.namespace)
}

// worked reports whether a request had an effect. An earlier action may have removed its object, or made it.
func (h *history) worked(err error) bool {
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
		h.t.Errorf("%s: %v", h.namespace, err)
	}
	return err == nil
}

func (h *history) create(cluster, manifests string) (worked bool) {
	for text := range strings.SplitSeq(strings.TrimSuffix(manifests, "---\n"), "---\n") {
		object := &unstructured.Unstructured{}
		h.worked(yaml.Unmarshal([]byte(text), object))
		resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
		_, err := h.clients[cluster].Resource(resource).Namespace(object.GetNamespace()).Create(h.t.Context(), object, metav1.CreateOptions{})
		worked = h.worked(err)
		h.log = append(h.log, fmt.Sprintf("[%s %s %s %v]", cluster, object.GetKind(), object.GetName(), err == nil))
	}
	return worked
}

func (h *history) patch(cluster string, kind kube.Kind, name, patch string) bool {
	asJSON, err := yaml.YAMLToJSON([]byte(patch))
	if err == nil {
		_, err = h.resource(cluster, kind).Patch(h.t.Context(), name, types.MergePatchType, asJSON, metav1.PatchOptions{})
	}
	h.log = append(h.log, fmt.Sprintf("[%s %s/%s %s %v]", cluster, kind.Resource, name, patch, err == nil))
	return h.worked(err)
}

func (h *history) delete(kind kube.Kind, name string) bool {
	h.log = append(h.log, kind.Resource+"/"+name)
	return h.worked(h.resource(karmada, kind).Delete(h.t.Context(), name, metav1.DeleteOptions{}))
}

// installer may be refused, or be left half done: an earlier action may have suspended what it waits for.
func (h *history) installer(args ...string) bool {
	out := h.try(append(args, "-n", h.namespace, "--timeout=20s")...)
	h.log = append(h.log, fmt.Sprint(args, out.code))
	return out.code == 0
}

// move is interrupted when it waits for the new copies, since no pod runs here.
func (h *history) move(args ...string) *outcome {
	run := h.start(append(args, "--yes", "--timeout=30s")...)
	if _, waits := waitEventOrEnd(run, func(step event.Step) bool { return step.ID == "start" && step.State == event.StepRunning }); waits {
		_ = run.cmd.Process.Signal(os.Interrupt) // it may have had nothing to wait for, and have ended
	}
	out := run.wait()
	h.log = append(h.log, fmt.Sprint(args, out.code))
	return out
}

// hasBegun reports whether a move has got as far as changing anything.
func hasBegun(move *outcome) bool { return len(eventsOf[event.Step](move)) > 0 }

// wantMoved accepts every conflict, so that the command gets as far as changing the member's taint.
func (h *history) wantMoved(args ...string) {
	if out := h.move(append(args, "--overwrite")...); !hasBegun(out) {
		h.t.Fatalf("refused: %s", out)
	}
}

func (h *history) begin() {
	all := h.policySpec() + ", propagateDeps: " + h.oneOf("true", "true", "false")
	own := h.policySpec()
	ownSelectors := h.oneOf("{apiVersion: v1, kind: ConfigMap, name: extra}", "{apiVersion: v1, kind: ConfigMap, name: extra}, {apiVersion: v1, kind: PersistentVolumeClaim}")
	h.create(karmada, namespaceYAML(h.namespace)+policyYAML(h.namespace, "all", everyDeployment, all)+policyYAML(h.namespace, "own", ownSelectors, own)+
		claimYAML(h.namespace, "data", "")+configMapYAML(h.namespace, "conf", "one")+configMapYAML(h.namespace, "extra", "one")+
		pausedDeploymentYAML(h.namespace, "a", dataVolumes)+pausedDeploymentYAML(h.namespace, "b", ""))
	h.log = []string{"all: " + all, "own: " + ownSelectors + " " + own}
}

func (h *history) endSuspensions() {
	for _, policy := range []string{"all", "own"} {
		h.patch(karmada, policyKind, policy, "{spec: {suspension: null}}")
	}
}

func (h *history) actIf(now bool) {
	if !now {
		return
	}
	action := historyActions[h.random.IntN(len(historyActions))]
	if h.actions == h.backupAt {
		h.log = append(h.log, "BACKUP")
	}
	h.actions++
	h.log = append(h.log, action.name)
	if action.do(h) {
		h.done.Insert(action.name)
	}
}

// historyActions each report whether they had an effect.
var historyActions = []struct {
	name string
	do   func(*history) bool
}{
	{"create", func(h *history) bool {
		return h.create(karmada, h.oneOf(pausedDeploymentYAML(h.namespace, h.deployment(), h.oneOf("", dataVolumes)), pausedDeploymentYAML(h.namespace, "c", dataVolumes),
			configMapYAML(h.namespace, h.oneOf("conf", "extra"), "new")))
	}},
	{"edit", (*history).edit},
	{"scale", func(h *history) bool {
		return h.patch(karmada, kube.Deployments, h.deployment(), fmt.Sprintf("{spec: {replicas: %d}}", 1+h.random.IntN(5)))
	}},
	{"delete", func(h *history) bool { return h.delete(h.object()) }},
	{"change a placement", func(h *history) bool {
		return h.patch(karmada, policyKind, h.oneOf("all", "all", "own"), "{spec: {"+h.placement()+"}}")
	}},
	{"change an override", func(h *history) bool {
		deleted := h.delete(overrideKind, "slow")
		if deleted && h.random.IntN(2) == 0 {
			return true
		}
		return h.create(karmada, overrideYAML(h.namespace, h.oneOf("", "a"), h.oneOf(member1, member2), 1+h.random.IntN(9)))
	}},
	{"change a suspension", func(h *history) bool {
		suspension := h.oneOf("null", "{dispatching: true, dispatchingOnClusters: null}", "{dispatching: null, dispatchingOnClusters: {clusterNames: [member1]}}")
		return h.patch(karmada, policyKind, h.oneOf("all", "all", "own"), "{spec: {suspension: "+suspension+"}}")
	}},
	{"change what a policy preserves", func(h *history) bool {
		return h.patch(karmada, policyKind, h.oneOf("all", "own"), "{spec: {preserveResourcesOnDeletion: "+h.oneOf("true", "false")+"}}")
	}},
	{"move the dependencies", func(h *history) bool {
		from, to, _ := strings.Cut(h.oneOf("a b", "a b", "b a", "a c"), " ")
		volumes := func(name, list string) bool {
			return h.patch(karmada, kube.Deployments, name, "{spec: {template: {spec: {volumes: ["+list+"]}}}}")
		}
		return volumes(to, dataVolumes) && volumes(from, "")
	}},
	{"add an owner", func(h *history) bool {
		name, owned := h.deployment(), h.oneOf("data", "conf", "extra")
		owner, err := h.resource(karmada, kube.Deployments).Get(h.t.Context(), name, metav1.GetOptions{})
		kind := map[bool]kube.Kind{true: kube.Claims, false: kube.ConfigMaps}[owned == "data"]
		return h.worked(err) &&
			h.patch(karmada, kind, owned, fmt.Sprintf("{metadata: {ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: %s, uid: %s}]}}", name, owner.GetUID()))
	}},
	{"promote", func(h *history) bool {
		from, name, preserve := h.members(), h.oneOf("local", "local", "c"), h.oneOf("true", "false")
		for member := range strings.SplitSeq(from, ",") {
			h.create(member, strings.Replace(pausedDeploymentYAML(h.namespace, name, ""), "image: none", "image: "+h.oneOf("one", "two"), 1))
		}
		return h.installer("promote", "deployment", name, "-C", from, "--preserve-resources-on-deletion="+preserve)
	}},
	{"place", func(h *history) bool {
		h.create(member1, pausedDeploymentYAML(h.namespace, "local", ""))
		return h.installer("promote", "deployment", "local", "-C", member1) &&
			hasBegun(h.move(append([]string{"place", "deployment/local", "-n", h.namespace, "-C", h.members()}, strings.Fields(h.oneOf("", "--split"))...)...))
	}},
	{"demote", func(h *history) bool {
		object := h.oneOf("deployment/a", "deployment/b", "deployment/local", "configmap/extra")
		demoted := h.installer("demote", object, "--yes")
		if demoted && object == "configmap/extra" {
			h.patch(h.oneOf(member1, member2), kube.ConfigMaps, "extra", "{data: {key: local}}")
		}
		return demoted
	}},
}

func (h *history) edit() bool {
	kind, name := h.object()
	value := fmt.Sprint("v", h.random.IntN(1000))
	switch kind {
	case kube.ConfigMaps:
		return h.patch(karmada, kind, name, "{data: {"+h.oneOf("key", "more")+": "+value+"}}")
	case kube.Deployments:
		return h.patch(karmada, kind, name, "{spec: {template: {spec: {containers: [{name: main, image: "+value+"}]}}}}")
	}
	return h.patch(karmada, kind, name, "{metadata: {labels: {edited: "+value+"}}}")
}
