package recovery

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"github.com/karmada-io/karmada/pkg/util/names"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// effect is what the end of the hold would do to an object on a member.
type effect int

const (
	unchanged effect = iota
	rolledBack
	// takenOver is for an object that Karmada no longer manages, as after a demotion.
	takenOver
	createdAgain
	// claimed is takenOver under a policy that does not overwrite. Karmada waits until the object is gone, and then creates its own.
	claimed
	// leftUnmanaged is for an object that has Karmada's labels, and no Work.
	leftUnmanaged
)

func (e effect) String() string {
	return [...]string{"unchanged", "rolled back", "taken over", "created again", "created again if ever deleted", "left unmanaged"}[e]
}

// difference is one object on one member that is not what its Work says.
type difference struct {
	objects.Ref
	member, apiVersion string
	effect             effect
	// work is nil for an object that is left unmanaged.
	work  *work
	paths []string
	// suspended is set if a policy suspends its Work.
	suspended bool
	// checksum covers the values that would be written and replaced, so that a later change to them can be seen.
	checksum [sha256.Size]byte
}

// comparison says how the members differ from the Works.
type comparison struct {
	*snapshot
	interpreter *objects.Interpreter
	members     map[string]*objects.Cluster
	// unreadable says, by member, why one could not be compared.
	unreadable  map[string]error
	differences []*difference
}

// memberAttempts outlasts the moments in which a cluster proxy that has just started cannot reach a member.
const memberAttempts = 3

// compare only reads.
func compare(ctx context.Context, plane *karmada.ControlPlane, s *snapshot, direct karmada.Direct) (*comparison, error) {
	interpreter, err := objects.LoadInterpreter(ctx, plane)
	if err != nil {
		return nil, err
	}
	c := &comparison{snapshot: s, interpreter: interpreter, members: map[string]*objects.Cluster{}, unreadable: map[string]error{}}
	var mu sync.Mutex
	err = kube.Parallel(ctx, s.clusters, func(ctx context.Context, record clusterv1alpha1.Cluster) error {
		var found []*difference
		var reached *objects.Cluster
		began := time.Now()
		err := retry.Do(ctx, time.Second, time.Second, func(attempt int) (again bool, err error) {
			if reached, err = objects.Reach(ctx, plane, &record, direct); err == nil {
				found, err = c.compareMember(ctx, reached)
			}
			return err != nil && attempt < memberAttempts && time.Since(began) < kube.RequestTimeout/2, err
		})
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			c.unreadable[record.Name] = err
		} else {
			c.members[record.Name], c.differences = reached, append(c.differences, found...)
		}
		return ctx.Err()
	})
	slices.SortFunc(c.differences, func(a, b *difference) int {
		return cmp.Or(cmp.Compare(a.member, b.member), cmp.Compare(a.effect, b.effect), a.Compare(b.Ref))
	})
	return c, err
}

// compareMember lists what has Karmada's label, and reads one by one only the objects that this does not show to be the same.
func (c *comparison) compareMember(ctx context.Context, on *objects.Cluster) (found []*difference, err error) {
	works := c.works[on.Name]
	unknown := maps.Clone(works)
	everywhere := func(bool) bool { return true }
	managed := util.ManagedByKarmadaLabel + "=" + util.ManagedByKarmadaLabelValue
	silent, err := on.EachOfKinds(ctx, everywhere, "", managed, func(live *unstructured.Unstructured) error {
		ref, annotations := objects.RefOf(live), live.GetAnnotations()
		// Other objects, such as Endpoints, only copy the label.
		hadWork := annotations[workv1alpha2.WorkNamespaceAnnotation] == names.GenerateExecutionSpaceName(on.Name) &&
			annotations[workv1alpha2.WorkNameAnnotation] == ref.WorkName()
		switch w := works[ref]; {
		case !hadWork || live.GetDeletionTimestamp() != nil:
		case w == nil:
			found = append(found, &difference{Ref: ref, member: on.Name, apiVersion: live.GetAPIVersion(), effect: leftUnmanaged})
		case w.checksum == checksumOf(live):
			delete(unknown, ref)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(silent) > 0 {
		return nil, fmt.Errorf("its API does not answer for %s", fault.FirstFew(silent))
	}
	var candidates []*difference
	for ref, w := range unknown {
		candidates = append(candidates, &difference{Ref: ref, member: on.Name, apiVersion: w.apiVersion, work: w})
	}
	if err := kube.Parallel(ctx, candidates, func(ctx context.Context, d *difference) error { return c.judge(ctx, on, d) }); err != nil {
		return nil, err
	}
	// Karmada's own access to the member is made from the control plane's RBAC, and is not the member's data.
	return slices.DeleteFunc(append(found, candidates...), func(d *difference) bool {
		return d.effect == unchanged || d.Group == rbacv1.GroupName && d.Namespace == "" && d.Name == karmada.Impersonator
	}), nil
}

func (c *comparison) judge(ctx context.Context, on *objects.Cluster, d *difference) error {
	p, err := c.readPair(ctx, on, d.work)
	if err != nil {
		return err
	}
	d.effect, d.paths = p.effect(d.work.failed)
	d.suspended = slices.ContainsFunc(c.bindings[d.Ref], func(b *binding) bool { return b.isSuspendedOn(d.member) })
	d.checksum = d.work.checksum
	if p.live != nil {
		d.checksum = sha256.Sum256(objects.AsJSON(objects.Plaintext(slices.Concat(p.changes(), changesBetween(p.Current, p.Applied)))))
	}
	return nil
}

// pair is what a Work says, and what its member has.
type pair struct {
	manifest *unstructured.Unstructured
	// live is nil if the member has no such object. Then there is no Overwrite either.
	live *unstructured.Unstructured
	objects.Overwrite
}

func (c *comparison) readPair(ctx context.Context, on *objects.Cluster, w *work) (pair, error) {
	manifest, err := c.manifest(ctx, w)
	if err != nil {
		return pair{}, err
	}
	live, err := on.Find(ctx, w.Ref, w.apiVersion)
	if err != nil {
		return pair{}, err
	}
	return newPair(c.interpreter, manifest, live)
}

func newPair(interpreter *objects.Interpreter, manifest, live *unstructured.Unstructured) (pair, error) {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return pair{manifest: manifest}, nil
	}
	overwrite, err := interpreter.Overwrite(manifest, live)
	return pair{manifest, live, overwrite}, err
}

// effect also names the fields that would change. failed says that the Work could not be applied before the backup either.
func (p pair) effect(failed bool) (effect, []string) {
	if p.live == nil {
		return createdAgain, nil
	}
	paths := p.Paths()
	managed := objects.IsManaged(p.live)
	switch resolution := p.manifest.GetAnnotations()[workv1alpha2.ResourceConflictResolutionAnnotation]; {
	case managed && len(paths) > 0:
		return rolledBack, paths
	case managed:
		return unchanged, nil
	case resolution == workv1alpha2.ResourceConflictResolutionOverwrite:
		return takenOver, paths
	case failed:
		return unchanged, nil
	}
	return claimed, nil
}

// changes is what has happened to the object on its member since the backup.
func (p pair) changes() []objects.Change { return changesBetween(p.Applied, p.Current) }

func changesBetween(from, to *unstructured.Unstructured) []objects.Change {
	return objects.ChangesBetween(objects.WithMetadataMaps(from), objects.WithMetadataMaps(to))
}
