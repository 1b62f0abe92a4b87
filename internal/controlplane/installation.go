// Package controlplane is an install on its host: Installation reads it, Locked changes it, and Operation says what a command does to it.
package controlplane

import (
	"context"
	"maps"
	"path/filepath"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Installation is one Karmada control plane in a namespace of its host. It may not exist yet. It can only read.
type Installation struct {
	// Command names the run in the lock and in a support report.
	Command string
	// Config is what the run asks for, and Stored the install that it starts from. Stored may be nil.
	Config *config.Config
	Stored *state.State
	Host   *kube.Cluster
	Survey *preflight.Host
	Files  LocalFiles
	// BackupKey encrypts the backups that the run takes.
	BackupKey backupfile.Key
	// KeysHidden is set if the user may not read the keys.
	KeysHidden bool

	// recorded is the state that the host had. It is Stored, except in an adoption.
	recorded *state.State
	current  *current
	asFound  *asFound
}

// current is what the steps of a run share.
type current struct {
	mu     sync.Mutex
	record state.State
	keys   pki.Keys
}

// New builds an Installation from data that the caller has read. Open reads that data and calls New.
func New(command string, request Request, survey *preflight.Host, keys pki.Keys) *Installation {
	in := &Installation{
		Command: command, Config: &request.Config, Stored: request.Stored, Host: request.Host, Survey: survey, BackupKey: request.BackupKey,
		recorded: request.Stored, current: &current{keys: keys}, asFound: &asFound{},
	}
	recipients := request.Config.Backup.Recipients
	if request.Stored != nil {
		in.current.record = *request.Stored
		if len(recipients) == 0 { // the run that removes them still takes a backup
			recipients = request.Stored.Config.Backup.Recipients
		}
	}
	in.BackupKey = in.BackupKey.And(recipients)
	return in
}

// Open reads the host, and changes nothing.
func Open(ctx context.Context, command string, request Request) (*Installation, error) {
	if request.Unavailable != nil {
		return nil, request.Unavailable
	}
	survey, err := preflight.Survey(ctx, request.Host, request.Config.Namespace())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	keys, err := state.LoadKeys(ctx, request.Host, request.Config.Namespace())
	if err != nil && !apierrors.IsForbidden(err) { // the permissions check lists that one with all others that are missing
		return nil, kube.Unreachable(request.Host, err)
	}
	in := New(command, request, survey, keys)
	in.KeysHidden = err != nil
	return in, nil
}

// Start is the part of an Installation that an operation may decide for itself.
type Start struct {
	Config config.Config
	Stored *state.State
	Record state.State
	Keys   pki.Keys
	Files  LocalFiles
}

// With returns a copy that starts from something else.
func (in *Installation) With(decide func(*Start)) *Installation {
	start := Start{Config: *in.Config, Stored: in.Stored, Record: in.State(), Keys: pki.Keys{}, Files: in.Files}
	maps.Copy(start.Keys, in.Keys())
	start.Files.Keys = maps.Clone(in.Files.Keys)
	decide(&start)
	other := *in
	other.Config, other.Stored, other.Files = &start.Config, start.Stored, start.Files
	other.current = &current{record: start.Record, keys: start.Keys}
	return &other
}

// WithHostFacts returns a copy that has decided what the config leaves to the host, such as the nodes for etcd.
func (in *Installation) WithHostFacts(ctx context.Context) *Installation {
	return in.With(func(start *Start) { start.Record.Facts = in.Survey.Facts(ctx, in.Host, in.Config, in.Stored) })
}

// State is the record as the run has left it so far.
func (in *Installation) State() state.State {
	in.current.mu.Lock()
	defer in.current.mu.Unlock()
	return in.current.record
}

// Keys are those that the install has by now.
func (in *Installation) Keys() pki.Keys {
	in.current.mu.Lock()
	defer in.current.mu.Unlock()
	return in.current.keys
}

// Manifests builds the install's objects from the facts and keys that are known by now.
func (in *Installation) Manifests() manifests.Builder {
	record := in.State()
	return manifests.Builder{Config: in.Config, Facts: record.Facts, Keys: in.Keys(), Held: record.Restoring.Stage == state.Held}
}

// Target names the host and the namespace.
func (in *Installation) Target() string { return Request{Config: *in.Config, Host: in.Host}.Target() }

// Commands builds printed commands that act on this install.
func (in *Installation) Commands() cmdline.Target { return cmdline.On(in.Host, in.Config.Namespace()) }

// DataDir is where the kubeconfig, support reports and automatic backups are written. A run is refused if there is no such place.
func (in *Installation) DataDir() string {
	directory, _ := in.Config.DataDir(in.Host.Context)
	return directory
}

// KubeconfigPath is that of the admin's kubeconfig.
func (in *Installation) KubeconfigPath() string {
	return filepath.Join(in.DataDir(), config.KubeconfigName)
}

// PullRequest asks for the install's images on the nodes of its host.
func (in *Installation) PullRequest(host *kube.Cluster) imagepull.Request {
	return imagepull.Request{
		Cluster: host, Namespace: in.Config.Namespace(), Pods: in.Manifests().Pods(),
		Settings: in.Config.Images, Shell: in.Config.HelperImage(),
	}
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

// Exists reports whether an install has begun, and has not been uninstalled.
func (in *Installation) Exists() bool {
	return in.Stored != nil && in.Stored.Status != state.Uninstalled
}

// HoldsData reports whether etcd has run. An uninstall may have kept its data.
func (in *Installation) HoldsData() bool { return in.Stored != nil && in.Stored.HoldsData }

// UpToDate reports whether the install was verified with the settings that the run asks for.
func (in *Installation) UpToDate() bool {
	return in.Stored != nil && in.Stored.Status == state.Verified && len(in.Changes()) == 0
}

// MustExist refuses unless the install exists.
func (in *Installation) MustExist(ctx context.Context) error {
	if in.Exists() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	return discover.NotInstalled(ctx, in.Host, in.Config.Namespace(), in.Stored)
}

// MayRun refuses an operation on an install that does not exist, or that another operation has left unfinished.
func (in *Installation) MayRun(ctx context.Context, operation state.Operation) error {
	if err := in.Stored.Blocks(operation, in.Commands()); err != nil {
		return err
	}
	return in.MustExist(ctx)
}
