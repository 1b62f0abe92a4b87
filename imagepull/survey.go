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

// survey is what is settled before anything changes: which nodes need which images, and by which routes.
type survey struct {
	Request
	targets []*target
	// passedOver says of each other node why it gets nothing.
	passedOver []string
	remarks    []event.Notice
	// bundle is nil unless the images come from one.
	bundle *bundle.Bundle
	// engine runs the cluster, if that is a kind cluster on this machine.
	engine kind.Engine
	finder kind.Finder
}

// newSurvey changes nothing, and its errors are refusals. The caller must close it.
func newSurvey(ctx context.Context, req Request, nodes []*corev1.Node) (*survey, error) {
	s := &survey{Request: req}
	for _, node := range nodes {
		if t := newTarget(node, req.Pods); t != nil {
			s.targets = append(s.targets, t)
		} else {
			s.passedOver = append(s.passedOver, node.Name+" "+whyNone(node, req.Pods))
		}
	}
	if len(s.lacking()) > 0 {
		s.creditRunningPods(ctx)
	}
	s.findRebuilt(ctx)
	if err := s.openBundle(); err != nil {
		return nil, err
	}
	if err := s.chooseRoutes(ctx, nodes); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// creditRunningPods adds what a node's status may not list: the images that are running on it.
// It only saves time, so an error is no matter.
func (s *survey) creditRunningPods(ctx context.Context) {
	pods, err := s.Cluster.CoreV1().Pods(s.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Running"})
	if err != nil {
		return
	}
	byName := map[string]*target{}
	for _, t := range s.targets {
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

func (s *survey) openBundle() (err error) {
	switch {
	case s.Settings.Bundle == "":
		return nil
	case s.Settings.PullVia == config.RouteKubelet:
		return fault.Usagef("--pull-via kubelet cannot load a bundle, because the kubelet pulls only from registries").Hintf("Leave out --pull-via.")
	case s.Settings.PullPolicy == corev1.PullAlways:
		return fault.Usagef("--image-pull-policy Always asks the registry at every start, which defeats a bundle").Hintf("Use IfNotPresent.")
	}
	s.bundle, err = bundle.Open(s.Settings.Bundle)
	return err
}

func (s *survey) close() {
	if s.bundle != nil {
		s.bundle.Close()
	}
}

// lacking lists the targets that may be missing an image.
func (s *survey) lacking() []*target {
	return slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return len(t.missing()) == 0 })
}

// notices says which route each node takes, and why.
func (s *survey) notices() []event.Notice {
	var reasons []string
	nodes := map[string][]string{}
	for _, t := range s.lacking() {
		first := t.routes[0]
		reason := fmt.Sprintf("by %s: %s", first.how(), first.why())
		if nodes[reason] == nil {
			reasons = append(reasons, reason)
		}
		nodes[reason] = append(nodes[reason], t.node.Name)
	}
	notices := slices.Clone(s.remarks)
	for _, reason := range reasons {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: fmt.Sprintf("Images reach %s %s.", fault.Abridge(nodes[reason]), reason)})
	}
	if len(s.targets) == 0 {
		notices = append(notices, event.Notice{Level: event.LevelWarning, Text: "No node gets any image: " + cmp.Or(fault.Abridge(s.passedOver), "there is none") + "."})
	} else if len(reasons) > 0 && len(s.passedOver) > 0 {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: "Other nodes get no images: " + fault.Abridge(s.passedOver) + "."})
	}
	return notices
}
