package imagepull

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/bundle"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// pullPlan is what is decided before anything changes: which nodes need which images, and by which routes.
type pullPlan struct {
	Request
	targets []*target
	// skipped says of each other node why it gets nothing.
	skipped []string
	notes   []event.Notice
	// bundle is nil unless the images come from one.
	bundle *bundle.Bundle
	// engine runs the cluster, if that is a kind cluster on this machine.
	engine kind.Engine
	finder kind.Finder
}

// newPullPlan changes nothing, and its errors are refusals. The caller must close it.
func newPullPlan(ctx context.Context, req Request, nodes []*corev1.Node) (*pullPlan, error) {
	p := &pullPlan{Request: req}
	for _, node := range nodes {
		if t := newTarget(node, req.Pods); t != nil {
			p.targets = append(p.targets, t)
		} else {
			p.skipped = append(p.skipped, node.Name+" "+whyUnusable(node, req.Pods))
		}
	}
	if len(p.incomplete()) > 0 {
		p.addImagesOfRunningPods(ctx)
	}
	p.findRebuilt(ctx)
	if err := p.openBundle(); err != nil {
		return nil, err
	}
	if err := p.chooseRoutes(ctx, nodes); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// addImagesOfRunningPods adds what a node's status may not list: the images that are running on it.
// It only saves time, so an error is ignored.
func (p *pullPlan) addImagesOfRunningPods(ctx context.Context) {
	pods, err := p.Cluster.CoreV1().Pods(p.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return
	}
	byName := map[string]*target{}
	for _, t := range p.targets {
		byName[t.node.Name] = t
	}
	for _, pod := range pods.Items {
		if t := byName[pod.Spec.NodeName]; t != nil && kube.PodReady(&pod) {
			for _, container := range pod.Spec.Containers {
				t.listed[kube.FullImageName(container.Image)] = true
			}
		}
	}
}

func (p *pullPlan) openBundle() (err error) {
	switch {
	case p.Settings.Bundle == "":
		return nil
	case p.Settings.PullVia == config.RouteKubelet:
		return fault.Usagef("--pull-via kubelet cannot load a bundle, because the kubelet pulls only from registries").Hintf("Leave out --pull-via.")
	case p.Settings.PullPolicy == corev1.PullAlways:
		return fault.Usagef("--image-pull-policy Always contacts the registry at every start, so it cannot be used with a bundle").Hintf("Use IfNotPresent.")
	}
	p.bundle, err = bundle.Open(p.Settings.Bundle)
	return err
}

func (p *pullPlan) close() {
	if p.bundle != nil {
		p.bundle.Close()
	}
}

// incomplete lists the targets that may be missing an image.
func (p *pullPlan) incomplete() []*target {
	return slices.DeleteFunc(slices.Clone(p.targets), func(t *target) bool { return len(t.missing()) == 0 })
}

// notices says which route each node takes, and why.
func (p *pullPlan) notices() []event.Notice {
	var reasons []string
	nodes := map[string][]string{}
	for _, t := range p.incomplete() {
		first := t.routes[0]
		reason := fmt.Sprintf("by %s: %s", first.description(), first.reason())
		if nodes[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodes[reason] = append(nodes[reason], t.node.Name)
	}
	notices := slices.Clone(p.notes)
	for _, reason := range reasons {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: fmt.Sprintf("Images reach %s %s.", fault.FirstFew(nodes[reason]), reason)})
	}
	if len(p.targets) == 0 {
		notices = append(notices, event.Notice{Level: event.LevelWarning, Text: "No node gets any image: " + cmp.Or(fault.FirstFew(p.skipped),
			"the cluster has no nodes") + "."})
	} else if len(reasons) > 0 && len(p.skipped) > 0 {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: "Other nodes get no images: " + fault.FirstFew(p.skipped) + "."})
	}
	return notices
}
