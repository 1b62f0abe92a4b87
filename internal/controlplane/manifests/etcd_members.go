package manifests

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// This file holds what is needed to change the members of an etcd that runs.

const (
	etcdMembership = "etcd-members"
	// etcd refuses variables of its own names, which begin with ETCD_, beside its flags.
	peersVariable, stateVariable = "INITIAL_CLUSTER", "INITIAL_CLUSTER_STATE"
)

var etcdPod = regexp.MustCompile(`^(?:[a-z-]+-)?etcd-(0|[1-9]\d{0,5})$`)

// ParseEtcdMember is the reverse of EtcdMember.
func ParseEtcdMember(pod string) (int, error) {
	match := etcdPod.FindStringSubmatch(pod)
	if match == nil {
		return 0, fmt.Errorf("%q is not the name of an etcd pod, such as etcd-1", pod)
	}
	return strconv.Atoi(match[1])
}

// AllEtcdMembers lists the numbers of the local members.
func (b Builder) AllEtcdMembers() (members []int) {
	for member := range b.EtcdMembers() {
		members = append(members, member)
	}
	return members
}

// EtcdPeerURL is where the other members reach one.
func (b Builder) EtcdPeerURL(member int) string { return b.etcdURL(b.EtcdMember(member), etcdPeerPort) }

func (b Builder) etcdPeers(members []int) string {
	var peers []string
	for _, member := range members {
		peers = append(peers, b.EtcdMember(member)+"="+b.EtcdPeerURL(member))
	}
	return strings.Join(peers, ",")
}

// EtcdMembership is what a pod with no data reads as it starts: whether it forms a new cluster, and exactly which members there are.
// A pod with data ignores it, and no pod restarts when it changes.
func (b Builder) EtcdMembership(newCluster bool, members []int) *corev1.ConfigMap {
	data := map[string]string{peersVariable: b.etcdPeers(members), stateVariable: "existing"}
	if newCluster {
		data[stateVariable] = "new"
	}
	return &corev1.ConfigMap{ObjectMeta: b.meta(etcdMembership, config.NameEtcd), Data: data}
}

// ChangingEtcd is etcd's StatefulSet while its members change. It replaces no pod, since two voters cannot spare one.
func (b Builder) ChangingEtcd(pods int) *appsv1.StatefulSet {
	set := b.etcdStatefulSet()
	set.Spec.Replicas, set.Spec.UpdateStrategy.Type = new(int32(pods)), appsv1.OnDeleteStatefulSetStrategyType
	return set
}

// CanHavePeers reports whether an etcd pod was started in a way that lets other members join it.
func CanHavePeers(pod *corev1.Pod) bool {
	return slices.Contains(pod.Spec.Containers[0].Command, "--initial-cluster=$("+peersVariable+")")
}
