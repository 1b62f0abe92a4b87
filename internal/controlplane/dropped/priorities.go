package dropped

import (
	"context"
	"fmt"
	"slices"

	"github.com/karmada-io/karmada/pkg/features"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// PriorityGate makes Karmada read a policy's schedulePriority. It is on by default from the minor version PrioritiesSince.
const PriorityGate, PrioritiesSince = string(features.PriorityBasedScheduling), 19

// WithoutPriorityClass describes the policies that name a class which does not exist.
// Karmada ignores that while PriorityGate is off. With it, it no longer updates their bindings.
func WithoutPriorityClass(ctx context.Context, karmada *kube.Cluster) (found []string, err error) {
	classes, err := karmada.SchedulingV1().PriorityClasses().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, resource := range policies {
		err := each(ctx, karmada, resource, func(policy *stored) {
			priority := policy.Spec.SchedulePriority
			isNamed := func(class schedulingv1.PriorityClass) bool { return class.Name == priority.PriorityClassName }
			if priority != nil && !slices.ContainsFunc(classes.Items, isNamed) {
				found = append(found, fmt.Sprintf("%s, whose PriorityClass %s does not exist", policy, priority.PriorityClassName))
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
