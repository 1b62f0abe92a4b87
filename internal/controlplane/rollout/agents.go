package rollout

import (
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// agentLeaseSeconds is the agent's default.
const agentLeaseSeconds = 40

// SilentAgents says, by member, which agents have let their Lease run out. Only an agent
// writes its Cluster's status, so that may go on saying Ready long after the agent has died.
func SilentAgents(ctx context.Context, karmada *kube.Cluster, clusters ...clusterv1alpha1.Cluster) (map[string]string, error) {
	clusters = slices.DeleteFunc(slices.Clone(clusters), func(c clusterv1alpha1.Cluster) bool { return c.Spec.SyncMode != clusterv1alpha1.Pull })
	if len(clusters) == 0 {
		return nil, nil
	}
	now, err := karmada.Now(ctx)
	if err != nil {
		return nil, err
	}
	leases, err := karmada.CoordinationV1().Leases(names.NamespaceKarmadaCluster).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	silent := map[string]string{}
	for _, cluster := range clusters {
		last, seconds := cluster.CreationTimestamp.Time, int32(agentLeaseSeconds)
		if i := slices.IndexFunc(leases.Items, func(lease coordinationv1.Lease) bool { return lease.Name == cluster.Name }); i >= 0 {
			// Its renewTime is by the member's clock, which may differ.
			last, seconds = kube.LastWritten(&leases.Items[i]), ptr.Deref(leases.Items[i].Spec.LeaseDurationSeconds, seconds)
		} else if ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); ready != nil {
			last = ready.LastTransitionTime.Time // the first Lease comes with the first status
		}
		if age := now.Sub(last); age > time.Duration(seconds)*time.Second {
			silent[cluster.Name] = fmt.Sprintf("its agent has not renewed its Lease for %s", duration.HumanDuration(age))
		}
	}
	return silent, nil
}
