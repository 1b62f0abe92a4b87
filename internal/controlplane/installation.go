// Package controlplane opens and locks an Installation, and holds the work of the steps that change it.
package controlplane

import (
	"context"
	"reflect"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Request is what an operation on an install starts from.
type Request struct {
	// Config is valid, and has the stored config, the file and the flags merged in.
	Config config.Config
	Host   *kube.Cluster
	// Stored is the state in the host, or nil if it has none.
	Stored *state.State
	// Unavailable is why Host or Stored could not be read. Open fails with it.
	Unavailable error
	// Resolve, if set, computes Config again from a state that can be read only after a kind cluster has started.
	Resolve func(stored *state.State) (config.Config, error)
	// Force allows a downgrade or a skipped minor version.
	Force bool
	// BackupKey encrypts the backups that the operation takes.
	BackupKey backup.Key
}

// Installation is one Karmada control plane in a namespace of its host. It may not exist yet.
type Installation struct {
	// Command names the run in the lock and in a support report.
	Command string
	// Config is what the run asks for, and Stored what the host had when the run began. Stored may be nil.
	Config *config.Config
	Stored *state.State
	Host   *kube.Cluster

	survey *preflight.Host
	// amendFacts, if set, is the operation's own part of decideFacts.
	amendFacts func(*manifests.Facts)
	backupKey  backup.Key
	// unrecorded is set if Stored describes an install that karmadactl made, of which the host has no record yet.
	unrecorded bool
	// etcdHasNoSpace is set if the checks have found a NOSPACE alarm, which the run ends.
	etcdHasNoSpace bool
	// keysHidden is set if the user may not read the keys.
	keysHidden bool
	// abandoned is the Lease of a killed run, which Lock replaces.
	abandoned *coordinationv1.Lease
	// karmadaAsFound is one connection for the reads that come before any change.
	karmadaAsFound func() (*kube.Cluster, error)
	*locked

	mu     sync.Mutex
	record state.State
	keys   pki.Keys
}

// Unopened is an Installation whose host has not been read. It is enough to list an operation's steps.
func Unopened(command string, request Request) *Installation {
	in := &Installation{Command: command, Config: &request.Config, Stored: request.Stored, Host: request.Host, backupKey: request.BackupKey}
	if request.Stored != nil {
		in.record = *request.Stored
	}
	in.karmadaAsFound = sync.OnceValues(func() (*kube.Cluster, error) { return karmadaapi.Connect(in.Host, in.Manifests()) })
	return in
}

// Open reads the host, and changes nothing.
func Open(ctx context.Context, command string, request Request) (in *Installation, err error) {
	if request.Unavailable != nil {
		return nil, request.Unavailable
	}
	in = Unopened(command, request)
	if in.survey, err = preflight.Survey(ctx, in.Host, in.Config.Namespace()); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	in.keys, err = state.LoadKeys(ctx, in.Host, in.Config.Namespace())
	// The permissions check lists this one with all others that are missing.
	if in.keysHidden = apierrors.IsForbidden(err); err != nil && !in.keysHidden {
		return nil, kube.Unreachable(in.Host, err)
	}
	return in, nil
}

// Target names the host and the namespace.
func (in *Installation) Target() string {
	if in.Host == nil {
		return in.Config.Namespace()
	}
	return in.Host.Context + "/" + in.Config.Namespace()
}

// Commands builds printed commands that act on this install.
func (in *Installation) Commands() cmdline.Target { return cmdline.On(in.Host, in.Config.Namespace()) }

// Manifests builds the install's objects from the facts and keys that are known by now.
func (in *Installation) Manifests() manifests.Builder {
	in.mu.Lock()
	defer in.mu.Unlock()
	return manifests.Builder{Config: in.Config, Facts: in.record.Facts, Keys: in.keys, Held: in.record.Restoring.Stage == state.Held}
}

// Changes lists the stored settings that Config changes. The members are left out, because they are compared with those that have joined.
func (in *Installation) Changes() []config.Change {
	if in.Stored == nil {
		return nil
	}
	wanted := in.Config.Lasting()
	wanted.Members = in.Stored.Config.Members
	return config.Diff(in.Stored.Config, wanted)
}

func (in *Installation) exists() bool {
	return in.Stored != nil && in.Stored.Status != state.Uninstalled
}

func (in *Installation) mustExist(ctx context.Context) error {
	if in.exists() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	return state.NotInstalled(ctx, in.Host, in.Config.Namespace(), in.Stored)
}

// mayRun refuses an operation on an install that does not exist, or that another operation has left unfinished.
func (in *Installation) mayRun(ctx context.Context, operation state.Operation) error {
	if err := in.Stored.Blocks(operation, in.Commands()); err != nil {
		return err
	}
	return in.mustExist(ctx)
}

// decideFacts decides what the config leaves to the host, such as the nodes for etcd.
func (in *Installation) decideFacts(ctx context.Context) {
	in.record.Facts = in.survey.Facts(ctx, in.Host, in.Config, in.Stored)
	if in.amendFacts != nil {
		in.amendFacts(&in.record.Facts)
	}
}

// State is the record as this run has left it so far.
func (in *Installation) State() state.State {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.record
}

// updateState changes the state, and saves it if that made a difference.
func (in *Installation) updateState(ctx context.Context, change func(*state.State)) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	before := in.record
	if change(&in.record); reflect.DeepEqual(before, in.record) {
		return nil
	}
	return in.record.Save(ctx, in.lock)
}
