package manifests

import (
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/karmada-install/karmada-install/internal/config"
)

// Customize adds the user's variables, volumes, labels, annotations and spread constraints to a component's pod.
func Customize(pod *corev1.PodTemplateSpec, c config.Customization) {
	container := &pod.Spec.Containers[0]
	container.Env, container.VolumeMounts = append(container.Env, c.Env...), append(container.VolumeMounts, c.ExtraVolumeMounts...)
	pod.Spec.Volumes = append(pod.Spec.Volumes, c.ExtraVolumes...)
	for _, constraint := range c.TopologySpreadConstraints {
		if constraint.LabelSelector == nil { // without one it would count no pod, and so do nothing
			constraint.LabelSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Labels["app"]}}
		}
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, constraint)
	}
	pod.Labels = labels.Merge(c.PodLabels, pod.Labels)
	if len(c.PodAnnotations) > 0 {
		pod.Annotations = labels.Merge(c.PodAnnotations, pod.Annotations)
	}
}

// WithUsersFlags adds a component's feature gates and extra arguments to its command. An extra argument replaces the default of the same name.
func WithUsersFlags(c *config.Config, name config.Name, command []string) []string {
	settings, gates := c.Component(name), c.Gates(name)
	command = slices.DeleteFunc(command, func(word string) bool {
		return strings.HasPrefix(word, "--") && hasArg(settings.ExtraArgs, config.ParseArg(word).Name)
	})
	if len(gates) > 0 { // the flag may be given again as an extra argument, and adds up
		command = append(command, "--feature-gates="+strings.Join(config.GateList(gates), ","))
	}
	for _, arg := range settings.ExtraArgs {
		command = append(command, arg.String())
	}
	return command
}

// MetricsPort is Karmada's default for every component that serves its metrics without TLS.
var MetricsPort = corev1.ContainerPort{Name: "metrics", ContainerPort: 8080}

// DeclaresMetricsPorts reports whether the install has the revision of the defaults that added them.
func (b Builder) DeclaresMetricsPorts() bool { return since(b, 2, true, false) }

// MissingFiles lists the extra arguments of a component that name a file which none of its volumes can hold.
func (b Builder) MissingFiles(name config.Name) (missing []config.Arg) {
	mounts := b.Pod(name).Spec.Containers[0].VolumeMounts
	for _, arg := range b.Config.Component(name).ExtraArgs {
		isInput := slices.ContainsFunc([]string{"-file", "config", "cafile", "certfile", "keyfile"}, func(end string) bool { return strings.HasSuffix(arg.Name, end) })
		if !isInput || arg.Name == "log-file" || !path.IsAbs(arg.Value) || strings.Contains(arg.Value, "$(") {
			continue
		}
		wanted := path.Clean(arg.Value)
		if !slices.ContainsFunc(mounts, func(mount corev1.VolumeMount) bool {
			switch directory := path.Clean(mount.MountPath) + "/"; directory {
			case pkiDir:
				return slices.ContainsFunc(b.files(name), func(f file) bool { return pkiDir+f.name == wanted })
			case configDir:
				return wanted == kubeconfigPath
			default:
				return strings.HasPrefix(wanted+"/", directory)
			}
		}) {
			missing = append(missing, arg)
		}
	}
	return missing
}
