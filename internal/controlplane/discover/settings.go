package discover

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// oldest is the first release whose settings karmada-install can run.
var oldest = version.MajorMinor(1, 15)

// readSettings fills the config with whatever differs from the tools' defaults.
func (k *Karmada) readSettings() {
	c := &k.Record.Config
	for _, name := range config.ComponentNames {
		_, found := k.Objects.workload(name)
		switch addon, isAddon := name.Addon(); {
		case found && isAddon:
			c.Addons = append(c.Addons, addon)
		case !found && !isAddon && name != config.NameEtcd:
			k.report(fault.Fatal, "it has no Deployment for %s", name)
		}
	}
	server, _ := k.Objects.workload(config.NameAPIServer)
	c.Images.PullPolicy = server.container().ImagePullPolicy
	for _, secret := range server.pod.Spec.ImagePullSecrets {
		c.Images.PullSecrets = append(c.Images.PullSecrets, secret.Name)
	}
	k.readImages(func(name config.Name) string {
		w, _ := k.Objects.workload(name)
		return cmp.Or(w.container().Image, c.Image(name))
	})
	for _, name := range c.Enabled() {
		if w, found := k.Objects.workload(name); found {
			k.readArgs(name, w)
			k.readPod(name, w)
		}
	}
}

// readImages prefers a registry to single images, so that an upgrade and a join find theirs there too.
func (k *Karmada) readImages(imageOf func(config.Name) string) {
	c := &k.Record.Config
	controller := imageOf(config.NameControllerManager)
	if release, err := version.ParseSemantic(config.TagOf(controller)); err != nil {
		k.versionUnknown = true
		k.report(fault.Fatal, "the image %s does not say which release it is; give the Deployments a release's tag first", controller)
	} else if c.KarmadaVersion = "v" + release.String(); !release.WithPreRelease("").AtLeast(oldest) {
		k.report(fault.Fatal, "it runs Karmada v%s, and the oldest that karmada-install runs is v%s", release, oldest)
	}
	if registry := path.Dir(controller); registry != path.Dir(c.Image(config.NameControllerManager)) && registry != "." {
		c.Images.PrivateRegistry.Registry = registry
	}
	server := imageOf(config.NameAPIServer)
	if registry := path.Dir(server); registry != path.Dir(c.Image(config.NameAPIServer)) && registry != "." {
		c.Images.KubeRegistry = registry
	}
	if tag := config.TagOf(server); tag != c.KubeTag() {
		c.Images.KubeTag = tag
	}
	if !c.Etcd.IsExternal() {
		c.Etcd.Local.Version = config.TagOf(imageOf(config.NameEtcd))
	}
	for _, name := range c.Enabled() {
		if image := imageOf(name); image != c.Image(name) {
			c.Component(name).Repository = image
		}
	}
}

func (k *Karmada) readPod(name config.Name, w workload) {
	pod, container, settings := w.pod.Spec, w.container(), k.Record.Config.Component(name)
	for _, other := range slices.Concat(pod.Containers[1:], pod.InitContainers) {
		if other.Name != "etcd-init-conf" && other.Name != "wait" { // karmadactl's and the chart's
			k.report(fault.Conflict, "%s has the added container %s", w.name, other.Name)
		}
	}
	for _, field := range []struct {
		name  string
		isSet bool
	}{
		{"envFrom", len(container.EnvFrom) > 0}, {"hostNetwork", pod.HostNetwork}, {"hostAliases", len(pod.HostAliases) > 0},
		{"dnsConfig", pod.DNSConfig != nil}, {"runtimeClassName", pod.RuntimeClassName != nil}, {"nodeName", pod.NodeName != ""},
		{"serviceAccountName", pod.ServiceAccountName != ""},
	} {
		if field.isSet {
			k.report(fault.Conflict, "%s sets %s", w.name, field.name)
		}
	}
	if w.replicas == 0 {
		k.report(fault.Conflict, "%s is scaled to zero", w.name)
	}
	settings.Replicas, settings.PriorityClass, settings.TopologySpreadConstraints = max(w.replicas, 1), pod.PriorityClassName, pod.TopologySpreadConstraints
	// etcd is tied to the node with its data in another way, and karmadactl's label would keep further members off other nodes.
	settings.NodeSelector = pod.NodeSelector
	if value, marked := pod.NodeSelector["karmada.io/etcd"]; marked && value == "" {
		settings.NodeSelector = without(pod.NodeSelector, "karmada.io/etcd")
	}
	settings.PodLabels = without(w.pod.Labels, append(slices.Collect(maps.Keys(w.selector.MatchLabels)), "app", "apiserver", "app.kubernetes.io/managed-by")...)
	settings.PodAnnotations = without(w.pod.Annotations, "kubectl.kubernetes.io/restartedAt")
	own := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}
	if !equality.Semantic.DeepEqual(container.Resources, own) {
		settings.Resources = container.Resources
	}
	settings.Affinity = addedAffinity(pod.Affinity, w.pod.Labels)
	settings.Tolerations = except(pod.Tolerations, func(t corev1.Toleration) bool {
		return t == corev1.Toleration{Effect: corev1.TaintEffectNoExecute, Operator: corev1.TolerationOpExists} || t.Key == "node-role.kubernetes.io/master"
	})
	settings.Env = except(container.Env, func(v corev1.EnvVar) bool {
		return slices.Contains([]string{"POD_NAME", "POD_IP", "KARMADA_ETCD_NAME"}, v.Name)
	})
	encryption := w.mountOf(w.flag(encryptionFlag))
	settings.ExtraVolumeMounts = except(container.VolumeMounts, func(m corev1.VolumeMount) bool {
		return isToolsMount(m) || m.SubPath != "" && m.MountPath == encryption.MountPath
	})
	settings.ExtraVolumes = except(pod.Volumes, func(v corev1.Volume) bool {
		return !slices.ContainsFunc(settings.ExtraVolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == v.Name })
	})
	for _, budget := range k.Objects.Budgets {
		if budget.Name == w.name {
			settings.DisruptionBudget = config.DisruptionBudget{MinAvailable: budget.Spec.MinAvailable, MaxUnavailable: budget.Spec.MaxUnavailable}
		}
	}
}

// addedAffinity drops a rule that keeps a component's pods apart, since karmada-install has its own.
func addedAffinity(affinity *corev1.Affinity, own labels.Set) *corev1.Affinity {
	added := ptr.Deref(affinity, corev1.Affinity{})
	if apart := added.PodAntiAffinity; apart != nil {
		terms := slices.Clone(apart.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, preferred := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.PodAffinityTerm)
		}
		if len(terms) == 1 && terms[0].TopologyKey == corev1.LabelHostname {
			if selector, err := metav1.LabelSelectorAsSelector(terms[0].LabelSelector); err == nil && (selector.Matches(own) || strings.HasPrefix(selector.String(), "app in (")) {
				added.PodAntiAffinity = nil
			}
		}
	}
	if added == (corev1.Affinity{}) {
		return nil
	}
	return &added
}

func except[T any](values []T, isOwn func(T) bool) (kept []T) {
	for _, value := range values {
		if !isOwn(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

func without(values map[string]string, keys ...string) map[string]string {
	values = maps.Clone(values)
	maps.DeleteFunc(values, func(key, _ string) bool { return slices.Contains(keys, key) })
	if len(values) == 0 {
		return nil
	}
	return values
}
