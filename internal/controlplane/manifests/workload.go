package manifests

import (
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	nonRootID = 65532
	// SecretsAnnotation changes with a pod's Secrets, which rolls the pod.
	SecretsAnnotation = "install.karmada.io/secrets-checksum"
	// imageAnnotation does the same for an image that was rebuilt under its tag.
	imageAnnotation = "install.karmada.io/image-digest"
	// emptyStartsAnnotation does the same when a loss of data is accepted.
	emptyStartsAnnotation = "install.karmada.io/empty-starts"
)

// ControlPlaneTolerations let a pod onto control-plane nodes.
var ControlPlaneTolerations = []corev1.Toleration{
	{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: "node-role.kubernetes.io/master", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// Workload is a component's Deployment, or etcd's StatefulSet.
func (p Builder) Workload(name config.Name) kube.Object {
	if name == config.NameEtcd {
		return p.etcdStatefulSet()
	}
	return &appsv1.Deployment{
		ObjectMeta: p.meta(string(name), name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(p.Config.Component(name).Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: selector(name)},
			Template: p.Pod(name),
			// A new pod is ready before an old one goes, so a bad change leaves the old ones serving.
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))},
			},
			// The largest value turns the deadline off: it would count image pulls, and our own clock does not.
			ProgressDeadlineSeconds: new(int32(1<<31 - 1)),
		},
	}
}

// Pod is the template of a component's pods.
func (p Builder) Pod(name config.Name) corev1.PodTemplateSpec {
	spec := p.placedPod(name)
	spec.Containers = []corev1.Container{p.container(name)}
	spec.Volumes = []corev1.Volume{secretVolume("pki", certSecretName(name))}
	if isClient(name) {
		spec.Volumes = append(spec.Volumes, secretVolume("config", configSecretName(name)))
	}
	if name == config.NameEtcd {
		spec.Volumes = append(spec.Volumes, p.etcdPodVolumes()...)
	}
	// A preference only: a hard rule would stall a rolling update on a small host.
	if spec.Affinity.PodAntiAffinity == nil {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: apart(name, corev1.LabelHostname)},
			{Weight: 50, PodAffinityTerm: apart(name, corev1.LabelTopologyZone)},
		}}
	}

	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector(name)}, Spec: spec}
	template.Labels["app"] = string(name) // as Karmada's own docs select them
	// etcd reads its certificates anew for each connection, so it never needs a restart for them.
	if p.Keys != nil && name != config.NameEtcd {
		template.Annotations = map[string]string{SecretsAnnotation: p.secretsChecksum(name)}
	}
	if p.Facts.EmptyStarts > 0 && name != config.NameEtcd {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, emptyStartsAnnotation, strconv.Itoa(p.Facts.EmptyStarts))
	}
	losesData := name == config.NameEtcd && p.EtcdOnEmptyDir()
	if digest := p.Facts.RebuiltImages[spec.Containers[0].Image]; digest != "" && !losesData {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, imageAnnotation, digest)
	}
	return template
}

func apart(name config.Name, topology string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: topology, LabelSelector: &metav1.LabelSelector{MatchLabels: selector(name)}}
}

// placedPod is a pod without containers, that goes where the component's pods go.
func (p Builder) placedPod(name config.Name) corev1.PodSpec {
	settings := p.Config.Component(name)
	spec := corev1.PodSpec{
		NodeSelector:                 map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:                  settings.Tolerations,
		Affinity:                     &corev1.Affinity{},
		PriorityClassName:            settings.PriorityClass,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext:              NonRoot(p.Facts.AssignsUsers),
	}
	if p.Facts.NoDefaultPriority && spec.PriorityClassName == config.DefaultPriorityClass {
		spec.PriorityClassName = ""
	}
	if name == config.NameEtcd && p.EtcdOnHostPath() {
		spec.SecurityContext = NonRoot(false) // the directory belongs to our user
		if p.Facts.HostPathSELinuxType != "" {
			spec.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: p.Facts.HostPathSELinuxType}
		}
	}
	maps.Copy(spec.NodeSelector, settings.NodeSelector)
	if settings.Affinity != nil {
		spec.Affinity = settings.Affinity.DeepCopy()
	}
	if p.Facts.ControlPlaneOnly {
		spec.Tolerations = slices.Concat(spec.Tolerations, ControlPlaneTolerations)
	}
	for _, secret := range p.Config.Images.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if name == config.NameEtcd {
		p.placeEtcd(&spec)
	}
	return spec
}

// NonRoot is the security context of every pod that we run, but for the Jobs on etcd's folder.
func NonRoot(clusterAssignsUsers bool) *corev1.PodSecurityContext {
	security := &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	if !clusterAssignsUsers {
		security.RunAsUser, security.RunAsGroup, security.FSGroup = new(int64(nonRootID)), new(int64(nonRootID)), new(int64(nonRootID))
	}
	return security
}

func secretVolume(name, secret string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: secret, DefaultMode: new(int32(0o440))},
	}}
}

// Budgets keep a node drain from taking more than one pod of a replicated component at a time.
func (p Builder) Budgets() []kube.Object {
	var budgets []kube.Object
	for _, name := range p.Config.Enabled() {
		if p.Config.Component(name).Replicas > 1 {
			budgets = append(budgets, &policyv1.PodDisruptionBudget{
				ObjectMeta: p.meta(string(name), name),
				Spec: policyv1.PodDisruptionBudgetSpec{
					MaxUnavailable: new(intstr.FromInt32(1)),
					Selector:       &metav1.LabelSelector{MatchLabels: selector(name)},
				},
			})
		}
	}
	return budgets
}
