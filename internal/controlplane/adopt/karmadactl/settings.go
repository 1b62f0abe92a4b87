package karmadactl

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
)

// oldest is the first release whose objects have the names and the layout that this package reads.
var oldest = version.MajorMinor(1, 15)

// ownVolumes are those that karmadactl gives its pods.
var ownVolumes = []string{"karmada-config", "k8s-certs", "karmada-cert", "karmada-webhook-cert", "etcd-cert", "etcd-config", manifests.EtcdVolume}

// readSettings fills the config with whatever differs from karmadactl's defaults.
func (in *Install) readSettings(workloads map[config.Name]workload) {
	c := &in.Record.Config
	for _, name := range config.ComponentNames {
		_, found := workloads[name]
		switch addon, isAddon := name.Addon(); {
		case found && isAddon:
			c.Addons = append(c.Addons, addon)
		case !found && !isAddon && name != config.NameEtcd:
			in.refusef("Deployment %s is missing", name)
			return
		}
	}
	api := workloads[config.NameAPIServer].pod.Spec
	servers := valueOf(api.Containers[0], "etcd-servers")
	if _, found := workloads[config.NameEtcd]; !found || !strings.HasPrefix(servers, "https://etcd-0.etcd."+c.Namespace()+".svc") {
		c.Etcd.External = config.ExternalEtcd{Endpoints: strings.Split(servers, ","), KeyPrefix: valueOf(api.Containers[0], "etcd-prefix")}
	} else if valueOf(api.Containers[0], "etcd-prefix") != "" {
		in.refusef("the API server has an --etcd-prefix in its own etcd")
	}
	c.Images.PullPolicy = api.Containers[0].ImagePullPolicy
	for _, secret := range api.ImagePullSecrets {
		c.Images.PullSecrets = append(c.Images.PullSecrets, secret.Name)
	}
	if !in.readImages(func(name config.Name) string { return workloads[name].pod.Spec.Containers[0].Image }) {
		return
	}
	for _, name := range c.Enabled() {
		in.readComponent(name, workloads[name])
	}
}

// readImages prefers a registry to single images, so that an upgrade and a join find theirs there too.
func (in *Install) readImages(imageOf func(config.Name) string) bool {
	c := &in.Record.Config
	controller := imageOf(config.NameControllerManager)
	release, err := version.ParseSemantic(config.TagOf(controller))
	switch {
	case err != nil:
		in.refusef("the image %s does not say which release it is; give the Deployments a release's tag first", controller)
		return false
	case !release.WithPreRelease("").AtLeast(oldest):
		in.refusef("it runs Karmada v%s, and the oldest that can be adopted is v%s", release, oldest)
		return false
	}
	c.KarmadaVersion = "v" + release.String()
	registryOf := func(image string) string { return path.Dir(image) }
	if registry := registryOf(controller); registry != registryOf(c.Image(config.NameControllerManager)) && registry != "." {
		c.Images.PrivateRegistry.Registry = registry
	}
	server := imageOf(config.NameAPIServer)
	if registry := registryOf(server); registry != registryOf(c.Image(config.NameAPIServer)) && registry != "." {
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
	return true
}

func (in *Install) readComponent(name config.Name, w workload) {
	pod, settings := w.pod.Spec, in.Record.Config.Component(name)
	container := pod.Containers[0]
	for _, other := range slices.Concat(pod.Containers[1:], pod.InitContainers) {
		if other.Name != "etcd-init-conf" {
			in.refusef("%s has the added container %s", name, other.Name)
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
			in.refusef("%s sets %s; remove it, and add it back afterwards with spec.patches", name, field.name)
		}
	}
	if w.replicas == 0 {
		in.refusef("%s is scaled to zero", name)
	}
	settings.ExtraArgs = in.addedArgs(name, container)
	settings.Replicas, settings.PriorityClass, settings.TopologySpreadConstraints = w.replicas, pod.PriorityClassName, pod.TopologySpreadConstraints
	// etcd is tied to the node with its data in another way, and that label would keep further members off other nodes.
	settings.NodeSelector = pod.NodeSelector
	if value, marked := pod.NodeSelector["karmada.io/etcd"]; marked && value == "" {
		settings.NodeSelector = without(pod.NodeSelector, "karmada.io/etcd")
	}
	settings.PodLabels = without(w.pod.Labels, "app", "apiserver")
	settings.PodAnnotations = without(w.pod.Annotations, "kubectl.kubernetes.io/restartedAt")
	if own := (corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}); !equality.Semantic.DeepEqual(container.Resources, own) {
		settings.Resources = container.Resources
	}
	settings.Affinity = addedAffinity(pod.Affinity)
	settings.Tolerations = except(pod.Tolerations, func(t corev1.Toleration) bool {
		return t == corev1.Toleration{Effect: corev1.TaintEffectNoExecute, Operator: corev1.TolerationOpExists} || t.Key == "node-role.kubernetes.io/master"
	})
	settings.Env = except(container.Env, func(v corev1.EnvVar) bool { return v.Name == "POD_NAME" || v.Name == "POD_IP" })
	settings.ExtraVolumes = except(pod.Volumes, func(v corev1.Volume) bool { return slices.Contains(ownVolumes, v.Name) })
	settings.ExtraVolumeMounts = except(container.VolumeMounts, func(m corev1.VolumeMount) bool { return slices.Contains(ownVolumes, m.Name) })
}

// addedAffinity drops karmadactl's rule that keeps a component's pods apart, since karmada-install has its own.
func addedAffinity(affinity *corev1.Affinity) *corev1.Affinity {
	added := ptr.Deref(affinity, corev1.Affinity{})
	if apart := added.PodAntiAffinity; apart != nil {
		terms := slices.Clone(apart.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, preferred := range apart.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, preferred.PodAffinityTerm)
		}
		if len(terms) == 1 && terms[0].TopologyKey == corev1.LabelHostname && strings.HasPrefix(metav1.FormatLabelSelector(terms[0].LabelSelector), "app in (") {
			added.PodAntiAffinity = nil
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
