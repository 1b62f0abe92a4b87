package objects

import (
	"encoding/json"
	"maps"
	"slices"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Karmada keeps a Work for each member in a binding's requiredBy, whatever the scheduler decides, and goes on updating it.
// A move uses that to retain the old copies: it adds an entry with the binding's own name, which no controller of Karmada's touches.

// MoveAnnotation is on a workload's binding until its move has finished. It has the words of the command, as a JSON list.
const MoveAnnotation = "install.karmada.io/move"

// UnfinishedMove returns those words, or nil. The binding may be nil.
func UnfinishedMove(binding *workv1alpha2.ResourceBinding) (command []string) {
	if binding != nil {
		_ = json.Unmarshal([]byte(binding.Annotations[MoveAnnotation]), &command) // it is absent on most
	}
	return command
}

func isOwnEntry(binding *workv1alpha2.ResourceBinding, entry workv1alpha2.BindingSnapshot) bool {
	return entry.Namespace == binding.Namespace && entry.Name == binding.Name
}

// Parents are the entries of the workloads that need a binding's object.
func Parents(binding *workv1alpha2.ResourceBinding) []workv1alpha2.BindingSnapshot {
	return slices.DeleteFunc(slices.Clone(binding.Spec.RequiredBy), func(entry workv1alpha2.BindingSnapshot) bool { return isOwnEntry(binding, entry) })
}

// Counts are the replicas on each member. They are zero for a kind that has none.
type Counts map[string]int32

// CountsOf reads a list of Karmada's.
func CountsOf(targets []workv1alpha2.TargetCluster) Counts {
	counts := Counts{}
	for _, target := range targets {
		counts[target.Name] = target.Replicas
	}
	return counts
}

// Members are in the order of their names.
func (c Counts) Members() []string { return slices.Sorted(maps.Keys(c)) }

// Has reports whether a member is among them, even with no replicas.
func (c Counts) Has(member string) bool {
	_, has := c[member]
	return has
}

// Union has the higher count of each member.
func (c Counts) Union(other Counts) Counts {
	union := Counts{}
	maps.Copy(union, c)
	for member, count := range other {
		union[member] = max(union[member], count)
	}
	return union
}

// Without leaves out the members for which drop is true.
func (c Counts) Without(drop func(member string) bool) Counts {
	rest := c.Union(nil)
	maps.DeleteFunc(rest, func(member string, _ int32) bool { return drop(member) })
	return rest
}

// Targets is never nil, so that it clears the list in a patch.
func (c Counts) Targets() []workv1alpha2.TargetCluster {
	targets := []workv1alpha2.TargetCluster{}
	for _, member := range c.Members() {
		targets = append(targets, workv1alpha2.TargetCluster{Name: member, Replicas: c[member]})
	}
	return targets
}

// Retained returns the copies that a move has made a binding keep. The binding may be nil.
func Retained(binding *workv1alpha2.ResourceBinding) Counts {
	if binding != nil {
		for _, entry := range binding.Spec.RequiredBy {
			if isOwnEntry(binding, entry) {
				return CountsOf(entry.Clusters)
			}
		}
	}
	return Counts{}
}

// Retaining returns the requiredBy with which a binding retains exactly these copies.
func Retaining(binding *workv1alpha2.ResourceBinding, copies Counts) *[]workv1alpha2.BindingSnapshot {
	entries := append([]workv1alpha2.BindingSnapshot{}, Parents(binding)...)
	if len(copies) > 0 {
		entries = append(entries, workv1alpha2.BindingSnapshot{Namespace: binding.Namespace, Name: binding.Name, Clusters: copies.Targets()})
	}
	return &entries
}

// BindingPatch has the fields of a binding that may be changed. A Work has the first one too.
type BindingPatch struct {
	Preserve    *bool                                `json:"preserveResourcesOnDeletion,omitempty"`
	Resource    *ResourcePatch                       `json:"resource,omitempty"`
	Placement   *policyv1alpha1.Placement            `json:"placement,omitempty"`
	Clusters    *[]workv1alpha2.TargetCluster        `json:"clusters,omitempty"`
	RequiredBy  *[]workv1alpha2.BindingSnapshot      `json:"requiredBy,omitempty"`
	Evictions   *[]workv1alpha2.GracefulEvictionTask `json:"gracefulEvictionTasks,omitempty"`
	Rescheduled *metav1.Time                         `json:"rescheduleTriggeredAt,omitempty"`
}

// ResourcePatch changes which version of its template a binding has seen.
type ResourcePatch struct {
	ResourceVersion string `json:"resourceVersion"`
}
