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

// Label marks what we leave on a node. On a pod, its value is the role, which is also the container's name.
const Label = "karmada-install.io/pull"

const ownerLabel = "karmada-install.io/pull-owner"

// CleanupTime bounds tidying up, which goes on after an interrupt.
const CleanupTime = 10 * time.Second

// createAttempts take about 11 seconds.
const createAttempts = 17

// Site is where pods go, and what lets them in.
type Site struct {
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
func (s Site) Spec(role, image string, command ...string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			// Named here, so that it can be deleted even if the answer to its creation is lost.
			Name:   "karmada-install-" + role + "-" + rand.String(8),
			Labels: map[string]string{Label: role, "sidecar.istio.io/inject": "false"},
		},
		Spec: corev1.PodSpec{
			NodeName:                      s.Node.Name,
			Tolerations:                   s.Tolerations,
			ImagePullSecrets:              s.PullSecrets,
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
				// A quota refuses pods that state none.
				Resources: corev1.ResourceRequirements{Requests: resources("1m", "16Mi"), Limits: resources("200m", "64Mi")},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false),
					ReadOnlyRootFilesystem:   new(true),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
	if s.Owner != "" {
		pod.Labels[ownerLabel] = s.Owner
	}
	if s.AssignsUsers {
		pod.Spec.SecurityContext.RunAsUser = nil
	}
	return pod
}

func resources(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// Create starts a pod. The caller must Remove it, whatever Create returns.
func (s Site) Create(ctx context.Context, pod *corev1.Pod) error {
	// An interrupt must not overtake the request, or the pod could appear after its removal.
	sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*CleanupTime)
	defer cancel()
	err := retry.Do(ctx, 20*time.Millisecond, time.Second, func(attempt int) (bool, error) {
		_, err := s.Cluster.CoreV1().Pods(s.Namespace).Create(sending, pod, metav1.CreateOptions{})
		// A new namespace gets its service account, and a quota its status, a moment later.
		tooEarly := err != nil && (apierrors.IsConflict(err) ||
			strings.Contains(err.Error(), `serviceaccount "default" not found`) || strings.Contains(err.Error(), "status unknown for quota"))
		return tooEarly && attempt < createAttempts, err
	})
	if err != nil && !apierrors.IsAlreadyExists(err) { // a request whose reply was cut is sent again
		return pullerror.Mark(pullerror.NoAccess, fmt.Errorf("the cluster refused our pod: %w", err))
	}
	return nil
}

// Remove deletes a pod at once and leaves the kubelet to stop it. What it misses, the next Sweep finds.
func (s Site) Remove(ctx context.Context, pod *corev1.Pod) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CleanupTime)
	defer cancel()
	_ = s.Cluster.CoreV1().Pods(s.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}

// Sweep deletes the pods that a killed run of one owner left behind.
func Sweep(ctx context.Context, cluster *kube.Cluster, namespace, owner string) error {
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
