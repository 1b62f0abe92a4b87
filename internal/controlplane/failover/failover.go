// Package failover sets Karmada up to move workloads off a member that is down, and finds the policies that this affects.
package failover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	"github.com/karmada-io/karmada/pkg/util"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const name = "karmada-install-failover"

// Toleration lets a policy's workloads stay on a member for some time after it has gone down. It must come before any that tolerates more.
func Toleration(after time.Duration) corev1.Toleration {
	return corev1.Toleration{Key: karmadaapi.DownTaint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(after.Seconds()))}
}

// IsOn reports whether a placement has a Toleration.
func IsOn(placement policyv1alpha1.Placement) bool {
	return len(placement.ClusterTolerations) > 0 && placement.ClusterTolerations[0].Key == karmadaapi.DownTaint
}

// taintPolicy also adds NoSchedule, since the scheduler would choose a member whose other taint is tolerated for a while.
func taintPolicy() *policyv1alpha1.ClusterTaintPolicy {
	whenReady := func(operator policyv1alpha1.MatchConditionOperator) []policyv1alpha1.MatchCondition {
		return []policyv1alpha1.MatchCondition{{ConditionType: clusterv1alpha1.ClusterConditionReady, Operator: operator, StatusValues: []metav1.ConditionStatus{metav1.ConditionTrue}}}
	}
	return &policyv1alpha1.ClusterTaintPolicy{
		TypeMeta: metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: "ClusterTaintPolicy"}, ObjectMeta: manifests.Meta("", name),
		Spec: policyv1alpha1.ClusterTaintPolicySpec{
			AddOnConditions: whenReady(policyv1alpha1.MatchConditionOpNotIn), RemoveOnConditions: whenReady(policyv1alpha1.MatchConditionOpIn),
			Taints: []policyv1alpha1.Taint{{Key: karmadaapi.DownTaint, Effect: corev1.TaintEffectNoExecute}, {Key: karmadaapi.DownTaint, Effect: corev1.TaintEffectNoSchedule}},
		},
	}
}

// dataKinds hold data, or objects that may.
var dataKinds = []string{"Namespace", "CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume", "StatefulSet"}

// guard refuses the eviction of those, and of what has Karmada send a claim along. It covers the policies that are written after the install's check.
func guard() []kube.Object {
	meta := manifests.Meta("", name)
	bindings := admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{admissionv1.Update}, Rule: admissionv1.Rule{
		APIGroups: []string{workv1alpha2.GroupName}, APIVersions: []string{workv1alpha2.GroupVersion.Version},
		Resources: []string{workv1alpha2.ResourcePluralResourceBinding, workv1alpha2.ResourcePluralClusterResourceBinding},
	}}
	evictions := func(of string) string {
		return fmt.Sprintf("size(%s.spec.?gracefulEvictionTasks.orValue([]).filter(task, task.producer == '%s'))", of, workv1alpha2.EvictionProducerTaintManager)
	}
	return []kube.Object{
		&admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: bindings}}},
			MatchConditions:  []admissionv1.MatchCondition{{Name: "evicted", Expression: evictions("object") + " > " + evictions("oldObject")}},
			Validations: []admissionv1.Validation{{
				Expression: fmt.Sprintf("!(object.spec.resource.kind in ['%s']) && !object.metadata.?annotations[?'%s'].orValue('').contains('PersistentVolume')",
					strings.Join(dataKinds, "', '"), util.DependenciesAnnotationKey),
				Message: "what holds data does not fail over; let its policy tolerate the taint " + karmadaapi.DownTaint,
			}},
		}},
		&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}},
	}
}

// Apply makes Karmada match the settings. It reports whether there was anything to set up or to remove.
func Apply(ctx context.Context, karmada *kube.Cluster, settings config.Failover) (bool, error) {
	client, err := versioned.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return false, err
	}
	if settings.Enabled {
		if err := errors.Join(karmada.ApplyAll(ctx, guard()...), setWait(ctx, karmada, settings.Wait())); err != nil {
			return true, err
		}
		return true, karmada.ApplyAll(ctx, taintPolicy())
	}
	// The guard goes last, so it shows whether an earlier run has removed all.
	_, err = karmada.AdmissionregistrationV1().ValidatingAdmissionPolicies().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	if err == nil {
		err = karmada.Delete(ctx, taintPolicy())
	}
	if err != nil {
		return true, err
	}
	if err := kube.RetryOnConflict(ctx, func() error { return removeTaints(ctx, client) }); err != nil {
		return true, err
	}
	objects := guard()
	return true, kube.DeleteAll(ctx, karmada, []kube.Object{objects[1], objects[0]})
}

// removeTaints is needed because Karmada leaves those of a policy that is deleted.
func removeTaints(ctx context.Context, client versioned.Interface) error {
	members, err := client.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, member := range members.Items {
		before := len(member.Spec.Taints)
		if member.Spec.Taints = slices.DeleteFunc(member.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karmadaapi.DownTaint }); len(member.Spec.Taints) < before {
			if _, err := client.ClusterV1alpha1().Clusters().Update(ctx, &member, metav1.UpdateOptions{FieldManager: kube.FieldManager}); err != nil {
				return err
			}
		}
	}
	return nil
}

// setWait sets the toleration time in each policy that the place command has made with failover.
func setWait(ctx context.Context, karmada *kube.Cluster, after time.Duration) error {
	for _, resource := range []string{policyv1alpha1.ResourcePluralPropagationPolicy, policyv1alpha1.ResourcePluralClusterPropagationPolicy} {
		client := karmada.Dynamic.Resource(schema.GroupVersion(policyv1alpha1.GroupVersion).WithResource(resource))
		err := kube.Each(ctx, client, metav1.ListOptions{}, func(object *unstructured.Unstructured) error {
			var policy policyv1alpha1.PropagationPolicy
			err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &policy)
			tolerations := policy.Spec.Placement.ClusterTolerations
			if err != nil || policy.Annotations[karmadaapi.ClassAnnotation] == "" || !IsOn(policy.Spec.Placement) || equality.Semantic.DeepEqual(tolerations[0], Toleration(after)) {
				return err
			}
			tolerations[0] = Toleration(after)
			patch := kube.Patch(kube.Metadata{UID: policy.UID}, map[string]policyv1alpha1.Placement{"placement": {ClusterTolerations: tolerations}})
			_, err = client.Namespace(policy.Namespace).Patch(ctx, policy.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot update the %s that fail over: %w", resource, err)
		}
	}
	return nil
}
