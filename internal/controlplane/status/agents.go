package status

import (
	"context"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// agentsInterval keeps a report that is watched from asking every pull member each time.
const agentsInterval = time.Minute

// agentVersions remembers those that were last read, by member.
type agentVersions struct {
	readAt time.Time
	known  sync.Map
}

// add leaves out a member that Karmada's proxy does not reach.
func (a *agentVersions) add(ctx context.Context, karmada *kube.Cluster, members []report.Member) {
	if time.Since(a.readAt) > agentsInterval {
		a.readAt = time.Now()
		ctx, cancel := context.WithTimeout(ctx, addressTimeout)
		defer cancel()
		_ = kube.Parallel(ctx, members, func(ctx context.Context, member report.Member) error {
			if member.Ready && member.Mode == string(clusterv1alpha1.Pull) {
				a.known.Store(member.Name, agentVersion(ctx, karmada, member.Name))
			}
			return nil
		})
	}
	for i, member := range members {
		if version, found := a.known.Load(member.Name); found {
			members[i].AgentVersion = version.(string)
		}
	}
}

func agentVersion(ctx context.Context, karmada *kube.Cluster, member string) string {
	cluster, err := karmadaapi.ProxyTo(karmada, member)
	if err != nil {
		return ""
	}
	agent, err := karmadaapi.AgentOf(ctx, cluster, member)
	if err != nil {
		return ""
	}
	return config.TagOf(agent.Spec.Template.Spec.Containers[0].Image)
}
