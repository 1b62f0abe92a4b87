package migrate

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/mergepatch"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// restoreHold is on a template that cannot be deleted, and that the members must no longer get.
const restoreHold = "karmada-install-restore"

// CannotKeep warns of the objects that one of Karmada's controllers makes from others, so that they have no template to change.
func (c *Comparison) CannotKeep() (findings []fault.Finding) {
	for _, o := range c.differences {
		if o.hasNoTemplate() {
			findings = append(findings, fault.Warning.Findingf("%s is %s on %s even so: Karmada makes it from another object, such as a FederatedResourceQuota.", o.Ref, o.effect, o.member).
				WithHint("To keep it, first edit that object in the control plane."))
		}
	}
	return findings
}

func (o *memberObject) hasNoTemplate() bool { return o.unbound && o.GroupKind != namespaceKind }

// KeepMembers changes the control plane so that its controllers find nothing to do. It writes to no member, and no controller may run.
// A template that can take the members' changes keeps its policy. Any other is removed; what still runs of it is then left unmanaged.
func (c *Comparison) KeepMembers(ctx context.Context, progress *engine.Progress) error {
	differing := map[Ref][]*memberObject{}
	for _, o := range c.differences {
		if !o.hasNoTemplate() {
			differing[o.Ref] = append(differing[o.Ref], o)
		}
	}
	return parallelWithCount(ctx, progress, slices.SortedFunc(maps.Keys(differing), Ref.compare), func(ctx context.Context, ref Ref) error {
		var sent []*memberObject
		for _, record := range c.clusters {
			if o := c.sent[record.Name][ref]; o != nil && !o.withdrawn {
				sent = append(sent, o)
			}
		}
		onlyUnmanaged := !slices.ContainsFunc(differing[ref], func(o *memberObject) bool { return o.effect != leftUnmanaged })
		if len(sent) == 0 || onlyUnmanaged && isPrerequisite(ref.GroupKind) {
			return nil
		}
		template, err := c.karmada.get(ctx, sent[0])
		if err != nil || template == nil {
			return err
		}
		if !slices.ContainsFunc(differing[ref], func(o *memberObject) bool { return o.effect != rolledBack }) {
			if merged, err := c.merge(ctx, template, sent); merged || err != nil {
				return err
			}
		}
		return c.forget(ctx, template, sent, progress.Emit)
	})
}

// merge puts the members' changes into a template. It does nothing if they differ from each other, or touch what an override sets.
func (c *Comparison) merge(ctx context.Context, template *unstructured.Unstructured, sent []*memberObject) (merged bool, err error) {
	var change map[string]any
	replicas, scaled := map[string]int32{}, false
	for _, o := range sent {
		if c.members[o.member] == nil || o.paused {
			continue
		}
		own, err := c.changeOn(ctx, template, o)
		if err != nil || own == nil || change != nil && !reflect.DeepEqual(change, own.patch) {
			return false, err
		}
		change, replicas[o.member], scaled = own.patch, own.replicas, scaled || own.scaled
	}
	if scaled {
		total, err := c.rescale(ctx, refOf(template), replicas)
		if err != nil || total == 0 {
			return false, err
		}
		_ = unstructured.SetNestedField(change, int64(total), "spec", "replicas") // the patch has no other type there
	}
	client, _ := c.karmada.clientFor(sent[0])
	if _, err := client.Patch(ctx, template.GetName(), types.MergePatchType, asJSON(change), patchOptions); apierrors.IsInvalid(err) {
		return false, nil // as for a field that cannot be edited
	} else if err != nil {
		return false, fmt.Errorf("cannot update %s in the control plane: %w", refOf(template), err)
	}
	// Nothing else would keep such a Work suspended until its controller has written it again.
	return true, c.removeWorks(ctx, slices.DeleteFunc(slices.Clone(sent), func(o *memberObject) bool { return !o.unbound || o.effect == unchanged }))
}

// memberChange is what has happened to an object on one member since the backup.
type memberChange struct {
	// patch is a merge patch. It leaves out the replicas, which a binding divides among the members.
	patch    map[string]any
	replicas int32
	scaled   bool
}

// changeOn returns nil if the template cannot take the change.
func (c *Comparison) changeOn(ctx context.Context, template *unstructured.Unstructured, o *memberObject) (*memberChange, error) {
	manifest, live, err := c.readBoth(ctx, c.members[o.member], o)
	if err != nil || manifest == nil || live == nil {
		return nil, err
	}
	applied, err := c.hooks.asApplied(manifest, live)
	if err != nil {
		return nil, err
	}
	return changeBetween(template, manifest, applied, live), nil
}

// changeBetween takes the template, what a Work made of it, what that would make of the member's object, and that object.
func changeBetween(template, manifest, applied, live *unstructured.Unstructured) *memberChange {
	replicasOf := func(object *unstructured.Unstructured) int32 {
		count, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
		return int32(count)
	}
	change := &memberChange{patch: mergePatch(applied, live), replicas: replicasOf(live), scaled: replicasOf(applied) != replicasOf(live)}
	// An earlier run, or the user, may have made the change already.
	patched, _ := jsonpatch.MergePatch(content(template), asJSON(change.patch))
	if overlaps, _ := mergepatch.HasConflicts(mergePatch(template, manifest), change.patch); overlaps && !jsonpatch.Equal(patched, content(template)) {
		return nil
	}
	metadata := map[string]any{}
	for _, field := range metadataFields {
		if changes := field.changes(manifest, live); len(changes) > 0 {
			metadata[field.name] = changes
		}
	}
	change.patch["metadata"] = metadata
	return change
}

// content is an object without its metadata and its replicas.
func content(object *unstructured.Unstructured) []byte {
	fields := portable(object).Object
	delete(fields, "metadata")
	unstructured.RemoveNestedField(fields, "spec", "replicas")
	return asJSON(fields)
}

func mergePatch(from, to *unstructured.Unstructured) map[string]any {
	patch := map[string]any{}
	text, _ := jsonpatch.CreateMergePatch(content(from), content(to)) // both are JSON objects
	_ = utiljson.Unmarshal(text, &patch)
	return patch
}

// rescale gives a binding the replicas that its members run, or the scheduler's first answer would be the old count.
// It returns the template's count, or zero if no one count gives that placement. With none, the scheduler would take the object off its members.
func (c *Comparison) rescale(ctx context.Context, ref Ref, replicas map[string]int32) (total int32, err error) {
	summary := c.bindings[ref]
	if summary == nil {
		return 0, nil
	}
	client := resourceBindings.in(c.karmada.Dynamic, ref.Namespace)
	object, err := client.Get(ctx, summary.name.Name, metav1.GetOptions{})
	if err != nil {
		return 0, err
	}
	binding, err := decode[workv1alpha2.ResourceBinding](object)
	if err != nil || binding.Spec.Placement == nil || binding.Spec.Replicas == 0 {
		return 0, err
	}
	clusters := binding.Spec.Clusters
	for i, target := range clusters {
		if count, known := replicas[target.Name]; known {
			clusters[i].Replicas = count
		}
		switch {
		case binding.Spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided:
			total += clusters[i].Replicas
		case clusters[i].Replicas != clusters[0].Replicas:
			return 0, nil
		default:
			total = clusters[i].Replicas
		}
	}
	if total == 0 {
		return 0, nil
	}
	_, err = client.Patch(ctx, binding.Name, types.MergePatchType, kube.Patch(kube.Metadata{}, struct {
		Replicas int32                        `json:"replicas"`
		Clusters []workv1alpha2.TargetCluster `json:"clusters"`
	}{total, clusters}), patchOptions)
	return total, err
}

// forget deletes a template; RemoveWithdrawn then takes its binding and its Works.
// One that holds other objects, or that the user protects, is hidden from every policy instead.
func (c *Comparison) forget(ctx context.Context, template *unstructured.Unstructured, sent []*memberObject, emit event.Sink) error {
	ref := refOf(template)
	client, _ := c.karmada.clientFor(sent[0])
	if !isPrerequisite(ref.GroupKind) && template.GetLabels()[workv1alpha2.DeletionProtectionLabelKey] == "" {
		return deleteNow(ctx, client, ref.Name)
	}
	labels := map[string]*string{holdLabel: new(restoreHold)}
	if ref.GroupKind == namespaceKind {
		labels[skipAutoPropagation] = new("true")
	}
	if _, err := client.Patch(ctx, ref.Name, types.MergePatchType, kube.Metadata{Labels: labels}.Patch(), patchOptions); err != nil {
		return fmt.Errorf("cannot hide %s from the policies: %w", ref, err)
	}
	emit(fault.Warning.Findingf("%s stays in the control plane, and is sent to no member.", ref).
		WithHint("Delete it there, or remove these labels to send it again: " + strings.Join(slices.Sorted(maps.Keys(labels)), ", ")).Notice())
	if binding := c.bindings[ref]; binding != nil {
		if err := deleteNow(ctx, resourceBindings.in(c.karmada.Dynamic, ref.Namespace), binding.name.Name); err != nil {
			return err
		}
	}
	return c.removeWorks(ctx, sent)
}
