package migrate

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/names"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// effect is what the controllers' start would do to an object on a member.
type effect int

const (
	unchanged effect = iota
	rolledBack
	// takenOver is for one that Karmada no longer manages, as after a demotion.
	takenOver
	createdAgain
	// leftUnmanaged is for one that has Karmada's labels, and that the control plane does not send.
	leftUnmanaged
)

func (e effect) String() string {
	return [...]string{"unchanged", "rolled back", "taken over", "created again", "left unmanaged"}[e]
}

// Comparison says how the members differ from a restored control plane.
type Comparison struct {
	*restored
	// Unreachable says, by member, why one could not be compared.
	Unreachable map[string]error

	hooks       *interpreter
	mu          sync.Mutex
	members     map[string]*cluster
	differences []*memberObject
}

// Compare only reads.
func Compare(ctx context.Context, plane *member.ControlPlane, direct member.Direct, progress rollout.Reporter) (*Comparison, error) {
	r, err := readRestored(ctx, plane)
	if err != nil {
		return nil, err
	}
	c := &Comparison{restored: r, Unreachable: map[string]error{}, members: map[string]*cluster{}}
	if len(r.clusters) == 0 {
		return c, nil
	}
	if c.hooks, err = loadInterpreter(ctx, plane); err != nil {
		return nil, err
	}
	done := 0
	progress.Report(engine.Status{Desired: len(r.clusters)})
	err = kube.Parallel(ctx, r.clusters, func(ctx context.Context, record clusterv1alpha1.Cluster) error {
		var found []*memberObject
		reached, err := reach(ctx, plane, &record, direct)
		if err == nil {
			found, err = c.compareMember(ctx, reached)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.Unreachable[record.Name] = err
		} else {
			c.members[record.Name], c.differences = reached, append(c.differences, found...)
		}
		done++
		progress.Report(engine.Status{Ready: done, Desired: len(r.clusters)})
		return ctx.Err()
	})
	slices.SortFunc(c.differences, func(a, b *memberObject) int {
		return cmp.Or(cmp.Compare(a.member, b.member), cmp.Compare(a.effect, b.effect), a.compare(b.Ref))
	})
	return c, err
}

// compareMember lists what has Karmada's label, and reads one by one only the objects that this does not show to be the same.
func (c *Comparison) compareMember(ctx context.Context, on *cluster) (found []*memberObject, err error) {
	open := maps.Clone(c.sent[on.name])
	everywhere := func(bool) bool { return true }
	_, err = on.eachOfKinds(ctx, everywhere, "", util.ManagedByKarmadaLabel+"="+util.ManagedByKarmadaLabelValue, func(live *unstructured.Unstructured) error {
		ref, annotations := refOf(live), live.GetAnnotations()
		// Other objects, such as Endpoints, only copy the label.
		isOurs := annotations[workv1alpha2.WorkNamespaceAnnotation] == names.GenerateExecutionSpaceName(on.name) && annotations[workv1alpha2.WorkNameAnnotation] == ref.workName()
		switch sent := c.sent[on.name][ref]; {
		case !isOurs || live.GetDeletionTimestamp() != nil:
		case sent == nil || sent.withdrawn:
			found = append(found, &memberObject{Ref: ref, member: on.name, apiVersion: live.GetAPIVersion(), effect: leftUnmanaged})
		case sent.checksum == checksumOf(live):
			delete(open, ref)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(open, func(_ Ref, o *memberObject) bool { return o.withdrawn || o.paused })
	unknown := slices.Collect(maps.Values(open))
	if err := kube.Parallel(ctx, unknown, func(ctx context.Context, o *memberObject) error { return c.compareObject(ctx, on, o) }); err != nil {
		return nil, err
	}
	// Karmada's own access to the member is made from the control plane's RBAC, and is not the member's data.
	return slices.DeleteFunc(append(found, unknown...), func(o *memberObject) bool {
		return o.effect == unchanged || o.Group == rbacv1.GroupName && o.Namespace == "" && o.Name == member.Impersonator
	}), nil
}

func (c *Comparison) compareObject(ctx context.Context, on *cluster, o *memberObject) error {
	manifest, live, err := c.readBoth(ctx, on, o)
	switch {
	case err != nil || manifest == nil:
		return err
	case live == nil || live.GetDeletionTimestamp() != nil:
		o.effect = createdAgain
		return nil
	}
	applied, err := c.hooks.asApplied(manifest, live)
	if err != nil {
		return fmt.Errorf("the retention rule for %s failed: %w", o.Ref, err)
	}
	o.paths = differences(applied, live)
	for _, field := range metadataFields {
		for _, key := range slices.Sorted(maps.Keys(field.changes(manifest, live))) {
			o.paths = append(o.paths, "metadata."+field.name+"."+key)
		}
	}
	overwrites := manifest.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation] == workv1alpha2.ResourceConflictResolutionOverwrite ||
		o.work == "" && c.bindings[o.Ref].overwrites
	switch managed := live.GetLabels()[util.ManagedByKarmadaLabel] == util.ManagedByKarmadaLabelValue; {
	case managed && len(o.paths) > 0:
		o.effect = rolledBack
	case !managed && overwrites:
		o.effect = takenOver
	}
	return nil
}

func (c *Comparison) readBoth(ctx context.Context, on *cluster, o *memberObject) (manifest, live *unstructured.Unstructured, err error) {
	if manifest, err = c.manifest(ctx, o); err == nil {
		live, err = on.get(ctx, o)
	}
	return manifest, live, err
}

// metadataField is the labels or the annotations. Karmada lists the keys that it has set, and leaves the others to the member.
type metadataField struct {
	name, managedList string
	of                func(*unstructured.Unstructured) map[string]string
}

var metadataFields = []metadataField{
	{"labels", workv1alpha2.ManagedLabels, (*unstructured.Unstructured).GetLabels},
	{"annotations", workv1alpha2.ManagedAnnotation, (*unstructured.Unstructured).GetAnnotations},
}

// changes has the member's value, or nil, for each key that Karmada would set or remove.
func (f metadataField) changes(manifest, live *unstructured.Unstructured) map[string]*string {
	wanted, actual, changes := f.of(portable(manifest)), f.of(portable(live)), map[string]*string{}
	for _, key := range append(strings.Split(live.GetAnnotations()[f.managedList], ","), slices.Collect(maps.Keys(wanted))...) {
		value, isSet := actual[key]
		switch planned, isPlanned := wanted[key]; {
		case value == planned && isSet == isPlanned, key == appsv1.DeprecatedTemplateGeneration: // each API server counts that itself
		case isSet:
			changes[key] = &value
		default:
			changes[key] = nil
		}
	}
	return changes
}

// Members is the number of members, reachable or not.
func (c *Comparison) Members() int { return len(c.clusters) }

// Count says in a few words how many objects differ. It is empty if none does.
func (c *Comparison) Count() string {
	var counts [leftUnmanaged + 1]int
	for _, o := range c.differences {
		counts[o.effect]++
	}
	var parts []string
	for e, count := range counts {
		if count > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", counted(count, "object"), effect(e)))
		}
	}
	return listed(parts)
}

// Sections list, for each member, what the backup would do to it. Values may be secret, and are left out.
func (c *Comparison) Sections() (sections []engine.Section) {
	for i, o := range c.differences {
		if i == 0 || o.member != c.differences[i-1].member {
			sections = append(sections, engine.Section{Title: "On " + o.member})
		}
		line := fmt.Sprintf("%s: %s", o.Ref, o.effect)
		if o.effect == takenOver && len(o.paths) > 0 {
			line += " and rolled back"
		}
		if len(o.paths) > 0 {
			line += " in " + fault.Abridge(o.paths)
		}
		last := &sections[len(sections)-1]
		last.Lines = append(last.Lines, line)
	}
	return sections
}

// Unmanaged selects what is left unmanaged, as promotions in the order that they need: Namespaces and CRDs first.
func (c *Comparison) Unmanaged() (selections []Selection) {
	holders := map[Ref][]string{}
	for _, o := range c.differences {
		if o.effect == leftUnmanaged {
			holders[o.Ref] = append(holders[o.Ref], o.member)
		}
	}
	byNamespace := func(a, b Ref) int { return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), a.compare(b)) }
	for _, ref := range slices.SortedFunc(maps.Keys(holders), byNamespace) {
		i := slices.IndexFunc(selections, func(s Selection) bool {
			return s.Objects[0].Namespace == ref.Namespace && slices.Equal(s.Members, holders[ref])
		})
		if i < 0 {
			i, selections = len(selections), append(selections, Selection{Members: holders[ref]})
		}
		selections[i].Objects = append(selections[i].Objects, ref.Typed())
	}
	return selections
}
