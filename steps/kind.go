package steps

import (
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// installOnKind is three operations in a row: the clusters are created, Karmada is installed, and the members join.
func installOnKind(request Request) engine.Operation {
	clusters := fleet.NewKindClusters(request)
	members := clusters.Set.Members()
	installAndJoin := engine.Deferred(unopened("install", request), clusters.OpenInstall, func(r *controlplane.Reconciler) engine.Operation {
		k := &fleet.KindMembers{Reconciler: r, Set: clusters.Set}
		verification := verifySteps(r)
		if r.Stored != nil {
			verification = append(verification, r.Step("member-addresses", "Addresses of other kind members", r.InKarmada(k.UpdateAddresses), "verify-api", "verify-webhook"))
		}
		return withMembers(install(r, verification), r, joinKindMembers(k, members)...).Then(engine.Operation{Finish: k.Finish})
	})
	return createKindClusters(clusters, &request.Config).Then(installAndJoin).Then(engine.Operation{Finish: clusters.Finish})
}

func createKindClusters(k *fleet.KindClusters, c *config.Config) engine.Operation {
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

func joinKindMembers(k *fleet.KindMembers, members []*kind.Cluster) (steps []engine.Step) {
	for _, cluster := range members {
		if !slices.ContainsFunc(k.Config.Members, func(listed config.Member) bool { return listed.Name == cluster.Member && listed.HasCredentials() }) {
			steps = append(steps, k.Step("join-"+cluster.Member, "Member "+cluster.Member, k.Join(cluster)))
		}
	}
	return steps
}
