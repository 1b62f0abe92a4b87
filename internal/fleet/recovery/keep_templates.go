package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const replicasPath = "/spec/replicas"

// pairs reads an object's Works and its copies, on the members that can be read and have it.
func (k *keeper) pairs(ctx context.Context, ref objects.Ref) (map[string]pair, error) {
	pairs := map[string]pair{}
	for _, w := range k.worksFor(ref) {
		if on := k.members[w.member]; on != nil {
			p, err := k.readPair(ctx, on, w)
			if err != nil {
				return nil, err
			}
			if p.live != nil {
				pairs[w.member] = p
			}
		}
	}
	return pairs, nil
}

// commonChanges are those that every member has, and that touch nothing which an override or the scheduler sets.
func commonChanges(template *unstructured.Unstructured, pairs []pair) (common []objects.Change) {
	for i, p := range pairs {
		own, overridden := p.changes(), changesBetween(objects.Portable(template), objects.Portable(p.manifest))
		if i == 0 {
			common = own
		}
		common = slices.DeleteFunc(common, func(change objects.Change) bool {
			isOwn := slices.ContainsFunc(own, change.HasSameResult)
			return !isOwn || slices.ContainsFunc(overridden, change.Overlaps)
		})
	}
	return common
}

func (k *keeper) merge(ctx context.Context, s situation) error {
	pairs, err := k.pairs(ctx, s.Ref)
	if err != nil || len(pairs) == 0 {
		return err
	}
	total, err := k.redistribute(ctx, s.Ref, pairs)
	if err != nil {
		return err
	}
	err = kube.RetryOnConflict(ctx, func() error {
		template, err := k.karmada.Find(ctx, s.Ref, s.apiVersion)
		if template == nil {
			return err
		}
		changes := slices.DeleteFunc(commonChanges(template, slices.Collect(maps.Values(pairs))), func(change objects.Change) bool {
			// The scheduler gives no member to a workload with no replicas.
			return change.Path == replicasPath && (total > 0 || replicasOf(pairs[slices.Min(slices.Collect(maps.Keys(pairs)))].live) == 0)
		})
		merged, err := objects.Overridden(template, changes)
		if err != nil {
			return err
		}
		if total > 0 {
			_ = unstructured.SetNestedField(merged.Object, int64(total), "spec", "replicas") // the members' copies have that field
		}
		client, _ := k.karmada.ClientFor(s.Ref, s.apiVersion)
		_, err = client.Update(ctx, merged, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return err
	})
	// A field that cannot be edited is left to an override.
	if err != nil && !apierrors.IsInvalid(err) {
		return fmt.Errorf("cannot update %s in the control plane: %w", s.Ref, err)
	}
	return nil
}

func replicasOf(object *unstructured.Unstructured) int32 {
	count, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return int32(count)
}

// isScaled reports whether the member runs other replicas than its Work would give it.
func (p pair) isScaled() bool { return p.live != nil && replicasOf(p.Applied) != replicasOf(p.live) }

// redistribute gives a binding that divides replicas the counts that its members run, so that the scheduler keeps them.
// It returns their sum, or zero if it has changed nothing.
func (k *keeper) redistribute(ctx context.Context, ref objects.Ref, pairs map[string]pair) (total int32, err error) {
	i := slices.IndexFunc(k.bindings[ref], func(b *binding) bool { return b.divided })
	if i < 0 {
		return 0, nil
	}
	b := k.bindings[ref][i]
	clusters, scaled := slices.Clone(b.clusters), false
	for i, target := range clusters {
		if p := pairs[target.Name]; p.isScaled() {
			clusters[i].Replicas, scaled = replicasOf(p.live), true
		}
		if clusters[i].Replicas == 0 {
			return 0, nil
		}
		total += clusters[i].Replicas
	}
	if !scaled {
		return 0, nil
	}
	return total, k.patchBinding(ctx, b, kube.Patch(kube.Metadata{}, schedule{total, clusters}))
}

// schedule is the part of a binding's spec that the scheduler compares.
type schedule struct {
	Replicas int32                        `json:"replicas,omitempty"`
	Clusters []workv1alpha2.TargetCluster `json:"clusters"`
}

// remove deletes a template. One that holds other objects, or that the user protects, is hidden instead.
func (k *keeper) remove(ctx context.Context, s situation) error {
	template, err := k.karmada.Find(ctx, s.Ref, "")
	if template == nil {
		return err
	}
	if objects.IsPrerequisite(s.GroupKind) || template.GetLabels()[workv1alpha2.DeletionProtectionLabelKey] != "" {
		return k.hideAndWarn(ctx, s.Ref)
	}
	client, _ := k.karmada.ClientFor(s.Ref, "")
	if err := deleteNow(ctx, client, s.Name); err != nil {
		return err
	}
	return errors.Join(k.removeOverrides(ctx, s.Ref), k.unbind(ctx, s.Ref))
}

func (k *keeper) hideAndWarn(ctx context.Context, ref objects.Ref) error {
	labels, err := k.hide(ctx, ref)
	if err == nil {
		k.emit(fault.Warning.Findingf("%s stays in the control plane, and is sent to no member.", ref).
			WithHint("Delete it there, or remove these labels to send it again: " + strings.Join(labels, ", ")).Notice())
	}
	return err
}

// create makes a template from the first member that has the object.
func (k *keeper) create(ctx context.Context, s situation) error {
	i := slices.IndexFunc(s.holders, func(name string) bool { return k.members[name] != nil })
	if i < 0 {
		return nil
	}
	on := k.members[s.holders[i]]
	live, err := on.Find(ctx, s.Ref, s.apiVersion)
	if live == nil {
		return err
	}
	template := objects.Reusable(objects.ManagedPart(live, &unstructured.Unstructured{}), live)
	if s.GroupKind == objects.NamespaceKind && (len(s.holders) < len(k.clusters) || objects.ClaimOf(live) != objects.PolicyID{}) {
		util.MergeLabel(template, objects.SkipAutoPropagation, "true")
	}
	if err := k.removeOverrides(ctx, s.Ref); err != nil {
		return err
	}
	err = k.createPrerequisites(ctx, on, s)
	if err == nil {
		err = k.createFrom(ctx, on, template)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		k.emit.Warnf("The control plane does not accept %s: %v", s.Ref, err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot create %s in the control plane: %w", s.Ref, err)
	}
	// It had a policy that the backup lacks. No other policy may take it, since that one might not preserve it.
	if id := objects.ClaimOf(live); id != (objects.PolicyID{}) {
		policy, err := objects.Find(ctx, objects.PropagationPolicies.In(k.karmada.Dynamic, id.Namespace), id.Name)
		if err != nil {
			return err
		}
		if policy == nil {
			k.place(s)
		}
	}
	return nil
}

// createPrerequisites creates an object's Namespace and CRD if the control plane lacks them. Karmada sends neither to a member.
func (k *keeper) createPrerequisites(ctx context.Context, on *objects.Cluster, s situation) error {
	if s.Namespace != "" {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace, Labels: map[string]string{objects.SkipAutoPropagation: "true"}}}
		if _, err := k.karmada.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	if k.karmada.HasKind(s.GroupKind) {
		return nil
	}
	mapping, err := on.Mapper.RESTMapping(s.GroupKind)
	if err != nil {
		return err
	}
	definition, err := on.Find(ctx, objects.Ref{GroupKind: objects.CRDKind, Name: mapping.Resource.GroupResource().String()}, "")
	if definition == nil {
		return cmp.Or[error](err, apierrors.NewBadRequest("it does not serve that kind"))
	}
	return k.createFrom(ctx, on, objects.Portable(definition))
}

// createFrom takes the kind's resource from a member, and waits for a kind whose CRD has just been created.
func (k *keeper) createFrom(ctx context.Context, on *objects.Cluster, template *unstructured.Unstructured) error {
	mapping, err := on.Mapping(objects.RefOf(template).GroupKind, template.GetAPIVersion())
	if mapping == nil {
		return err
	}
	client := k.karmada.Dynamic.Resource(mapping.Resource).Namespace(template.GetNamespace())
	return retry.Do(ctx, 100*time.Millisecond, time.Second, func(attempt int) (again bool, err error) {
		_, err = client.Create(ctx, template, metav1.CreateOptions{FieldManager: kube.FieldManager})
		if apierrors.IsAlreadyExists(err) {
			return false, nil
		}
		return apierrors.IsNotFound(err) && attempt < 10, err
	})
}
