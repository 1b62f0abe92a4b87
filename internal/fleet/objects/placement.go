package objects

import (
	"cmp"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
)

// AffinitiesOf returns every affinity of a placement, for reading or changing. One that has none gets an empty one, which means all members.
func AffinitiesOf(placement *policyv1alpha1.Placement) (all []*policyv1alpha1.ClusterAffinity) {
	if len(placement.ClusterAffinities) == 0 {
		placement.ClusterAffinity = cmp.Or(placement.ClusterAffinity, &policyv1alpha1.ClusterAffinity{})
		return append(all, placement.ClusterAffinity)
	}
	for n := range placement.ClusterAffinities {
		term := &placement.ClusterAffinities[n]
		all = append(all, &term.ClusterAffinity)
		for m := range term.OverflowAffinities {
			all = append(all, &term.OverflowAffinities[m].ClusterAffinity)
		}
	}
	return all
}

// Allows reports whether a placement's affinities match a member.
func Allows(placement policyv1alpha1.Placement, record *clusterv1alpha1.Cluster) bool {
	return slices.ContainsFunc(AffinitiesOf(&placement), func(affinity *policyv1alpha1.ClusterAffinity) bool { return util.ClusterMatches(record, *affinity) })
}
