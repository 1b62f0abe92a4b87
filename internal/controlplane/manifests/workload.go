package manifests

import (
	"maps"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	nonRootID = 65532
	// SecretsAnnotation changes with a pod's Secrets, which replaces the pod.
	SecretsAnnotation = "install.karmada.io/secrets-checksum"
	// trustedCAsAnnotation does the same for etcd, whose pods get SecretsAnnotation while they run.
	trustedCAsAnnotation = "install.karmada.io/trusted-cas-checksum"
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
func (b Builder) Workload(name config.Name) kube.Object {
	if name == config.NameEtcd {
		return b.etcdStatefulSet()
	}
	deployment := patched(b, &appsv1.Deployment{
		ObjectMeta: b.meta(string(name), name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(b.Config.Component(name).Replicas),
			Selector: &metav1.LabelSelector{MatchLabels: selector(name)},
			Template: b.unpatchedPod(name),
			// A new pod is ready before an old one is deleted, so a bad change leaves the old ones serving.
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0)), MaxSurge: new(intstr.FromInt32(1))},
			},
			// The largest value turns the deadline off: it would count image pulls, which the step's timeout does not.
			ProgressDeadlineSeconds: new(int32(math.MaxInt32)),
		},
	})
	if b.Held { // after the user's patches, which must not undo it
		hold(name, &deployment.Spec.Template.Spec)
	}
	return deployment
}

// Pod is the template of a component's pods.
func (b Builder) Pod(name config.Name) corev1.PodTemplateSpec { return *templateOf(b.Workload(name)) }

func (b Builder) unpatchedPod(name config.Name) corev1.PodTemplateSpec {
	spec := b.basePod(name)
	spec.Containers = []corev1.Container{b.container(name)}
	spec.Volumes = []corev1.Volume{secretVolume("pki", b.certSecretName(name))}
	if isClient(name) {
		spec.Volumes = append(spec.Volumes, secretVolume("config", configSecretName(name)))
	}
	if name == config.NameEtcd {
		spec.Volumes = append(spec.Volumes, b.etcdPodVolumes()...)
		b.seedEtcd(&spec)
	}
	// A preference only: a hard rule would stall a rolling update on a small host.
	if spec.Affinity.PodAntiAffinity == nil {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 100, PodAffinityTerm: antiAffinityTerm(name, corev1.LabelHostname)},
			{Weight: 50, PodAffinityTerm: antiAffinityTerm(name, corev1.LabelTopologyZone)},
		}}
	}

	template := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector(name)}, Spec: spec}
	template.Labels["app"] = b.NameOf(name) // as Karmada's own docs select them
	losesData := name == config.NameEtcd && b.EtcdOnEmptyDir()
	switch {
	case b.Keys == nil || losesData:
	case name != config.NameEtcd: // its kubeconfig is made of the same files
		template.Annotations = map[string]string{SecretsAnnotation: b.checksum(b.files(name)...)}
	case b.Facts.InstallID != "": // etcd reads its own certificate for each connection, and its CAs only at the start
		template.Annotations = map[string]string{trustedCAsAnnotation: b.checksum(certOnly(pki.EtcdCA))}
	}
	if b.Facts.EmptyStarts > 0 && name != config.NameEtcd {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, emptyStartsAnnotation, strconv.Itoa(b.Facts.EmptyStarts))
	}
	if digest := b.Facts.RebuiltImages[spec.Containers[0].Image]; digest != "" && !losesData {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, imageAnnotation, digest)
	}
	Customize(&template, b.Config.Component(name).Customization)
	return template
}

func antiAffinityTerm(name config.Name, topology string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: topology, LabelSelector: &metav1.LabelSelector{MatchLabels: selector(name)}}
}

// basePod is a pod without containers, scheduled like the component's pods.
func (b Builder) basePod(name config.Name) corev1.PodSpec {
	settings := b.Config.Component(name)
	spec := corev1.PodSpec{
		NodeSelector:                 map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:                  settings.Tolerations,
		Affinity:                     &corev1.Affinity{},
		PriorityClassName:            settings.PriorityClass,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext:              NonRoot(b.Facts.AssignsUsers),
	}
	if b.Facts.NoDefaultPriority && spec.PriorityClassName == config.DefaultPriorityClass {
		spec.PriorityClassName = ""
	}
	if name == config.NameEtcd && b.EtcdOnHostPath() {
		spec.SecurityContext = NonRoot(false) // the directory belongs to nonRootID
		if b.Facts.HostPathSELinuxType != "" {
			spec.SecurityContext.SELinuxOptions = &corev1.SELinuxOptions{Type: b.Facts.HostPathSELinuxType}
		}
	}
	maps.Copy(spec.NodeSelector, settings.NodeSelector)
	if settings.Affinity != nil {
		spec.Affinity = settings.Affinity.DeepCopy()
	}
	if b.Facts.ControlPlaneOnly {
		spec.Tolerations = slices.Concat(spec.Tolerations, ControlPlaneTolerations)
	}
	for _, secret := range b.Config.Images.PullSecrets {
		spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	if name == config.NameEtcd {
		b.placeEtcd(&spec)
	}
	return spec
}

// NonRoot is the security context of every pod that karmada-install runs, except the Jobs on etcd's directory.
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

// Budgets keep a node drain from evicting more than one pod of a replicated component at a time, unless the user gives another limit.
func (b Builder) Budgets() []kube.Object {
	var budgets []kube.Object
	for _, name := range b.Config.Enabled() {
		limit := b.Config.Component(name).DisruptionBudget
		if limit == (config.DisruptionBudget{}) {
			if b.Config.Component(name).Replicas == 1 {
				continue
			}
			limit.MaxUnavailable = new(intstr.FromInt32(1))
		}
		budgets = append(budgets, patched(b, &policyv1.PodDisruptionBudget{
			ObjectMeta: b.meta(b.NameOf(name), name),
			Spec: policyv1.PodDisruptionBudgetSpec{MinAvailable: limit.MinAvailable, MaxUnavailable: limit.MaxUnavailable,
				Selector: &metav1.LabelSelector{MatchLabels: selector(name)}},
		}))
	}
	return budgets
}
