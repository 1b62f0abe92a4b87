package demote

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

var members = []string{"east", "west", "north"}

// randomPlan has workloads that share some dependencies, each on some of the members.
func randomPlan(random *rand.Rand) *Plan {
	some := func() sets.Set[string] {
		return sets.New(slices.DeleteFunc(slices.Clone(members), func(string) bool { return random.IntN(2) == 0 })...)
	}
	p := &Plan{
		Set: graph.Set[*item]{Graph: &graph.Graph{Related: &objects.Related{}}}, everyMember: sets.New(members...),
		selection: graph.Selection{Members: sets.List(some()), Dependencies: random.IntN(2) == 0},
	}
	add := func(role graph.Role, holders sets.Set[string]) *item {
		i := &item{
			Item:    &graph.Item{Ref: objects.Ref{Name: strconv.Itoa(len(p.Items))}, Role: role, Selected: role == graph.Workload, Existing: &unstructured.Unstructured{}},
			holders: holders, recorded: sets.New[string](), usedOn: sets.New[string](), onlyCopy: random.IntN(8) == 0,
		}
		p.Items = append(p.Items, i)
		return i
	}
	workloads := []*item{add(graph.Workload, some()), add(graph.Workload, some())}
	for range 3 {
		dependency := add(graph.Dependency, some())
		dependency.parents = workloads[random.IntN(2):]
		if random.IntN(3) == 0 {
			dependency.usedOn = some()
		}
	}
	return p
}

func TestNothingLeavesThatIsStillNeededOrHasNoOtherCopy(t *testing.T) {
	random, removed := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 3000 {
		p := randomPlan(random)
		p.chooseLeaving()
		for _, i := range p.Items {
			stillNeeded := i.usedOn.Clone()
			for _, parent := range i.parents {
				stillNeeded = stillNeeded.Union(parent.holders.Difference(parent.leaving))
			}
			switch {
			case !p.chosenOf(i.holders).IsSuperset(i.leaving):
				t.Fatalf("round %d: %s leaves a member that was not chosen, or does not have it", round, i)
			case i.leaving.Intersection(stillNeeded).Len() > 0:
				t.Fatalf("round %d: %s leaves a member on which something needs it", round, i)
			case i.removed && (len(stillNeeded) > 0 || i.onlyCopy || !i.leaving.Equal(i.holders)):
				t.Fatalf("round %d: the template of %s is deleted too early", round, i)
			case i.moves() && !i.Selected && !p.selection.Dependencies:
				t.Fatalf("round %d: %s leaves without -d", round, i)
			case i.Selected && !i.onlyCopy && !i.leaving.Equal(p.chosenOf(i.holders)):
				t.Fatalf("round %d: %s is selected, and stays", round, i)
			}
			if i.removed && !i.Selected {
				removed++
			}
		}
	}
	if removed == 0 {
		t.Error("no dependency was ever removed, which proves nothing")
	}
}
