package status

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

const apiTimeout = 4 * time.Second

// Members asks the Karmada API, through the host, for the joined clusters.
func Members(ctx context.Context, host *kube.Cluster, p manifests.Builder) ([]report.Member, error) {
	members := []report.Member{}
	karmada, err := karmadaapi.Connect(host, p)
	if err != nil {
		return members, err
	}
	defer karmada.HTTP.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()

	answer, err := karmada.Discovery().RESTClient().Get().AbsPath("/apis", clusterv1alpha1.GroupVersion.String(), "clusters").MaxRetries(0).Do(ctx).Raw()
	if err != nil {
		return members, errors.New(fault.Reason(err))
	}
	var clusters clusterv1alpha1.ClusterList
	if err := json.Unmarshal(answer, &clusters); err != nil {
		return members, err
	}
	silent, err := rollout.SilentAgents(ctx, karmada, clusters.Items...)
	for _, cluster := range clusters.Items {
		member := report.Member{Name: cluster.Name, Mode: string(cluster.Spec.SyncMode), Version: cluster.Status.KubernetesVersion}
		switch ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); {
		case silent[cluster.Name] != "":
			member.Cause = silent[cluster.Name]
		case ready == nil:
			member.Cause = "it has not reported yet"
		case ready.Status != metav1.ConditionTrue:
			member.Cause = ready.Message
		default:
			member.Ready = true
		}
		members = append(members, member)
	}
	return members, err
}
