package steps

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/kindfleet"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// installOnKind is two operations in a row. The clusters are created, and then Karmada is installed and the members join.
func installOnKind(request controlplane.Request) engine.Operation {
	clusters := kindfleet.NewClusters(request)
	members := clusters.Set.Members()
	installAndJoin := engine.Deferred(request, clusters.Request, func(request controlplane.Request) engine.Operation {
		k := &kindfleet.Members{Set: clusters.Set}
		var addresses []controlplane.Step
		if request.Stored != nil {
			addresses = append(addresses, karmadaStep("member-addresses", "Addresses of other kind members", k.UpdateAddresses).After("verify-api", "verify-webhook"))
		}
		op := install("install", request, k.Install, addresses, joinKindMembers(k, members, &request.Config))
		op.Plan = func(ctx context.Context) (engine.Plan, error) {
			plan, err := reconcile.PlanInstall(ctx, request)
			plan.Offline = nil // the first operation starts the host
			return plan, err
		}
		return op
	})
	return createKindClusters(clusters, &request.Config).Then(installAndJoin).Then(engine.Operation{Finish: clusters.Finish})
}

func createKindClusters(k *kindfleet.Clusters, c *config.Config) engine.Operation {
	const nodeImage, host = "kind-image", "kind-host"
	steps := []engine.Step{
		{ID: nodeImage, Title: "Node image", Do: k.PullNodeImage},
		{ID: "kind-preload", Title: "Karmada's images", Do: k.PreloadImages},
		{ID: host, Title: "Cluster " + k.Set.Host().Name, Needs: []string{nodeImage}, Do: k.CreateOrStart(k.Set.Host())},
	}
	for _, cluster := range k.Set.Members() {
		steps = append(steps, engine.Step{ID: "kind-" + cluster.Member, Title: "Cluster " + cluster.Name, Needs: []string{nodeImage}, Do: k.CreateOrStart(cluster)})
	}
	steps = append(steps, engine.Step{ID: "kind-nodes", Title: "Host's nodes are Ready", Needs: []string{host}, Timeout: c.Timeout.Duration(), Do: k.AwaitHost})
	return engine.Operation{
		Command: "install", Target: c.HostCluster.Context + "/" + c.Namespace(), Plan: k.Plan,
		Phases: []engine.Phase{{Name: event.PhaseKind, Do: k.Begin, Steps: steps}},
	}
}

func joinKindMembers(k *kindfleet.Members, members []*kind.Cluster, c *config.Config) (steps []controlplane.Step) {
	for _, cluster := range members {
		if !slices.ContainsFunc(c.Members, func(listed config.Member) bool { return listed.Name == cluster.Member && listed.HasCredentials() }) {
			steps = append(steps, step("join-"+cluster.Member, "Member "+cluster.Member, k.Join(cluster, joinList)))
		}
	}
	return steps
}
