package imagepull

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// chooseRoutes gives each node that may lack an image its routes, best first.
func (s *survey) chooseRoutes(ctx context.Context, nodes []*corev1.Node) error {
	var socketOwner string
	if s.Settings.CRISocket != "" && s.allows(config.RouteCRI) && len(s.lacking()) > 0 {
		var err error
		if socketOwner, err = s.socketOwner(ctx, nodes); err != nil {
			return err
		}
	}
	for _, t := range s.lacking() {
		if t.node.Name == socketOwner {
			t.routes = append(t.routes, viaSocket{})
		}
		if err := s.offerKind(ctx, t); err != nil {
			return err
		}
		if s.allows(config.RouteCRI) && len(s.relayImages(t)) > 0 {
			t.routes = append(t.routes, viaRelay{})
		}
		if s.allows(config.RouteKubelet) && s.bundle == nil {
			t.routes = append(t.routes, viaKubelet{})
		}
		if err := s.checkReachable(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) allows(route config.Route) bool { return s.automatic() || s.Settings.PullVia == route }

func (s *survey) automatic() bool {
	return s.Settings.PullVia == config.RouteAuto || s.Settings.PullVia == ""
}

func (s *survey) offerKind(ctx context.Context, t *target) error {
	demanded := s.Settings.PullVia == config.RouteKindLoad
	if !demanded && (!kind.Is(t.node) || !s.allows(config.RouteCRI)) {
		return nil
	}
	container, err := s.finder.Find(ctx, t.node)
	switch {
	case err != nil && demanded:
		return fault.Refusef("--pull-via kind-load cannot reach %s: %v", t.node.Name, err).
			Hintf("It needs a kind cluster in this machine's container engine. --pull-via auto finds another route.")
	case err != nil:
		if len(s.remarks) == 0 {
			s.remarks = append(s.remarks, event.Notice{Level: event.LevelInfo, Text: "This is a kind cluster, but not one to enter from here: " + err.Error()})
		}
		return nil
	}
	s.engine = container.Engine
	if s.allows(config.RouteKindLoad) {
		t.routes = append(t.routes, viaKindLoad{container})
	}
	if s.allows(config.RouteCRI) {
		t.routes = append(t.routes, viaKindExec{container: container})
	}
	return nil
}

// checkReachable refuses a node that its routes cannot fill.
func (s *survey) checkReachable(ctx context.Context, t *target) error {
	name := t.node.Name
	if s.bundle == nil {
		if len(t.routes) == 0 {
			return fault.Refusef("--pull-via %s has no way into %s", s.Settings.PullVia, name).Hintf("Name an image with Alpine's BusyBox in --relay-image.")
		}
		return nil
	}
	for _, image := range t.missing() {
		if _, err := s.bundle.Resolve(ctx, image, t.arch()); err != nil {
			return fault.Refusef("%v, which %s needs", err, name).Hintf(
				"Give the same version, addon and image flags as to `images save`, and save with --platform linux/%s. The bundle holds %s.",
				t.arch(), s.bundled())
		}
	}
	if runtime := t.node.Status.NodeInfo.ContainerRuntimeVersion; !strings.HasPrefix(runtime, "containerd://") {
		return fault.Refusef("only containerd takes images from a bundle, and %s runs %s", name, runtime).
			Hintf("A bundle is an OCI archive: copy its images to the nodes with the runtime's own tools, and add --pull-via none.")
	}
	if len(t.routes) == 0 {
		return fault.Refusef("the bundle's images have no way into %s", name).Hintf(
			"Name with --relay-image an Alpine-based image that the nodes have or can get, or run this on the node with --cri-socket.")
	}
	return nil
}

func (s *survey) bundled() string {
	var held []string
	for _, image := range s.bundle.Images {
		held = append(held, image.Name+" ("+image.Arch+")")
	}
	slices.Sort(held)
	return strings.Join(held, ", ")
}
