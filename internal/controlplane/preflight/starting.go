package preflight

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// AwaitNodes waits, within the step timeout, for nodes that are starting and that the install cannot do without.
// If it has waited, it has updated Nodes. If they stay as they are, the nodes check says so.
func (h *Host) AwaitNodes(ctx context.Context, cluster *kube.Cluster, c *config.Config, stored *state.State, emit event.Sink) (waited bool) {
	if len(h.awaited(c, stored)) == 0 {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := "with no time limit"
	if timeout := c.Timeout.Duration(); timeout > 0 {
		limit = "up to " + timeout.String()
		defer time.AfterFunc(timeout, cancel).Stop()
	}
	nodes, said := kube.Watch[*corev1.Node](ctx, cluster.CoreV1().Nodes(), kube.Selector{}), ""
	_ = kube.Until(ctx, func() (bool, error) {
		h.Nodes = nil
		for _, node := range nodes.Items() {
			h.Nodes = append(h.Nodes, *node)
		}
		awaited := fault.FirstFew(h.awaited(c, stored))
		if awaited != "" && awaited != said {
			said = awaited
			emit.Infof("Waiting %s for a node that is starting: %s", limit, awaited)
		}
		return awaited == "", nil
	}, nodes)
	return true
}

// awaited describes the starting nodes that some component needs.
func (h *Host) awaited(c *config.Config, stored *state.State) (reasons []string) {
	started := &Host{nodesHidden: h.nodesHidden}
	for _, node := range h.Nodes {
		started.Nodes = append(started.Nodes, kube.AsStarted(node, time.Now()))
	}
	p := manifests.Builder{Config: c}
	if stored != nil {
		p.Facts = stored.Facts
	}
	started.place(&p.Facts, c, stored)
	for _, name := range c.Enabled() {
		pod, needed := p.Pod(name).Spec, 1
		if name == config.NameEtcd {
			needed = p.EtcdMembers()
		}
		if len(h.eligible(&pod)) >= needed || len(started.eligible(&pod)) < needed {
			continue
		}
		for i, node := range h.Nodes {
			reason := node.Name + " " + kube.WhyStarting(&node)
			if !kube.CouldRun(&node, &pod) && kube.CouldRun(&started.Nodes[i], &pod) && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons
}
