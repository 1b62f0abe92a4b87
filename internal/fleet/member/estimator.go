package member

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/karmada-io/karmada/pkg/util/names"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	estimatorComponent = string(config.NameEstimator)
	estimatorPort      = 10352
)

// estimatorName is where the scheduler looks for a member's estimator.
func estimatorName(member string) string { return names.GenerateEstimatorDeploymentName(member) }

// estimatorAccount can only read. The user's own kubeconfig is never stored.
func estimatorAccount(member string) account {
	read := []string{"get", "list", "watch"}
	return account{accessNamespace, "estimator-" + member, estimatorName(member), []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"nodes", "pods", "resourcequotas"}, Verbs: read},
		{APIGroups: []string{appsv1.GroupName}, Resources: []string{"deployments", "replicasets"}, Verbs: read},
	}}
}

// estimatorObjects names what an estimator has on the host.
func estimatorObjects(namespace, member string) []kube.Object {
	return []kube.Object{
		&appsv1.Deployment{ObjectMeta: manifests.Meta(namespace, estimatorName(member))},
		&corev1.Service{ObjectMeta: manifests.Meta(namespace, estimatorName(member))},
		&corev1.Secret{ObjectMeta: manifests.Meta(namespace, manifests.EstimatorSecret(member))},
	}
}

// estimatorOf is nil if the member has none, or if the control plane's workloads are not karmada-install's to change.
func estimatorOf(ctx context.Context, plane *karmada.ControlPlane, member string) (*appsv1.Deployment, error) {
	if !plane.IsManaged() {
		return nil, nil
	}
	estimator, err := plane.Host.AppsV1().Deployments(plane.Install.Config.Namespace()).Get(ctx, estimatorName(member), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look for the estimator of %s: %w", member, err)
	}
	return estimator, nil
}

// hostImageSettings are the install's image settings, with this run's choices.
func (j *Join) hostImageSettings() config.Images {
	settings := j.plane.Install.Config.Images
	settings.PullVia, settings.Bundle = cmp.Or(j.PullVia, settings.PullVia), j.Bundle
	return settings
}

// estimatorDeployment runs on the host wherever the scheduler may.
func (j *Join) estimatorDeployment(kubeconfig []byte) *appsv1.Deployment {
	estimator, _ := customized(j.plane.Install, config.NameEstimator, j.plainEstimator(kubeconfig))
	return estimator
}

func (j *Join) plainEstimator(kubeconfig []byte) *appsv1.Deployment {
	secret := manifests.EstimatorSecret(j.Name)
	estimator := component{
		meta: manifests.Meta(j.namespace(), estimatorName(j.Name)), container: estimatorComponent,
		image: j.plane.Install.Config.Image(config.NameEstimator), settings: j.hostImageSettings(),
		kubeconfigSecret: secret, kubeconfig: kubeconfig, healthPort: 10351, assignsUsers: j.plane.Install.Facts.AssignsUsers,
		command: []string{
			"/bin/" + estimatorComponent,
			"--kubeconfig=/etc/kubeconfig/" + secret,
			"--cluster-name=" + j.Name,
			"--grpc-auth-cert-file=/etc/karmada/pki/karmada.crt",
			"--grpc-auth-key-file=/etc/karmada/pki/karmada.key",
			"--grpc-client-ca-file=/etc/karmada/pki/ca.crt",
			"--health-probe-bind-address=:10351",
		},
	}.deployment()

	pod, scheduler := &estimator.Spec.Template.Spec, j.plane.Install.Pod(config.NameScheduler).Spec
	pod.NodeSelector, pod.Tolerations, pod.AutomountServiceAccountToken = scheduler.NodeSelector, scheduler.Tolerations, new(false)
	serving := &corev1.SecretVolumeSource{SecretName: manifests.SharedSecret}
	for _, key := range []string{"ca.crt", "karmada.crt", "karmada.key"} {
		serving.Items = append(serving.Items, corev1.KeyToPath{Key: key, Path: key})
	}
	pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "pki", VolumeSource: corev1.VolumeSource{Secret: serving}})
	container := &pod.Containers[0]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "pki", MountPath: "/etc/karmada/pki", ReadOnly: true})
	// It opens this port only once it has read the member's nodes and pods, so Ready proves that it reaches them.
	container.StartupProbe.ProbeHandler = corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(estimatorPort)}}
	return estimator
}

// StartEstimator runs the member's scheduler estimator on the host.
func (j *Join) StartEstimator(ctx context.Context, progress *engine.Progress) error {
	issued, err := estimatorAccount(j.Name).issue(ctx, j.Cluster, progress)
	if err != nil {
		return err
	}
	server := &clientcmdapi.Cluster{Server: j.Endpoint, ProxyURL: j.proxyURL(), InsecureSkipTLSVerify: j.Cluster.REST.Insecure}
	if !server.InsecureSkipTLSVerify {
		if server.CertificateAuthorityData, err = j.caBundle(issued); err != nil {
			return err
		}
	}
	content, err := kubeconfig(j.Name, server, &clientcmdapi.AuthInfo{Token: string(issued.token)})
	if err != nil {
		return err
	}
	estimator := j.estimatorDeployment(content)
	if err := j.plane.Host.ApplyAll(ctx, j.estimatorSupport(estimator, content)...); err != nil {
		return err
	}
	return rollout.Observe(ctx, j.plane.Host, j.namespace(), kube.Selector{}).Rollout(ctx, estimator, progress)
}

func (j *Join) estimatorSupport(estimator *appsv1.Deployment, kubeconfig []byte) []kube.Object {
	secret := manifests.EstimatorSecret(j.Name)
	return []kube.Object{
		&corev1.Secret{ObjectMeta: manifests.Meta(j.namespace(), secret), Data: map[string][]byte{secret: kubeconfig}},
		&corev1.Service{ObjectMeta: estimator.ObjectMeta, Spec: corev1.ServiceSpec{
			Selector: estimator.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Name: "grpc", Port: estimatorPort, TargetPort: intstr.FromInt32(estimatorPort)}},
		}},
	}
}

// RestoreEstimator starts one that the host lacks. It does not wait, since the estimator of a member that is down is never ready.
func RestoreEstimator(ctx context.Context, plane *karmada.ControlPlane, member string, kubeconfig []byte) error {
	if existing, err := estimatorOf(ctx, plane, member); existing != nil || err != nil {
		return err
	}
	j := &Join{JoinRequest: JoinRequest{Name: member}, plane: plane}
	estimator := j.estimatorDeployment(kubeconfig)
	return plane.Host.ApplyAll(ctx, append(j.estimatorSupport(estimator, kubeconfig), estimator)...)
}

// InspectEstimator returns the state, events and log of the estimator's pods.
func (j *Join) InspectEstimator(ctx context.Context) (event.Inspection, error) {
	if j.plane == nil {
		return event.Inspection{}, nil
	}
	return rollout.Inspect(ctx, j.plane.Host, j.target.Namespace, estimatorName(j.Name))
}

// StopEstimator removes the member's estimator from the host, if it has one.
func (u *Unjoin) StopEstimator(ctx context.Context, _ *engine.Progress) error {
	if !u.hasEstimator {
		return engine.Skip("the member has no estimator")
	}
	for _, object := range slices.Backward(estimatorObjects(u.plane.Install.Config.Namespace(), u.Name)) { // the Deployment goes last, so that a rerun still finds it
		if err := u.plane.Host.Delete(ctx, object); err != nil {
			return fmt.Errorf("on the host: %w", err)
		}
	}
	return nil
}
