// Package recovery keeps a restored control plane from harming its members.
//
// Only a Work changes a member. So after a restore Karmada is held: all its controllers run, except those that apply Works,
// and its agents cannot read theirs. Once the controllers have settled, the Works that exist are compared with the members.
// The hold ends only if the user has agreed to every change that those Works would make.
package recovery

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util/names"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// suspendedAnnotation is on each Work that the restore has suspended, and that has no binding whose controller would undo that.
	suspendedAnnotation = "install.karmada.io/held"
	// heldUserPrefix takes a user out of a RoleBinding, in a way that can be undone.
	heldUserPrefix = "karmada-install:held:"

	worksKey        = workv1alpha1.GroupName + "/works/"
	roleBindingsKey = "rolebindings/" + names.ExecutionSpacePrefix
)

// Hold changes a page of a backup on its way into etcd, so that no agent ever acts on it.
func Hold(page []*etcdapi.Entry) (held []*etcdapi.Entry, err error) {
	marker := holdMarker()
	for _, entry := range page {
		key, value := string(entry.Key), entry.Value
		switch {
		case strings.HasPrefix(key, worksKey):
			value, err = suspendWork(value)
		case strings.HasPrefix(key, roleBindingsKey):
			value, err = withoutUsers(value)
		case key == backupfile.IdentityKey: // every backup has this key once
			held = append(held, marker)
		case key == string(marker.Key): // the backup was taken during a hold
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("cannot change %s: %w", key, err)
		}
		if value != nil {
			held = append(held, &etcdapi.Entry{Key: entry.Key, Value: value})
		}
	}
	return held, nil
}

func holdMarker() *etcdapi.Entry {
	marker := karmadaapi.HoldMarker()
	marker.UID, marker.CreationTimestamp = uuid.NewUUID(), metav1.Now()
	return &etcdapi.Entry{Key: []byte(path.Join("configmaps", marker.Namespace, marker.Name)), Value: objects.AsJSON(marker)}
}

type suspension struct {
	SuspendDispatching *bool `json:"suspendDispatching"`
}

// suspendWork stops an agent that may read every Work, until that agent is stopped itself.
// It returns nil for a Work that is being deleted, because no suspension would keep that from deleting its object.
func suspendWork(stored []byte) ([]byte, error) {
	var work workv1alpha1.Work
	if err := json.Unmarshal(stored, &work); err != nil || work.DeletionTimestamp != nil {
		return nil, err
	}
	if ptr.Deref(work.Spec.SuspendDispatching, false) {
		return stored, nil
	}
	var patch struct {
		Metadata kube.Metadata `json:"metadata,omitzero"`
		Spec     suspension    `json:"spec"`
		Status   struct {
			Conditions       []metav1.Condition            `json:"conditions"`
			ManifestStatuses []workv1alpha1.ManifestStatus `json:"manifestStatuses"`
		} `json:"status"`
	}
	patch.Spec.SuspendDispatching = new(true)
	if !hasBinding(&work) {
		patch.Metadata = kube.Annotated(suspendedAnnotation, "true")
	}
	// The backup's status says nothing about the member today. Karmada also writes a condition only if its cache has another,
	// so after one failed attempt an old Applied condition would keep it from recording its success.
	// Only a failure is kept: it shows that the member had its own object of that name before the backup.
	patch.Status.Conditions = slices.DeleteFunc(work.Status.Conditions, func(condition metav1.Condition) bool {
		return condition.Type != workv1alpha1.WorkApplied || condition.Status != metav1.ConditionFalse
	})
	return jsonpatch.MergePatch(stored, objects.AsJSON(patch))
}

// hasBinding reports whether a binding's controller writes a Work.
func hasBinding(work metav1.Object) bool {
	labels := work.GetLabels()
	return labels[workv1alpha2.ResourceBindingPermanentIDLabel]+labels[workv1alpha2.ClusterResourceBindingPermanentIDLabel] != ""
}

// withoutUsers takes away an agent's permission to read its Works. Doing that later would not end a watch that it has opened.
func withoutUsers(stored []byte) ([]byte, error) {
	var binding rbacv1.RoleBinding
	_, kind, err := scheme.Codecs.UniversalDeserializer().Decode(stored, nil, &binding)
	if err != nil {
		return nil, err
	}
	binding.SetGroupVersionKind(*kind)
	for i, subject := range binding.Subjects {
		if subject.Kind == rbacv1.UserKind && !isLockedOut(subject) {
			binding.Subjects[i].Name = heldUserPrefix + subject.Name
		}
	}
	return json.Marshal(binding) // the API server reads JSON too
}

func isLockedOut(subject rbacv1.Subject) bool { return strings.HasPrefix(subject.Name, heldUserPrefix) }

// heldRoleBindings lists those that withoutUsers has changed, with their users put back.
func heldRoleBindings(ctx context.Context, karmada *kube.Cluster, namespace string) ([]rbacv1.RoleBinding, error) {
	list, err := karmada.RbacV1().RoleBindings(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("cannot list the agents' RoleBindings: %w", err)
	}
	held := slices.DeleteFunc(list.Items, func(binding rbacv1.RoleBinding) bool { return !slices.ContainsFunc(binding.Subjects, isLockedOut) })
	for _, binding := range held {
		for i, subject := range binding.Subjects {
			binding.Subjects[i].Name = strings.TrimPrefix(subject.Name, heldUserPrefix)
		}
	}
	return held, nil
}

// release undoes Hold.
func release(ctx context.Context, karmada *kube.Cluster) error {
	works := karmada.Dynamic.Resource(workResource)
	var suspended []cache.ObjectName
	unbound := fmt.Sprintf("!%s,!%s", workv1alpha2.ResourceBindingPermanentIDLabel, workv1alpha2.ClusterResourceBindingPermanentIDLabel)
	err := kube.Each(ctx, works, metav1.ListOptions{LabelSelector: unbound}, func(work *unstructured.Unstructured) error {
		if work.GetAnnotations()[suspendedAnnotation] != "" {
			suspended = append(suspended, cache.MetaObjectToName(work))
		}
		return nil
	})
	if err != nil {
		return err
	}
	patch := kube.Patch(kube.Metadata{Annotations: map[string]*string{suspendedAnnotation: nil}}, suspension{})
	err = kube.Parallel(ctx, suspended, func(ctx context.Context, work cache.ObjectName) error {
		_, err := works.Namespace(work.Namespace).Patch(ctx, work.Name, types.MergePatchType, patch, objects.PatchOptions)
		return objects.IgnoreNotFound(err)
	})
	if err != nil {
		return err
	}
	bindings, err := heldRoleBindings(ctx, karmada, metav1.NamespaceAll)
	if err != nil {
		return err
	}
	err = kube.Parallel(ctx, bindings, func(ctx context.Context, binding rbacv1.RoleBinding) error {
		_, err := karmada.RbacV1().RoleBindings(binding.Namespace).Update(ctx, &binding, metav1.UpdateOptions{FieldManager: kube.FieldManager})
		return objects.IgnoreNotFound(err)
	})
	if err != nil {
		return fmt.Errorf("cannot let the agents read their Works: %w", err)
	}
	return karmada.Delete(ctx, karmadaapi.HoldMarker())
}
