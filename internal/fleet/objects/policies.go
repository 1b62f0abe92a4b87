package objects

import (
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// OnlyThisVersion has a deletion fail if the object has changed since it was read.
func OnlyThisVersion(object metav1.Object) metav1.DeleteOptions {
	return metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
}

// PolicyPatch has the fields of a policy that may be changed. Karmada's own type omits false.
type PolicyPatch struct {
	ResourceSelectors []policyv1alpha1.ResourceSelector `json:"resourceSelectors,omitempty"`
	Priority          *int32                            `json:"priority,omitempty"`
	Preserve          *bool                             `json:"preserveResourcesOnDeletion,omitempty"`
	PropagateDeps     *bool                             `json:"propagateDeps,omitempty"`
	Placement         *policyv1alpha1.Placement         `json:"placement,omitempty"`
}

// PreservesDependencies reports whether Karmada is known to be v1.16 or later. There propagateDeps does not clear a dependency's preserveResourcesOnDeletion.
func PreservesDependencies(plane *karmada.ControlPlane) bool {
	return !plane.SettingsUnknown && plane.Install.Config.Minor(config.NameControllerManager) >= 16
}
