package imagepull

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// target is a node that could run some of the pods.
type target struct {
	node        *corev1.Node
	images      []string
	tolerations []corev1.Toleration
	// listed holds the full names of the images that the API shows on the node.
	// An absent name proves nothing: the status is delayed and truncated.
	listed map[string]bool
	// rebuilt are the images of which the engine that runs this kind node may have another build.
	rebuilt []string
	// routes are tried in order. A node that lacks nothing has none.
	routes []route
}

// newTarget returns nil for a node that could run none of the pods.
func newTarget(node *corev1.Node, pods []corev1.PodSpec) *target {
	t := &target{node: node, listed: map[string]bool{}}
	for i := range pods {
		if !kube.CouldRun(node, &pods[i]) {
			continue
		}
		// The tolerations of any pod that could run here also suit the pods that pull.
		t.tolerations = pods[i].Tolerations
		for _, container := range slices.Concat(pods[i].InitContainers, pods[i].Containers) {
			if !slices.ContainsFunc(t.images, func(image string) bool { return kube.FullImageName(image) == kube.FullImageName(container.Image) }) {
				t.images = append(t.images, container.Image)
			}
		}
	}
	if len(t.images) == 0 {
		return nil
	}
	for _, image := range node.Status.Images {
		for _, name := range image.Names {
			t.listed[kube.FullImageName(name)] = true
		}
	}
	return t
}

func (t *target) has(image string) bool {
	return t.listed[kube.FullImageName(image)] && !slices.Contains(t.rebuilt, image)
}

func (t *target) arch() string { return t.node.Status.NodeInfo.Architecture }

// missing lists the images that the node is not known to have.
func (t *target) missing() []string { return slices.DeleteFunc(slices.Clone(t.images), t.has) }

// newTracker reports the first state of each of the node's images.
func (t *target) newTracker(asked config.Route, emit event.Sink) *progress.Node {
	tracker := progress.NewNode(t.node.Name, emit)
	if len(t.routes) > 0 {
		asked = t.routes[0].name()
	}
	for _, image := range t.images {
		state := event.PullQueued
		if t.has(image) {
			state = event.PullCached
		}
		tracker.Add(image, asked, state)
	}
	return tracker
}

func (t *target) placement(req Request) pod.Placement {
	setsNoUser := func(spec corev1.PodSpec) bool {
		return spec.SecurityContext != nil && spec.SecurityContext.RunAsUser == nil
	}
	return pod.Placement{
		Cluster: req.Cluster, Namespace: req.Namespace, Owner: req.Owner, Node: t.node,
		Tolerations: t.tolerations, PullSecrets: req.pullSecrets(), AssignsUsers: slices.ContainsFunc(req.Pods, setsNoUser),
	}
}

// whyUnusable says why a node could run none of the pods, or returns "" if it could run one.
func whyUnusable(node *corev1.Node, pods []corev1.PodSpec) (why string) {
	for i := range pods {
		why = kube.WhyNotOn(node, &pods[i])
		if why == "" {
			break
		}
	}
	return why
}

func (r Request) pullSecrets() []corev1.LocalObjectReference {
	var secrets []corev1.LocalObjectReference
	for _, spec := range r.Pods {
		for _, secret := range spec.ImagePullSecrets {
			if !slices.Contains(secrets, secret) {
				secrets = append(secrets, secret)
			}
		}
	}
	return secrets
}
