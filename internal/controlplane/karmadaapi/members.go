package karmadaapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ProxyTo reaches a member through Karmada.
func ProxyTo(karmada *kube.Cluster, member string) (*kube.Cluster, error) {
	return karmada.Under(fmt.Sprintf("/apis/%s/clusters/%s/proxy", clusterv1alpha1.GroupVersion, member))
}

// Agents lists the karmada-agent Deployments on a member, whichever control plane they work for.
func Agents(ctx context.Context, cluster *kube.Cluster) ([]appsv1.Deployment, error) {
	list, err := cluster.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: kube.Named(string(config.NameAgent)).Fields})
	if err != nil {
		return nil, fmt.Errorf("cannot look for an agent on the member: %w", err)
	}
	return list.Items, nil
}

// WorksFor reports whether an agent is that of a member.
func WorksFor(agent *appsv1.Deployment, member string) bool {
	return slices.ContainsFunc(agent.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), "--cluster-name="+member)
	})
}

// AgentOf fails if the member has none.
func AgentOf(ctx context.Context, cluster *kube.Cluster, member string) (appsv1.Deployment, error) {
	agents, err := Agents(ctx, cluster)
	if i := slices.IndexFunc(agents, func(agent appsv1.Deployment) bool { return WorksFor(&agent, member) }); i >= 0 {
		return agents[i], nil
	}
	return appsv1.Deployment{}, cmp.Or(err, errors.New("it runs no agent"))
}
