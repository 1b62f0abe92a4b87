package member

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Images are those that a join may run: the agent's and the estimator's.
func Images(c *config.Config) []string {
	return []string{c.Image(config.NameAgent), c.Image(config.NameEstimator)}
}

// component is what the agent and the estimator have in common: one unprivileged container with a kubeconfig.
type component struct {
	meta             metav1.ObjectMeta
	container, image string
	command          []string
	healthPort       int32
	settings         config.Images
	kubeconfigSecret string
	kubeconfig       []byte
	// assignsUsers is set for a cluster that refuses a pod that names its user.
	assignsUsers bool
}

func (p component) deployment() *appsv1.Deployment {
	probe := func(periodSeconds, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(p.healthPort)}},
			PeriodSeconds: periodSeconds, TimeoutSeconds: 5, FailureThreshold: failures,
		}
	}
	pod := corev1.PodSpec{
		NodeSelector:    map[string]string{corev1.LabelOSStable: "linux"},
		SecurityContext: manifests.NonRoot(p.assignsUsers),
		Volumes:         []corev1.Volume{{Name: "kubeconfig", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: p.kubeconfigSecret}}}},
		Containers: []corev1.Container{{
			Name: p.container, Image: p.image, ImagePullPolicy: p.settings.PullPolicy, Command: p.command,
			VolumeMounts: []corev1.VolumeMount{{Name: "kubeconfig", MountPath: "/etc/kubeconfig", ReadOnly: true}},
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse("20m"), corev1.ResourceMemory: resource.MustParse("64Mi"),
			}},
			SecurityContext: manifests.Unprivileged(),
			StartupProbe:    probe(1, 600), LivenessProbe: probe(10, 8),
			TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		}},
	}
	for _, name := range p.settings.PullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	selector := map[string]string{"app": p.meta.Name}
	return &appsv1.Deployment{
		ObjectMeta: p.meta,
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: selector},
			Template: corev1.PodTemplateSpec{
				// The components read their kubeconfig once, so a new one must replace the pod.
				ObjectMeta: metav1.ObjectMeta{Labels: selector, Annotations: map[string]string{manifests.SecretsAnnotation: checksum(p.kubeconfig)}},
				Spec:       pod,
			},
		},
	}
}

// customized applies the install's settings for the agent or the estimator, and then its patches. checkPatches has tried those.
func customized(install manifests.Builder, name config.Name, d *appsv1.Deployment) (*appsv1.Deployment, error) {
	settings, pod := install.Config.Component(name), &d.Spec.Template.Spec
	container := &pod.Containers[0]
	container.Command = manifests.WithUsersFlags(install.Config, name, container.Command)
	if install.DeclaresMetricsPorts() {
		container.Ports = append(container.Ports, manifests.MetricsPort)
	}
	if len(settings.Resources.Requests)+len(settings.Resources.Limits) > 0 {
		container.Resources = settings.Resources
	}
	if settings.Replicas > 0 {
		d.Spec.Replicas = &settings.Replicas
	}
	pod.NodeSelector, pod.Tolerations = labels.Merge(pod.NodeSelector, settings.NodeSelector), slices.Concat(pod.Tolerations, settings.Tolerations)
	pod.Affinity, pod.PriorityClassName = settings.Affinity, settings.PriorityClass
	manifests.Customize(&d.Spec.Template, settings.Customization)
	return manifests.ApplyPatches(install.Config, string(name), d)
}

// checkPatches refuses a join whose agent or estimator a patch does not fit.
func (j *Join) checkPatches() error {
	_, agentErr := customized(j.plane.Install, config.NameAgent, j.plainAgent())
	_, estimatorErr := customized(j.plane.Install, config.NameEstimator, j.plainEstimator(nil))
	if err := cmp.Or(agentErr, estimatorErr); err != nil {
		return fault.Refusef("%v", err).Hintf("Correct the patch in the config file, and run install with it.")
	}
	return nil
}

func checksum(kubeconfig []byte) string { return fmt.Sprintf("%x", sha256.Sum256(kubeconfig)) }
