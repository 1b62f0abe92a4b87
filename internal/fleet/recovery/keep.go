package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// remedy is a change to the control plane that may make an object's Works match its members.
type remedy int

// The remedies. Each object gets the one that changes least, and a stronger one only if the Works then still differ.
const (
	noRemedy remedy = iota
	// releaseReplicas is for a move that the backup has caught, and that has gone on since.
	releaseReplicas
	// mergeChanges puts into the template what has changed in the same way on every member.
	mergeChanges
	// addOverride covers the rest of a member's changes.
	addOverride
	// removeTemplate is for an object that Karmada manages on no member.
	removeTemplate
	// createTemplate is for one that the backup lacks. It leaves the choice of members to the restored policies.
	createTemplate
	// usePolicy puts the template under a new policy, which names the members that run it.
	usePolicy
	// assignMembers helps a scheduler that refuses one of those members because of its status in the backup.
	assignMembers
	// detach gives new policies to the workloads that would bring the object to another member.
	detach
	// hideTemplate gives up. The object stays unmanaged, and no later answer of the scheduler can send the template.
	hideTemplate
)

// situation is how one object differs, on all members together.
type situation struct {
	objects.Ref
	apiVersion string
	// holders are the members on which Karmada manages it. One that cannot be read counts if it has a Work.
	holders []string
	// surplus is set if a member that is no holder has a Work, and missing if a holder has none.
	surplus, missing bool
	hasTemplate      bool
	// follows is set if other objects' bindings decide where it goes, alone or together with its own policy.
	follows bool
	// moving is set if the backup has caught it in a move.
	moving bool
}

// next chooses the first remedy that fits and has not been tried.
func (s situation) next(tried map[remedy]int) remedy {
	var ladder []remedy
	switch {
	case !s.surplus && !s.missing && s.moving:
		ladder = []remedy{releaseReplicas, mergeChanges, addOverride}
	case !s.surplus && !s.missing:
		ladder = []remedy{mergeChanges, addOverride}
	case len(s.holders) == 0:
		ladder = []remedy{removeTemplate, detach}
	case !s.hasTemplate:
		ladder = []remedy{createTemplate}
	case s.missing:
		// The policy is tried twice, because Karmada drops a claim for a policy that is not in its cache yet.
		ladder = []remedy{usePolicy, assignMembers, usePolicy, assignMembers, hideTemplate}
	default:
		ladder = []remedy{usePolicy, detach, usePolicy}
	}
	left := maps.Clone(tried)
	for _, candidate := range ladder {
		if left[candidate] == 0 {
			return candidate
		}
		left[candidate]--
	}
	return noRemedy
}

// keeper changes a held control plane until its Works match the members. It predicts nothing:
// after each round of changes the controllers settle, and the Works are compared again.
type keeper struct {
	*comparison
	emit  event.Sink
	tried map[objects.Ref]map[remedy]int

	mu sync.Mutex
	// toPlace has the members of each object that this round puts under a new policy.
	toPlace map[objects.Ref]situation
}

func (d *difference) hasNoTemplate() bool {
	return d.work != nil && !d.work.bound && d.GroupKind != objects.NamespaceKind
}

func (c *comparison) situations(ctx context.Context) ([]*situation, error) {
	byRef := map[objects.Ref][]*difference{}
	for _, d := range c.differences {
		if !d.hasNoTemplate() {
			byRef[d.Ref] = append(byRef[d.Ref], d)
		}
	}
	var all []*situation
	for _, ref := range slices.SortedFunc(maps.Keys(byRef), objects.Ref.Compare) {
		all = append(all, c.situationOf(ref, byRef[ref]))
	}
	return all, kube.Parallel(ctx, all, func(ctx context.Context, s *situation) error {
		template, err := c.karmada.Find(ctx, s.Ref, "")
		s.hasTemplate = template != nil
		return err
	})
}

func (c *comparison) situationOf(ref objects.Ref, differences []*difference) *situation {
	s := &situation{Ref: ref, follows: len(c.bindings[ref]) == 0 && !objects.IsPrerequisite(ref.GroupKind)}
	for _, b := range c.bindings[ref] {
		s.apiVersion, s.follows, s.moving = b.apiVersion, s.follows || len(b.requiredBy) > 0, s.moving || b.moving
	}
	holders := sets.New[string]()
	for _, w := range c.worksFor(ref) {
		holders.Insert(w.member)
	}
	for _, d := range differences {
		s.apiVersion = cmp.Or(s.apiVersion, d.apiVersion)
		switch d.effect {
		case leftUnmanaged:
			s.missing = true
			holders.Insert(d.member)
		case takenOver, createdAgain, claimed:
			s.surplus = true
			holders.Delete(d.member)
		}
	}
	s.holders = sets.List(holders)
	return s
}

// chooseRemedies returns those of one round. Where a dependency goes is left for last, since the workloads' remedies may settle it.
func (k *keeper) chooseRemedies(situations []*situation) map[*situation]remedy {
	first, last := map[*situation]remedy{}, map[*situation]remedy{}
	for _, s := range situations {
		switch next := s.next(k.tried[s.Ref]); {
		case next == noRemedy:
		case s.follows && s.hasTemplate && (s.surplus || s.missing):
			last[s] = next
		default:
			first[s] = next
		}
	}
	if len(first) == 0 {
		return last
	}
	return first
}

// round applies one remedy to each object that has any left. It returns the objects that must now get a binding.
func (k *keeper) round(ctx context.Context) (changed bool, placed []objects.Ref, err error) {
	situations, err := k.situations(ctx)
	if err != nil {
		return false, nil, err
	}
	remedies := k.chooseRemedies(situations)
	for s, chosen := range remedies {
		if k.tried[s.Ref] == nil {
			k.tried[s.Ref] = map[remedy]int{}
		}
		k.tried[s.Ref][chosen]++
	}
	k.toPlace = map[objects.Ref]situation{}
	// Namespaces and CRDs come first, since other objects cannot be created without them.
	for _, prerequisites := range []bool{true, false} {
		part := slices.DeleteFunc(slices.Clone(situations), func(s *situation) bool {
			return remedies[s] == noRemedy || objects.IsPrerequisite(s.GroupKind) != prerequisites
		})
		if err := kube.Parallel(ctx, part, func(ctx context.Context, s *situation) error { return k.apply(ctx, *s, remedies[s]) }); err != nil {
			return false, nil, err
		}
	}
	placed, err = k.placeAll(ctx)
	return len(remedies) > 0, placed, err
}

func (k *keeper) apply(ctx context.Context, s situation, chosen remedy) error {
	switch chosen {
	case releaseReplicas:
		return k.releaseReplicas(ctx, s)
	case mergeChanges:
		return k.merge(ctx, s)
	case addOverride:
		return k.override(ctx, s)
	case removeTemplate:
		return k.remove(ctx, s)
	case createTemplate:
		return k.create(ctx, s)
	case usePolicy:
		k.placeAgain(s)
	case assignMembers:
		return k.assign(ctx, s)
	case detach:
		k.placeParents(s)
	case hideTemplate:
		return k.hideAndWarn(ctx, s.Ref)
	}
	return nil
}
