package state

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	leaseDuration = 10 * time.Second
	renewInterval = 3 * time.Second
)

// Lock is a held Lease that keeps other runs out of the namespace.
type Lock struct {
	host   *kube.Cluster
	leases coordinationclient.LeaseInterface
	uid    types.UID
	stop   context.CancelFunc
	lost   context.Context
}

func busy(lease *coordinationv1.Lease) *fault.Fault {
	return fault.Refusef("another run is in progress: %s", ptr.Deref(lease.Spec.HolderIdentity, "unnamed")).
		Hintf("Wait for it to end, or stop it. A run that was killed releases the lock within %s.", leaseDuration)
}

// Abandoned returns the Lease that a dead run left, or nil if there is none. It refuses if the run
// is alive. A renewal shows that, since the clocks of the two machines may differ.
func Abandoned(ctx context.Context, host *kube.Cluster, namespace string, emit event.Sink) (*coordinationv1.Lease, error) {
	leases := host.CoordinationV1().Leases(namespace)
	first, err := leases.Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil || first.Spec.HolderIdentity == nil || first.Spec.RenewTime == nil {
		return first, err
	}
	emit.Infof("Waiting to see whether the run %s is still running.", *first.Spec.HolderIdentity)
	remaining := leaseDuration - time.Since(first.Spec.RenewTime.Time)
	watching, cancel := context.WithTimeout(ctx, min(leaseDuration, max(remaining, renewInterval+time.Second)))
	defer cancel()

	watched := kube.Watch[*coordinationv1.Lease](watching, leases, kube.Named(Name))
	err = kube.Until(watching, func() (bool, error) {
		current, held := watched.Get(namespace, Name)
		if held && current.ResourceVersion != first.ResourceVersion {
			return false, busy(current)
		}
		return !held, nil
	}, watched)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		return first, nil
	}
	return nil, err
}

// Acquire takes the lock, in place of the abandoned Lease if there was one.
func Acquire(ctx context.Context, host *kube.Cluster, namespace, command string, abandoned *coordinationv1.Lease) (*Lock, error) {
	leases := host.CoordinationV1().Leases(namespace)
	if abandoned != nil {
		unchanged := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: &abandoned.ResourceVersion}}
		if err := leases.Delete(ctx, Name, unchanged); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return nil, err
		}
	}
	machine, _ := os.Hostname()
	holder := fmt.Sprintf("'%s' on %s, process %d (%.6s)", command, machine, os.Getpid(), rand.Text())
	lease, err := leases.Create(ctx, &coordinationv1.Lease{
		ObjectMeta: manifests.Meta(namespace, Name),
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &holder,
			LeaseDurationSeconds: new(int32(leaseDuration.Seconds())),
			RenewTime:            new(metav1.NowMicro()),
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) { // this run holds it if the create was retried
		if lease, err = leases.Get(ctx, Name, metav1.GetOptions{}); err != nil || ptr.Deref(lease.Spec.HolderIdentity, "") != holder {
			return nil, fault.Refusef("another run is in progress: it began at the same moment").Hintf("Wait for it to end.")
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot take the lock: %w", err)
	}

	// Renewal goes on through an interrupt, until Release.
	renewing, stop := context.WithCancel(context.Background())
	lost, lose := context.WithCancel(context.Background())
	lock := &Lock{host: host, leases: leases, uid: lease.UID, stop: stop, lost: lost}
	go lock.renew(renewing, lose)
	return lock, nil
}

// renew continues through an outage of the host, which keeps other runs out too. Only a Lease that another run has taken is lost.
func (l *Lock) renew(ctx context.Context, lose func()) {
	for ticks := time.Tick(renewInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		patch := kube.Patch(kube.Metadata{UID: l.uid}, coordinationv1.LeaseSpec{RenewTime: new(metav1.NowMicro())})
		_, err := l.leases.Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if ctx.Err() == nil && (apierrors.IsNotFound(err) || apierrors.IsConflict(err) || apierrors.IsInvalid(err)) {
			lose()
			return
		}
	}
}

// Guard runs work for only as long as this run holds the lock.
func (l *Lock) Guard(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.lost, cancel)()
	err := l.lost.Err()
	if err == nil {
		err = work(ctx)
	}
	if err != nil && l.lost.Err() != nil {
		return lostLock()
	}
	return err
}

func lostLock() error {
	return fault.New("this run lost its lock, so another may have taken over").Hintf("Let that one end, then run the same command again.")
}

// apply writes an object unless another run has taken the lock. A run that was suspended may not have noticed that yet.
// The Lease is read after the object's version, so whatever another run writes since then makes this write fail.
func (l *Lock) apply(ctx context.Context, object kube.Object) error {
	resource, err := l.host.Resource(object)
	if err != nil {
		return err
	}
	return kube.RetryOnConflict(ctx, func() error {
		version := "1" // no object has this version, and one that does not exist is still created
		if current, err := resource.Get(ctx, object.GetName(), metav1.GetOptions{}); err == nil {
			version = current.GetResourceVersion()
		} else if !apierrors.IsNotFound(err) {
			return err
		}
		lease, err := l.leases.Get(ctx, Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) || err == nil && lease.UID != l.uid {
			return lostLock()
		}
		if err != nil {
			return err
		}
		object.SetResourceVersion(version)
		_, err = l.host.Apply(ctx, object)
		return err
	})
}

// Release gives up the lock. If the host cannot be reached, the Lease expires.
func (l *Lock) Release(ctx context.Context) {
	l.stop()
	ctx, cancel := context.WithTimeout(ctx, renewInterval)
	defer cancel()
	_ = l.leases.Delete(ctx, Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &l.uid}})
}
