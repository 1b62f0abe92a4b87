package imagepull

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/event"
)

// survey is what is settled before anything changes: which nodes need which images, and by which routes.
type survey struct {
	Request
	targets []*target
	// passedOver says of each other node why it gets nothing.
	passedOver []string
}

func newSurvey(_ context.Context, req Request, nodes []*corev1.Node) (*survey, error) {
	s := &survey{Request: req}
	for _, node := range nodes {
		if t := newTarget(node, req.Pods); t != nil {
			s.targets = append(s.targets, t)
		} else {
			s.passedOver = append(s.passedOver, node.Name+" "+whyNone(node, req.Pods))
		}
	}
	for _, t := range s.targets {
		switch req.Settings.PullVia {
		case config.RouteCRI:
			t.routes = []route{viaRelay{}}
		case config.RouteKubelet:
			t.routes = []route{viaKubelet{}}
		default:
			t.routes = []route{viaRelay{}, viaKubelet{}}
		}
	}
	return s, nil
}

func (s *survey) close() {}

func (s *survey) automatic() bool {
	return s.Settings.PullVia == config.RouteAuto || s.Settings.PullVia == ""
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
	var notices []event.Notice
	for _, reason := range reasons {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: fmt.Sprintf("Images reach %s %s.", some(nodes[reason]), reason)})
	}
	if len(reasons) > 0 && len(s.passedOver) > 0 {
		notices = append(notices, event.Notice{Level: event.LevelInfo, Text: "Other nodes get no images: " + some(s.passedOver) + "."})
	}
	return notices
}

// some lists the first few items.
func some(items []string) string {
	const shown = 3
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}
