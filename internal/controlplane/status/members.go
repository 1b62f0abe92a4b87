package status

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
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
		members = append(members, MemberOf(&cluster, silent[cluster.Name]))
	}
	return members, err
}

// MemberOf describes a Cluster. silence is what rollout.SilentAgents says of it.
func MemberOf(cluster *clusterv1alpha1.Cluster, silence string) report.Member {
	member := report.Member{
		Name: cluster.Name, Mode: string(cluster.Spec.SyncMode), Version: cluster.Status.KubernetesVersion,
		Provider: cluster.Spec.Provider, Region: cluster.Spec.Region, Zones: cluster.Spec.Zones, Drained: karmadaapi.IsDrained(cluster),
	}
	switch ready := meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady); {
	case silence != "":
		member.Cause = silence
	case ready == nil:
		member.Cause = "it has not reported yet"
	case ready.Status != metav1.ConditionTrue:
		member.Cause, member.Since = ready.Message, ready.LastTransitionTime.Time
	default:
		member.Ready, member.Since = true, ready.LastTransitionTime.Time
	}
	for _, taint := range cluster.Spec.Taints {
		member.Taints = append(member.Taints, taint.ToString())
	}
	if nodes := cluster.Status.NodeSummary; nodes != nil {
		member.Nodes, member.ReadyNodes = int(nodes.TotalNum), int(nodes.ReadyNum)
	}
	if summary := cluster.Status.ResourceSummary; summary != nil {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods} {
			if allocatable, found := summary.Allocatable[name]; found {
				requested := summary.Allocated[name]
				member.Capacity = append(member.Capacity, report.Capacity{
					Resource: string(name), Requested: requested.AsApproximateFloat64(), Allocatable: allocatable.AsApproximateFloat64(),
				})
			}
		}
	}
	return member
}
