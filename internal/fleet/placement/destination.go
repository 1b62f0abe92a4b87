package placement

import (
	"context"
	"slices"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/scheduler/framework/plugins/tainttoleration"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/helper"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// destination is where workloads are to run.
type destination struct {
	members []string
	// weights is nil for a whole copy on each member.
	weights objects.Counts
	// failoverAfter is zero if the workloads never fail over. In a failover they go to the other members, or to the standby if none is left.
	failoverAfter time.Duration
	standby       []string
}

// send gives the destination to some workloads, and adds its members to what they need and to the kept objects of their applications.
func (p *Plan) send(workloads []*item, to destination) {
	applications := sets.New[string]()
	for _, i := range workloads {
		i.moves = true
		p.setDestination(i.entry, to)
		applications.Insert(applicationOf(i.entry.from))
	}
	members := slices.Concat(to.members, to.standby)
	for _, needed := range p.needs(workloads...) {
		if p.adopt(needed); needed.entry != nil && needed.class != objects.Movable && !needed.moves {
			p.addMembers(needed.entry, members...)
		}
	}
	for _, e := range p.entries {
		if e.class == objects.Kept && applications.Has(applicationOf(e.from)) {
			p.addMembers(e, members...)
		}
	}
}

func (p *Plan) setDestination(e *entry, to destination) {
	e.isLate, e.spec.ConflictResolution = true, policyv1alpha1.ConflictAbort
	// Those that the user has added, or that the members had at the promotion, stay.
	tolerations := slices.DeleteFunc(e.spec.Placement.ClusterTolerations, func(t corev1.Toleration) bool { return t.Key == karmadaapi.DownTaint })
	placement := policyv1alpha1.Placement{
		ClusterAffinity: &policyv1alpha1.ClusterAffinity{ClusterNames: slices.Sorted(slices.Values(to.members))}, ClusterTolerations: tolerations,
	}
	if to.weights != nil {
		weights := &policyv1alpha1.ClusterPreferences{}
		for _, name := range to.weights.Members() {
			weights.StaticWeightList = append(weights.StaticWeightList,
				policyv1alpha1.StaticClusterWeight{TargetCluster: policyv1alpha1.ClusterAffinity{ClusterNames: []string{name}}, Weight: int64(to.weights[name])})
		}
		placement.ReplicaScheduling = &policyv1alpha1.ReplicaSchedulingStrategy{
			ReplicaSchedulingType: policyv1alpha1.ReplicaSchedulingTypeDivided, ReplicaDivisionPreference: policyv1alpha1.ReplicaDivisionPreferenceWeighted,
			WeightPreference: weights,
		}
	}
	// A workload that is created later may have a claim, so only those that have been looked at fail over.
	if to.failoverAfter > 0 && e.class == objects.Movable && e.item != nil {
		placement.ClusterTolerations = slices.Insert(tolerations, 0, failover.Toleration(to.failoverAfter))
		// Karmada takes its label off an evicted copy. If all members were down, it must take that copy back with nobody's help.
		e.spec.ConflictResolution, e.spec.PreserveResourcesOnDeletion = policyv1alpha1.ConflictOverwrite, new(true)
		if len(to.standby) > 0 {
			placement.ClusterAffinity, placement.ClusterAffinities = nil, to.failoverOrder()
		}
	}
	e.spec.Placement = placement
}

// failoverOrder names the members again after the standby, because Karmada's scheduler never goes back to an earlier group.
func (to destination) failoverOrder() []policyv1alpha1.ClusterAffinityTerm {
	group := func(name string, members []string) policyv1alpha1.ClusterAffinityTerm {
		return policyv1alpha1.ClusterAffinityTerm{AffinityName: name, ClusterAffinity: policyv1alpha1.ClusterAffinity{ClusterNames: slices.Sorted(slices.Values(members))}}
	}
	return []policyv1alpha1.ClusterAffinityTerm{
		group("main", to.members), group("standby", to.standby), group("main-again", to.members), group("any", slices.Concat(to.members, to.standby)),
	}
}

// specOf has what the scheduler looks at, with the placement that the object will have.
func (p *Plan) specOf(i *item) *workv1alpha2.ResourceBindingSpec {
	spec := &workv1alpha2.ResourceBindingSpec{}
	if i.binding != nil {
		spec = i.binding.Spec.DeepCopy()
	} else {
		replicas, _, _ := unstructured.NestedInt64(i.Existing.Object, "spec", "replicas")
		spec.Resource.UID = i.Existing.GetUID()
		if i.class != objects.Kept {
			spec.Replicas = int32(replicas)
		}
	}
	spec.Placement = i.placement()
	spec.Clusters = objects.CountsOf(spec.Clusters).Without(func(member string) bool { return member == i.leaves }).Targets()
	return spec
}

// whyClosed says which taint keeps an object from a member, with the taints that the run gives it. It is empty if none does.
func (p *Plan) whyClosed(spec *workv1alpha2.ResourceBindingSpec, member string) string {
	record := *p.records[member]
	record.Spec.Taints = withDrainedTaint(&record, member == p.closes || member != p.opens && karmadaapi.IsDrained(&record))
	if result := new(tainttoleration.TaintToleration).Filter(context.Background(), spec, nil, &record); !result.IsSuccess() {
		_, taint, _ := strings.Cut(strings.Join(result.Reasons(), ""), "{")
		return strings.TrimSuffix(taint, "}")
	}
	return ""
}

func withDrainedTaint(record *clusterv1alpha1.Cluster, drained bool) []corev1.Taint {
	taints := slices.DeleteFunc(append([]corev1.Taint{}, record.Spec.Taints...), func(taint corev1.Taint) bool { return taint.Key == karmadaapi.DrainedTaint })
	if drained {
		taints = append(taints, corev1.Taint{Key: karmadaapi.DrainedTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	return taints
}

// predict works out an object's members as far as its placement fixes them. The run still goes by what the scheduler really does.
func (p *Plan) predict(i *item) {
	spec := p.specOf(i)
	var first []string
	i.candidates, i.after = nil, nil
	for _, affinity := range objects.AffinitiesOf(spec.Placement.DeepCopy()) {
		fitting := slices.DeleteFunc(p.memberNames(), func(name string) bool {
			record := p.records[name]
			// Under a policy of karmada-install's, a CRD is sent first.
			lacksAPI := i.entry == nil && !spec.TargetContains(name) && record.APIEnablement(i.Existing.GroupVersionKind()) != clusterv1alpha1.APIEnabled
			return lacksAPI || record.DeletionTimestamp != nil || !util.ClusterMatches(record, *affinity) || p.whyClosed(spec, name) != ""
		})
		i.candidates = sets.List(sets.New(i.candidates...).Insert(fitting...))
		if first == nil && len(fitting) > 0 {
			first = fitting
		}
	}
	strategy := spec.Placement.ReplicaScheduling
	isDivided := spec.IsWorkload() && spec.Placement.ReplicaSchedulingType() == policyv1alpha1.ReplicaSchedulingTypeDivided
	hasChoice := len(spec.Placement.SpreadConstraints) > 0 || spec.Placement.WorkloadAffinity != nil || i.entry == nil && len(spec.Placement.ClusterAffinities) > 0
	switch {
	case hasChoice:
	case !isDivided:
		i.after = objects.Counts{}
		for _, name := range first {
			if spec.Replicas > 0 || !spec.IsWorkload() {
				i.after[name] = spec.Replicas
			}
		}
	case strategy.ReplicaDivisionPreference == policyv1alpha1.ReplicaDivisionPreferenceWeighted &&
		(strategy.WeightPreference == nil || strategy.WeightPreference.DynamicWeight == ""):
		i.after = p.divide(spec, first)
	}
	if i.after != nil && i.entry == nil {
		i.candidates = nil
	}
}

// divide uses Karmada's own rounding.
func (p *Plan) divide(spec *workv1alpha2.ResourceBindingSpec, members []string) objects.Counts {
	var weighted, equal helper.ClusterWeightInfoList
	for _, name := range members {
		info := helper.ClusterWeightInfo{ClusterName: name, LastReplicas: spec.AssignedReplicasForCluster(name)}
		for _, rule := range ptr.Deref(spec.Placement.ReplicaScheduling.WeightPreference, policyv1alpha1.ClusterPreferences{}).StaticWeightList {
			if util.ClusterMatches(p.records[name], rule.TargetCluster) {
				info.Weight = max(info.Weight, rule.Weight)
			}
		}
		if equal = append(equal, helper.ClusterWeightInfo{ClusterName: name, Weight: 1}); info.Weight > 0 {
			weighted = append(weighted, info)
		}
	}
	if weighted == nil {
		weighted = equal
	}
	dispenser := helper.NewDispenser(spec.Replicas, nil, spec.Resource.UID)
	dispenser.AllocateByWeight(weighted)
	counts := objects.CountsOf(dispenser.Result)
	return counts.Without(func(member string) bool { return counts[member] == 0 })
}

// predictOwn covers the objects under karmada-install's policies. Those that do not move only gain members.
func (p *Plan) predictOwn() {
	for _, i := range p.Where(func(i *item) bool { return i.entry != nil }) {
		if i.moves {
			p.predict(i)
			continue
		}
		for _, record := range p.allowedBy(i.entry.spec.Placement) {
			if i.policy == nil || i.entry.added.Has(record.Name) {
				i.after = i.after.Union(objects.Counts{record.Name: 0})
			}
		}
	}
}
