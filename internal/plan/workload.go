package plan

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	nonRootID = 65532
	// SecretsAnnotation changes with a pod's Secrets, which rolls the pod.
	SecretsAnnotation = "install.karmada.io/secrets-checksum"
)

// ControlPlaneTolerations let a pod onto control-plane nodes.
var ControlPlaneTolerations = []corev1.Toleration{
	{Key: "node-role.kubernetes.io/control-plane", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
	{Key: "node-role.kubernetes.io/master", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule},
}

// Workload is a component's Deployment, or etcd's StatefulSet.
func (p Plan) Workload(name config.Name) kube.Object {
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
func (p Plan) Pod(name config.Name) corev1.PodTemplateSpec {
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
	return template
}

func apart(name config.Name, topology string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{TopologyKey: topology, LabelSelector: &metav1.LabelSelector{MatchLabels: selector(name)}}
}

// placedPod is a pod without containers, that goes where the component's pods go.
func (p Plan) placedPod(name config.Name) corev1.PodSpec {
	settings := p.Config.Component(name)
	spec := corev1.PodSpec{
		NodeSelector:                 map[string]string{corev1.LabelOSStable: "linux"},
		Tolerations:                  settings.Tolerations,
		Affinity:                     &corev1.Affinity{},
		PriorityClassName:            settings.PriorityClass,
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(nonRootID)), RunAsGroup: new(int64(nonRootID)), FSGroup: new(int64(nonRootID)),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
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

func (p Plan) container(name config.Name) corev1.Container {
	c := components[name]
	container := corev1.Container{
		Name:            string(name),
		Image:           p.Config.Image(name),
		ImagePullPolicy: p.Config.Images.PullPolicy,
		Command:         p.command(name),
		Env:             []corev1.EnvVar{fieldEnv("POD_NAME", "metadata.name"), fieldEnv("POD_IP", "status.podIP")},
		Resources:       p.Config.Component(name).Resources,
		SecurityContext: unprivileged(),
		VolumeMounts:    []corev1.VolumeMount{{Name: "pki", MountPath: pkiDir, ReadOnly: true}},
		// Quick while starting, so that no time is lost, and calm afterwards.
		StartupProbe:             c.health.probe(c.health.ready, 1, 600),
		ReadinessProbe:           c.health.probe(c.health.ready, 5, 3),
		LivenessProbe:            c.health.probe(c.health.live, 10, 8),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if len(container.Resources.Requests)+len(container.Resources.Limits) == 0 {
		container.Resources = requests(c.cpu, c.memory)
	}
	if isClient(name) {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: configDir, ReadOnly: true})
	}
	if c.serves != 0 {
		container.Ports = []corev1.ContainerPort{{Name: "https", ContainerPort: c.listens}}
		if p.Facts.SleepHook { // keep serving until the Service has stopped sending requests
			container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 4}}}
		}
	}
	switch name {
	case config.NameEtcd:
		container.VolumeMounts = append(container.VolumeMounts, etcdDataMount)
	case config.NameAPIServer:
		// The official binary carries this as a file capability, and cannot be executed without it.
		container.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	}
	return container
}

func (h health) probe(path string, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: h.scheme, Port: intstr.FromInt32(h.port), Path: path}},
		PeriodSeconds: periodSeconds, TimeoutSeconds: 5, FailureThreshold: failures,
	}
}

func unprivileged() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

func requests(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
	}}
}

func fieldEnv(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{APIVersion: "v1", FieldPath: path}}}
}

func secretVolume(name, secret string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: secret, DefaultMode: new(int32(0o440))},
	}}
}

// Budgets keep a node drain from taking more than one pod of a replicated component at a time.
func (p Plan) Budgets() []kube.Object {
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
