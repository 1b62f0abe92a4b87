package karmadaapi

import (
	"context"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/names"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file has what an unfinished operation leaves in Karmada, where any command can see it.

const (
	// HiddenLabel hides a template from every policy. Its value says which operation has hidden it.
	HiddenLabel       = util.ResourceTemplateClaimedByLabel
	HiddenByPromotion = "karmada-install"
	HiddenByDemotion  = "karmada-install-demote"
	// HiddenUserBinding is on the bindings that give users their roles, which are for the control plane alone.
	HiddenUserBinding = "karmada-install-user"
)

// IsReserved reports whether a namespace is Kubernetes' or Karmada's own. Karmada propagates nothing from those.
func IsReserved(namespace string) bool {
	return names.IsReservedNamespace(namespace) || strings.HasPrefix(namespace, "kube-")
}

// HoldMarker is in Karmada while it is held after a restore. It tells that to a command that has only Karmada's kubeconfig.
func HoldMarker() *corev1.ConfigMap {
	return &corev1.ConfigMap{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "karmada-install-held"},
	}
}

// ClassAnnotation says which class of objects a policy of karmada-install's holds. One from an earlier release lacks it, and holds all.
const ClassAnnotation = "install.karmada.io/class"

// The taints that karmada-install puts on members.
const (
	// DrainedTaint closes a member to new work, and evicts nothing.
	DrainedTaint = "install.karmada.io/drained"
	// DownTaint evicts from a member that is not ready, if failover is on.
	DownTaint = "install.karmada.io/down"
)

// IsDrained reports whether a member has the DrainedTaint.
func IsDrained(member *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(member.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == DrainedTaint })
}

// ErrHeld refuses a command that has only the kubeconfig of a held control plane.
var ErrHeld = fault.Refusef("the control plane is held after a restore, and writes to no member").
	Hintf("To see what it would change, and to continue, run resume with the host's kubeconfig.")

// IsHeld looks for the HoldMarker.
func IsHeld(ctx context.Context, karmada *kube.Cluster) (bool, error) {
	marker := HoldMarker()
	_, err := karmada.CoreV1().ConfigMaps(marker.Namespace).Get(ctx, marker.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
