package reconcile

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// objectChange is one object that a run would create, update or delete.
type objectChange struct {
	kube.Difference
	// object is its kind and name.
	object  string
	cluster event.Cluster
	deleted bool
	// drift is set if the object is no longer as the last run left it.
	drift bool
}

func (c objectChange) String() string {
	if c.cluster == event.InKarmada {
		return c.object + " in Karmada"
	}
	return c.object
}

// compare lists what applying wanted would change. If Karmada cannot be asked, the host's changes come with the error.
func compare(ctx context.Context, in *controlplane.Installation, wanted manifests.Builder) ([]objectChange, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	var last *manifests.Builder
	if in.Exists() && in.Stored.Status == state.Verified && !in.Stored.EarlierFormat {
		last = &manifests.Builder{Config: &in.Stored.Config, Facts: in.Stored.Facts, Keys: in.Manifests().Keys}
	}
	if !in.Exists() {
		return compareObjects(ctx, in.Host, event.OnHost, wanted, last, reappliedObjects)
	}
	var inside []objectChange
	var group errgroup.Group
	group.Go(func() (err error) {
		inside, err = compareInKarmada(ctx, in, wanted, last)
		return err
	})
	onHost, err := compareOnHost(ctx, in, wanted, last)
	if err != nil {
		cancel()
		_ = group.Wait() // the host's error is the one to report
		return onHost, err
	}
	err = group.Wait()
	return slices.Concat(onHost, inside), err
}

func compareOnHost(ctx context.Context, in *controlplane.Installation, wanted manifests.Builder, last *manifests.Builder) ([]objectChange, error) {
	changes, err := compareObjects(ctx, in.Host, event.OnHost, wanted, last, reappliedObjects)
	if err != nil {
		return changes, err
	}
	unused, err := unusedObjects(ctx, in.Host, wanted)
	if err != nil {
		return nil, err
	}
	for _, object := range unused {
		changes = append(changes, objectChange{object: object.Kind + " " + object.Name, cluster: event.OnHost, deleted: true})
	}
	return changes, nil
}

func compareInKarmada(ctx context.Context, in *controlplane.Installation, wanted manifests.Builder, last *manifests.Builder) ([]objectChange, error) {
	karmada, err := in.KarmadaAsFound()
	if err != nil {
		return nil, err
	}
	// One request goes first. Until there is a connection, each of the parallel ones would open its own port-forward.
	definitions, err := compareCRDs(ctx, in, karmada, wanted)
	if err != nil {
		return nil, err
	}
	objects, err := compareObjects(ctx, karmada, event.InKarmada, wanted, last, manifests.Builder.KarmadaObjects)
	if err != nil {
		return nil, err
	}
	return append(objects, definitions...), nil
}

// reappliedObjects leaves out the host objects that a run makes once, or only for a moment.
func reappliedObjects(m manifests.Builder) ([]kube.Object, error) {
	return slices.DeleteFunc(m.HostObjects(), func(object kube.Object) bool {
		switch object.(type) {
		case *batchv1.Job, *corev1.Namespace, *corev1.PersistentVolume, *corev1.PersistentVolumeClaim:
			return true
		}
		return false
	}), nil
}

func compareObjects(ctx context.Context, cluster *kube.Cluster, place event.Cluster, wanted manifests.Builder, last *manifests.Builder,
	list func(manifests.Builder) ([]kube.Object, error),
) ([]objectChange, error) {
	byName := func(m manifests.Builder) (map[string]kube.Object, error) {
		objects, err := list(m)
		named := map[string]kube.Object{}
		for _, object := range objects {
			kind, err := kube.KindOf(object)
			if err != nil {
				return nil, err
			}
			named[kind.Kind+" "+object.GetName()] = object
		}
		return named, err
	}
	objects, err := byName(wanted)
	if err != nil {
		return nil, err
	}
	lastApplied := sync.OnceValues(func() (map[string]kube.Object, error) { return byName(*last) })
	var changes []*objectChange
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		changes = append(changes, &objectChange{object: name, cluster: place})
	}
	err = kube.Parallel(ctx, changes, func(ctx context.Context, change *objectChange) (err error) {
		change.Difference, err = cluster.Compare(ctx, objects[change.object])
		if !change.Exists() || last == nil {
			return err
		}
		applied, err := lastApplied()
		if applied[change.object] == nil {
			return err
		}
		drift, err := cluster.Compare(ctx, applied[change.object])
		change.drift = drift.Exists()
		return err
	})
	var found []objectChange
	for _, change := range changes {
		if change.Exists() {
			found = append(found, *change)
		}
	}
	return found, err
}

// compareCRDs goes by their checksums, as ApplyCRDs does.
func compareCRDs(ctx context.Context, in *controlplane.Installation, karmada *kube.Cluster, wanted manifests.Builder) (changes []objectChange, err error) {
	live, err := karmada.Inventory(ctx, metav1.NamespaceNone, kube.Selector{}, kube.CRDs)
	if err != nil {
		return nil, err
	}
	release, err := in.CRDs(ctx, func(event.Body) {})
	if err != nil {
		return nil, err
	}
	checksums := map[string]string{}
	for _, crd := range live {
		checksums[crd.Name] = crd.Annotations[manifests.ChecksumAnnotation]
	}
	for _, released := range release.Definitions {
		crd, err := wanted.CRD(released)
		if err != nil {
			return nil, err
		}
		if checksum, found := checksums[crd.Name]; checksum != crd.Annotations[manifests.ChecksumAnnotation] {
			changes = append(changes, objectChange{
				Difference: kube.Difference{Missing: !found}, object: kube.CRDs.Name + " " + crd.Name, cluster: event.InKarmada, drift: in.UpToDate(),
			})
		}
	}
	return changes, nil
}

// withPlannedKeys adds the keys that a run would make. They are not stored.
func withPlannedKeys(in *controlplane.Installation, m manifests.Builder, renew bool) (_ manifests.Builder, err error) {
	if m.Keys, err = withMissingRoots(in, m.Keys); err == nil {
		m.Keys, err = m.Keys.WithLeaves(m.Leaves(), renew, in.Config.Certificates.ValidityPeriod.Duration, time.Now())
	}
	return m, err
}

// reportDrift says what a run with the stored settings repairs, so that it never does that in silence.
func reportDrift(ctx context.Context, run *controlplane.Locked, emit event.Sink) {
	wanted, err := withPlannedKeys(run.Installation, run.Manifests(), false)
	var changes []objectChange
	if err == nil {
		changes, err = compare(ctx, run.Installation, wanted)
	}
	for _, change := range changes {
		if change.drift {
			emit.Infof("Repairing %s, which was changed or deleted since the last run.", change)
		}
	}
	if err != nil || len(changes) > 0 { // a later step reports the error
		run.MarkChanged()
	}
}
