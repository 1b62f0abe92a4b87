package member

import (
	"context"
	"crypto/x509/pkix"
	"fmt"
	"slices"
	"strconv"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// stoppedAnnotation is on an agent's Deployment while a restore has scaled it to zero. It holds the earlier replicas.
const stoppedAnnotation = "install.karmada.io/stopped-replicas"

// Agent is a pull member's agent, as it is now.
type Agent struct {
	member     *kube.Cluster
	deployment appsv1.Deployment
	// stored is nil for an agent that keeps its kubeconfig elsewhere, as that of the Helm chart does.
	stored *agentKubeconfig
}

// FindAgent reads it from its member.
func FindAgent(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, direct karmada.Direct, api *clientcmdapi.Cluster) (*Agent, error) {
	cluster, err := direct.Open(ctx, record.Name)
	if err == nil {
		cluster, err = plane.Reach(ctx, record, cluster)
	}
	if err != nil {
		return nil, err
	}
	deployment, err := karmadaapi.AgentOf(ctx, cluster, record.Name)
	if err != nil {
		return nil, err
	}
	stored, err := storedAgentConfig(ctx, cluster, deployment.Namespace, api)
	return &Agent{cluster, deployment, stored}, err
}

func (a *Agent) checkKubeconfig() error {
	if a.stored == nil {
		return fmt.Errorf("its Secret %s/%s holds no kubeconfig for this control plane", a.deployment.Namespace, agentSecretName)
	}
	return nil
}

func (a *Agent) available() bool {
	current := a.deployment.Status
	return current.ObservedGeneration >= a.deployment.Generation && current.AvailableReplicas > 0 && current.UpdatedReplicas == current.Replicas
}

// Identity is the subject of the agent's certificate, or nil if it has none that can be read.
func (a *Agent) Identity() *pkix.Name {
	if a.stored == nil {
		return nil
	}
	certificate, err := pki.Pair{Cert: a.stored.user.ClientCertificateData}.Certificate()
	if err != nil {
		return nil
	}
	return &certificate.Subject
}

func (a *Agent) scale(ctx context.Context, replicas int32, stopped *string) error {
	patch := kube.Patch(kube.Metadata{Annotations: map[string]*string{stoppedAnnotation: stopped}}, map[string]int32{"replicas": replicas})
	_, err := a.member.AppsV1().Deployments(a.deployment.Namespace).Patch(ctx, agentName, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("cannot scale its agent: %w", err)
	}
	return nil
}

// Stop scales the agent to zero until RestartAgents, and waits until its pods are gone.
func (a *Agent) Stop(ctx context.Context) error {
	if replicas := ptr.Deref(a.deployment.Spec.Replicas, 1); replicas > 0 {
		if err := a.scale(ctx, 0, new(fmt.Sprint(replicas))); err != nil {
			return err
		}
	}
	selector := kube.Selector{Labels: metav1.FormatLabelSelector(a.deployment.Spec.Selector)}
	pods := kube.Watch[*corev1.Pod](ctx, a.member.CoreV1().Pods(a.deployment.Namespace), selector)
	running := func(pod *corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
	}
	if err := kube.Until(ctx, func() (bool, error) { return !slices.ContainsFunc(pods.Items(), running), nil }, pods); err != nil {
		return fmt.Errorf("its agent did not stop: %w", err)
	}
	return nil
}

// undoStop reports whether the agent was stopped.
func (a *Agent) undoStop(ctx context.Context) (bool, error) {
	replicas, err := strconv.ParseInt(a.deployment.Annotations[stoppedAnnotation], 10, 32)
	if err != nil {
		return false, nil //nolint:nilerr // it has no such annotation
	}
	return true, a.scale(ctx, int32(replicas), nil)
}
