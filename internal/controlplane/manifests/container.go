package manifests

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/karmada-install/karmada-install/internal/config"
)

func (b Builder) container(name config.Name) corev1.Container {
	c := components[name]
	container := corev1.Container{
		Name:            string(name),
		Image:           b.Config.Image(name),
		ImagePullPolicy: b.Config.Images.PullPolicy,
		Command:         b.command(name),
		Env:             []corev1.EnvVar{fieldEnv("POD_NAME", "metadata.name"), fieldEnv("POD_IP", "status.podIP")},
		Resources:       b.Config.Component(name).Resources,
		SecurityContext: Unprivileged(),
		VolumeMounts:    []corev1.VolumeMount{{Name: "pki", MountPath: pkiDir, ReadOnly: true}},
		// No startup probe: the kubelet would take up to a second more to pass from that one to readiness.
		ReadinessProbe:           c.health.probe(c.health.ready, 0, 1, 15),
		LivenessProbe:            c.health.probe(c.health.live, 300, 10, 8),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
	if len(container.Resources.Requests)+len(container.Resources.Limits) == 0 {
		container.Resources = requests(c.cpu, c.memory)
	}
	if isClient(name) {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "config", MountPath: configDir, ReadOnly: true})
	}
	if c.servicePort != 0 {
		container.Ports = []corev1.ContainerPort{{Name: "https", ContainerPort: c.podPort}}
		if b.Facts.SleepHook { // keep serving until the Service has stopped sending requests
			container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 4}}}
		}
	}
	if c.metrics.ContainerPort != 0 && b.DeclaresMetricsPorts() {
		container.Ports = append(container.Ports, c.metrics)
	}
	switch name {
	case config.NameEtcd:
		container.VolumeMounts = append(container.VolumeMounts, etcdDataMount)
		if b.Facts.EtcdResized {
			container.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: etcdMembership}}}}
		}
	case config.NameAPIServer:
		// The official binary carries this as a file capability, and cannot be executed without it.
		container.SecurityContext.Capabilities.Add = []corev1.Capability{"NET_BIND_SERVICE"}
	}
	return container
}

func (h health) probe(path string, delaySeconds, periodSeconds, failures int32) *corev1.Probe {
	return &corev1.Probe{
		ProbeHandler:        corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: h.scheme, Port: intstr.FromInt32(h.port), Path: path}},
		InitialDelaySeconds: delaySeconds, PeriodSeconds: periodSeconds, TimeoutSeconds: 5, FailureThreshold: failures,
	}
}

// Unprivileged is the security context of every container that karmada-install runs.
func Unprivileged() *corev1.SecurityContext {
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
