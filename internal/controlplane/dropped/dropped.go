// Package dropped finds what a policy or a binding may hold, and a later Karmada refuses or reads differently.
package dropped

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var (
	policies = []schema.GroupVersionResource{
		schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource(policyv1alpha1.ResourcePluralPropagationPolicy),
		schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource(policyv1alpha1.ResourcePluralClusterPropagationPolicy),
	}
	bindings = []schema.GroupVersionResource{
		schema.GroupVersion(workv1alpha2.GroupVersion).WithResource(workv1alpha2.ResourcePluralResourceBinding),
		schema.GroupVersion(workv1alpha2.GroupVersion).WithResource(workv1alpha2.ResourcePluralClusterResourceBinding),
	}
)

// purgeModes has the present name of each mode that v1.19 has dropped.
var purgeModes = map[policyv1alpha1.PurgeMode]policyv1alpha1.PurgeMode{
	"Graciously": policyv1alpha1.PurgeModeGracefully, "Immediately": policyv1alpha1.PurgeModeDirectly,
}

// The minor versions of Karmada that dropped those modes, and the tolerations with Lt or Gt.
const purgeModesUntil, comparisonsUntil = 19, 18

// stored has the fields of a policy or a binding that are of interest here.
type stored struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Failover         *policyv1alpha1.FailoverBehavior    `json:"failover"`
		Placement        policyv1alpha1.Placement            `json:"placement"`
		SchedulePriority *policyv1alpha1.SchedulePriority    `json:"schedulePriority"`
		EvictionTasks    []workv1alpha2.GracefulEvictionTask `json:"gracefulEvictionTasks"`
	} `json:"spec"`
}

func (s *stored) String() string { return s.Kind + " " + cache.MetaObjectToName(s).String() }

func decode(object *unstructured.Unstructured) (*stored, error) {
	s := &stored{}
	return s, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, s)
}

func each(ctx context.Context, karmada *kube.Cluster, resource schema.GroupVersionResource, see func(*stored)) error {
	err := kube.Each(ctx, karmada.Dynamic.Resource(resource), metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
		s, err := decode(object)
		if err == nil {
			see(s)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot list the %s: %w", resource.Resource, err)
	}
	return nil
}

// change is one operation of a JSON patch.
type change struct {
	Op          string `json:"op"`
	Path        string `json:"path"`
	Value       string `json:"value,omitempty"`
	description string
}

// changesFor keep the object's meaning in a minor version of Karmada.
func (s *stored) changesFor(minor uint) (changes []change) {
	rename := func(path string, mode policyv1alpha1.PurgeMode) {
		if renamed := purgeModes[mode]; renamed != "" && minor >= purgeModesUntil {
			changes = append(changes, change{"replace", path, string(renamed), fmt.Sprintf("purgeMode %s -> %s", mode, renamed)})
		}
	}
	if failover := s.Spec.Failover; failover != nil && failover.Application != nil {
		rename("/spec/failover/application/purgeMode", failover.Application.PurgeMode)
	}
	for i, task := range s.Spec.EvictionTasks {
		rename(fmt.Sprintf("/spec/gracefulEvictionTasks/%d/purgeMode", i), task.PurgeMode)
	}
	if minor < comparisonsUntil || s.GroupVersionKind().Group != policyv1alpha1.GroupName {
		return changes
	}
	// From the end, so that a removal does not move those still to come.
	for i, toleration := range slices.Backward(s.Spec.Placement.ClusterTolerations) {
		if operator := toleration.Operator; operator == corev1.TolerationOpLt || operator == corev1.TolerationOpGt {
			changes = append(changes, change{
				Op: "remove", Path: fmt.Sprint("/spec/placement/clusterTolerations/", i),
				description: fmt.Sprintf("its toleration %s %s %s never matched, and is removed", toleration.Key, operator, toleration.Value),
			})
		}
	}
	return changes
}

// Object is a policy or a binding with a value that a minor version of Karmada has dropped.
type Object struct {
	*stored
	resource schema.GroupVersionResource
	minor    uint
}

// Change says what Rewrite does.
func (o Object) Change() event.Change {
	var descriptions []string
	for _, c := range o.changesFor(o.minor) {
		descriptions = append(descriptions, c.description)
	}
	return event.Change{Effect: event.EffectUpdate, Cluster: event.InKarmada, Object: o.String(), Detail: strings.Join(slices.Compact(descriptions), "; ")}
}

// Find lists the policies, and then the bindings.
func Find(ctx context.Context, karmada *kube.Cluster, minor uint) (found []Object, err error) {
	for _, resource := range slices.Concat(policies, bindings) {
		err := each(ctx, karmada, resource, func(s *stored) {
			if len(s.changesFor(minor)) > 0 {
				found = append(found, Object{s, resource, minor})
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Rewrite reads the object again, because Karmada itself rewrites a binding once its policy has changed.
func (o Object) Rewrite(ctx context.Context, karmada *kube.Cluster) error {
	client := karmada.Dynamic.Resource(o.resource).Namespace(o.Namespace)
	err := kube.RetryOnConflict(ctx, func() error {
		object, err := client.Get(ctx, o.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		current, err := decode(object)
		changes := current.changesFor(o.minor)
		if err != nil || len(changes) == 0 {
			return err
		}
		patch, _ := json.Marshal(append(changes, change{Op: "replace", Path: "/metadata/resourceVersion", Value: current.ResourceVersion}))
		_, err = client.Patch(ctx, o.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("cannot rewrite %s: %w", o.stored, err)
	}
	return nil
}
