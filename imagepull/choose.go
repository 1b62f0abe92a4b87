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

// chooseRoutes sets the routes of each node that may lack an image, best first.
func (p *pullPlan) chooseRoutes(ctx context.Context, nodes []*corev1.Node) error {
	var socketOwner string
	if p.Settings.CRISocket != "" && p.allows(config.RouteCRI) && len(p.incomplete()) > 0 {
		var err error
		if socketOwner, err = p.socketOwner(ctx, nodes); err != nil {
			return err
		}
	}
	for _, t := range p.incomplete() {
		if t.node.Name == socketOwner {
			t.routes = append(t.routes, viaSocket{})
		}
		if err := p.addKindRoutes(ctx, t); err != nil {
			return err
		}
		if p.allows(config.RouteCRI) && len(p.relayImages(t)) > 0 {
			t.routes = append(t.routes, viaRelay{})
		}
		if p.allows(config.RouteKubelet) && p.bundle == nil {
			t.routes = append(t.routes, viaKubelet{})
		}
		if err := p.checkReachable(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (p *pullPlan) allows(route config.Route) bool {
	return p.automatic() || p.Settings.PullVia == route
}

func (p *pullPlan) automatic() bool {
	return p.Settings.PullVia == config.RouteAuto || p.Settings.PullVia == ""
}

func (p *pullPlan) addKindRoutes(ctx context.Context, t *target) error {
	required := p.Settings.PullVia == config.RouteKindLoad
	if !required && (!kind.IsKindNode(t.node) || !p.allows(config.RouteCRI)) {
		return nil
	}
	container, err := p.finder.Find(ctx, t.node)
	switch {
	case err != nil && required:
		return fault.Refusef("--pull-via kind-load cannot reach %s: %v", t.node.Name, err).
			Hintf("It needs a kind cluster in this machine's container engine. --pull-via auto finds another route.")
	case err != nil:
		if len(p.notes) == 0 {
			p.notes = append(p.notes, event.Notice{Level: event.LevelInfo, Text: "This is a kind cluster, but this machine cannot reach its containers: " + err.Error()})
		}
		return nil
	}
	p.engine = container.Engine
	if p.allows(config.RouteKindLoad) {
		t.routes = append(t.routes, viaKindLoad{container})
	}
	if p.allows(config.RouteCRI) {
		t.routes = append(t.routes, viaKindExec{container: container})
	}
	return nil
}

// checkReachable refuses a node that no route can bring its images to.
func (p *pullPlan) checkReachable(ctx context.Context, t *target) error {
	name := t.node.Name
	if p.bundle == nil {
		if len(t.routes) == 0 {
			return fault.Refusef("--pull-via %s cannot reach %s", p.Settings.PullVia, name).Hintf("Set --relay-image to an image that has Alpine's BusyBox.")
		}
		return nil
	}
	for _, image := range t.missing() {
		if _, err := p.bundle.Resolve(ctx, image, t.arch()); err != nil {
			return fault.Refusef("%v, which %s needs", err, name).Hintf(
				"Give the same version, addon and image flags as to `images save`, and save with --platform linux/%s. The bundle holds %s.",
				t.arch(), p.bundleContents())
		}
	}
	if runtime := t.node.Status.NodeInfo.ContainerRuntimeVersion; !strings.HasPrefix(runtime, "containerd://") {
		return fault.Refusef("only containerd can load images from a bundle, and %s runs %s", name, runtime).
			Hintf("A bundle is an OCI archive: copy its images to the nodes with the runtime's own tools, and add --pull-via none.")
	}
	if len(t.routes) == 0 {
		return fault.Refusef("no route can load the bundle's images onto %s", name).Hintf(
			"Set --relay-image to an Alpine-based image that the nodes have or can pull, or run this on the node with --cri-socket.")
	}
	return nil
}

func (p *pullPlan) bundleContents() string {
	var held []string
	for _, image := range p.bundle.Images {
		held = append(held, image.Name+" ("+image.Arch+")")
	}
	slices.Sort(held)
	return strings.Join(held, ", ")
}
