package controlplane

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Locked is an Installation whose lock a run holds. Only it can change the install.
type Locked struct {
	*Installation
	// Client is the host, with requests that are retried through an outage.
	Client   *kube.Cluster
	Observer *rollout.Observer
	Outcome

	lock    *state.Lock
	karmada func() (*kube.Cluster, error)
}

// Outcome is what a run has found or done so far, for its result.
type Outcome struct {
	// Backup is the path of the automatic backup.
	Backup string
	// Disconnected are the pull members that lose the API's address.
	Disconnected []string
	// Unreachable says why this machine cannot reach that address.
	Unreachable string
	// DataLeft says where a purge could not delete etcd's data.
	DataLeft []string

	changed atomic.Bool
}

// MarkChanged has the result say that the run changed something.
func (o *Outcome) MarkChanged() { o.changed.Store(true) }

// Changed reports whether MarkChanged was called.
func (o *Outcome) Changed() bool { return o.changed.Load() }

// Lock makes a run's first change. abandoned is the Lease of a killed run, or nil. ctx must last as long as the run.
func (in *Installation) Lock(ctx context.Context, abandoned *coordinationv1.Lease) (*Locked, error) {
	client, err := in.Host.WithRetries(engine.ShowProblem)
	if err != nil {
		return nil, err
	}
	namespace := in.Config.Namespace()
	// It is created and never applied, since its label must mark only a namespace that karmada-install made.
	if in.Survey.Namespace == nil {
		_, err := client.CoreV1().Namespaces().Create(ctx, in.Manifests().Namespace(), metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, fmt.Errorf("cannot create namespace %s: %w", namespace, err)
		}
	}
	lock, err := state.Acquire(ctx, client, namespace, in.Command, abandoned)
	if err != nil {
		return nil, err
	}
	recorded, err := state.Load(ctx, client, namespace)
	if err == nil && !reflect.DeepEqual(recorded, in.recorded) {
		err = fault.Refusef("another run changed the install while this one was starting").Hintf("Run the same command again.")
	}
	if err != nil {
		lock.Release(context.WithoutCancel(ctx))
		return nil, err
	}
	run := &Locked{
		Installation: in.With(func(*Start) {}), Client: client, lock: lock,
		Observer: rollout.Observe(ctx, client, namespace, kube.Selector{Labels: manifests.ManagedSelector}),
	}
	run.ConnectToKarmadaWith(karmadaapi.Connect)
	return run, nil
}

// Unlock ends the run's changes.
func (run *Locked) Unlock(ctx context.Context) { run.lock.Release(ctx) }

// Guard stops some work if the run loses the lock.
func (run *Locked) Guard(ctx context.Context, work func(context.Context) error) error {
	return run.lock.Guard(ctx, work)
}

// ConnectToKarmadaWith sets how InKarmada connects. That happens at its first use, when the certificates exist.
func (run *Locked) ConnectToKarmadaWith(connect func(*kube.Cluster, manifests.Builder) (*kube.Cluster, error)) {
	run.karmada = sync.OnceValues(func() (*kube.Cluster, error) {
		karmada, err := connect(run.Client, run.Manifests())
		if err != nil {
			return nil, err
		}
		return karmada.WithRetries(engine.ShowProblem)
	})
}

// UpdateState changes the state, and saves it if that made a difference.
func (run *Locked) UpdateState(ctx context.Context, change func(*state.State)) error {
	run.current.mu.Lock()
	defer run.current.mu.Unlock()
	before := run.current.record
	change(&run.current.record)
	if reflect.DeepEqual(before, run.current.record) {
		return nil
	}
	return run.current.record.Save(ctx, run.lock)
}

// SaveState replaces the state. It always writes, so that what the operation has decided is stored too.
func (run *Locked) SaveState(ctx context.Context, record state.State) error {
	run.current.mu.Lock()
	defer run.current.mu.Unlock()
	run.current.record = record
	return record.Save(ctx, run.lock)
}

// SaveKeys stores keys before any pod can use them, so that a rerun finds the same ones.
func (run *Locked) SaveKeys(ctx context.Context, keys pki.Keys) error {
	if err := state.SaveKeys(ctx, run.lock, run.Config.Namespace(), keys); err != nil {
		return err
	}
	run.current.mu.Lock()
	defer run.current.mu.Unlock()
	run.current.keys = keys
	return nil
}

// SaveCRDs keeps the run's CRDs in the host, and those of the version that an upgrade could go back to.
func (run *Locked) SaveCRDs(ctx context.Context, emit event.Sink) error {
	found, err := run.CRDs(ctx, emit)
	if err != nil {
		return err
	}
	found.Kept[run.Config.KarmadaVersion] = found.Packed
	return found.Kept.Save(ctx, run.lock, run.Config.Namespace(), run.Config.KarmadaVersion, run.State().Verified.Karmada)
}

// RollOutStorage rolls out etcd or the API server. Once either runs, there is data.
func (run *Locked) RollOutStorage(ctx context.Context, name config.Name, progress *engine.Progress) error {
	m := run.Manifests()
	if err := run.Observer.RolloutWithDNSProbe(ctx, m.Workload(name), m.DNSProbeJob, progress); err != nil {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.HoldsData = true })
}
