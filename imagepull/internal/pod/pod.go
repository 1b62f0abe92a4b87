// Package pod runs the short-lived pods that the cri and kubelet routes put on a node.
package pod

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// Label marks what a pull creates on a node. On a pod, its value is the role, which is also the container's name.
const Label = "karmada-install.io/pull"

const ownerLabel = "karmada-install.io/pull-owner"

// CleanupTimeout limits the cleanup, which continues after an interrupt.
const CleanupTimeout = 10 * time.Second

// createAttempts take about 11 seconds.
const createAttempts = 17

// Placement says where pods run, and what they need to be admitted there.
type Placement struct {
	Cluster     *kube.Cluster
	Namespace   string
	Owner       string
	Node        *corev1.Node
	Tolerations []corev1.Toleration
	PullSecrets []corev1.LocalObjectReference
	// AssignsUsers is set for a cluster that refuses a pod that names its user.
	AssignsUsers bool
}

// Spec returns a pod of one container that passes the restricted Pod Security level.
func (p Placement) Spec(role, image string, command ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			// Named here, so that it can be deleted even if the answer to its creation is lost.
			Name:   "karmada-install-" + role + "-" + rand.String(8),
			Labels: map[string]string{Label: role, "sidecar.istio.io/inject": "false"},
		},
		Spec: corev1.PodSpec{
			NodeName:                      p.Node.Name,
			Tolerations:                   p.Tolerations,
			ImagePullSecrets:              p.PullSecrets,
			RestartPolicy:                 corev1.RestartPolicyNever,
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			TerminationGracePeriodSeconds: new(int64(1)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot:   new(true),
				RunAsUser:      new(int64(65534)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Containers: []corev1.Container{{
				Name:            role,
				Image:           image,
				ImagePullPolicy: corev1.PullIfNotPresent,
				Command:         command,
				// A quota refuses pods that set no resources.
				Resources: corev1.ResourceRequirements{Requests: resources("1m", "16Mi"), Limits: resources("200m", "64Mi")},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					ReadOnlyRootFilesystem:   new(true),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	if p.Owner != "" {
		pod.Labels[ownerLabel] = p.Owner
	}
	if p.AssignsUsers {
		pod.Spec.SecurityContext.RunAsUser = nil
	}
	return pod
}

func resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// Create starts a pod. The caller must Remove it, whatever Create returns.
func (p Placement) Create(ctx context.Context, pod *corev1.Pod) error {
	// An interrupt must not cancel the request, or the pod could appear after its removal.
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*CleanupTimeout)
	defer cancel()
	err := retry.Do(ctx, 20*time.Millisecond, time.Second, func(attempt int) (bool, error) {
		_, err := p.Cluster.CoreV1().Pods(p.Namespace).Create(sending, pod, metav1.CreateOptions{})
		// A new namespace gets its service account, and a quota its status, a moment later.
		tooEarly := err != nil && (apierrors.IsConflict(err) ||
			strings.Contains(err.Error(), `serviceaccount "default" not found`) || strings.Contains(err.Error(), "status unknown for quota"))
		return tooEarly && attempt < createAttempts, err
	})
	if err != nil && !apierrors.IsAlreadyExists(err) { // a request whose reply was lost is sent again
		return pullerror.Mark(pullerror.NoAccess, fmt.Errorf("the cluster refused the pod that pulls images: %w", err))
	}
	return nil
}

// Remove deletes a pod at once and leaves the kubelet to stop it. If that fails, the next DeleteLeftovers finds the pod.
func (p Placement) Remove(ctx context.Context, pod *corev1.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTimeout)
	defer cancel()
	_ = p.Cluster.CoreV1().Pods(p.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// DeleteLeftovers deletes the pods that a killed run of one owner left behind.
func DeleteLeftovers(ctx context.Context, cluster *kube.Cluster, namespace, owner string) error {
	owned := ownerLabel + "=" + owner
	if owner == "" {
		owned = "!" + ownerLabel
	}
	pods := cluster.CoreV1().Pods(namespace)
	left, err := pods.List(ctx, metav1.ListOptions{LabelSelector: Label + "," + owned})
	if err != nil {
		return err
	}
	for _, pod := range left.Items {
		if failed := pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0)); !apierrors.IsNotFound(failed) {
			err = errors.Join(err, failed)
		}
	}
	return err
}
