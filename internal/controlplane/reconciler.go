package controlplane

import (
	"bytes"
	"context"
	"reflect"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Reconciler brings an Installation to its Config. It is what install, upgrade and renewal share.
type Reconciler struct {
	*Installation
	// DataDir is where the kubeconfig and support reports are written.
	DataDir string
	// ImagesLoaded is set if the nodes are known to have the images, so that no pull route needs a check.
	ImagesLoaded bool

	files      LocalFiles
	storedCRDs state.Archives

	// These are for the summary: the pull members that lose the API's address, and why this machine cannot reach it.
	disconnected   []string
	whyUnreachable string
	// automaticBackup is the path of the one that the run has taken.
	automaticBackup string
	// reportsDrift is set by the operations whose result says whether anything changed.
	reportsDrift bool
	changed      atomic.Bool
}

// OpenReconciler is Open for an operation that applies the config.
func OpenReconciler(ctx context.Context, command string, request Request, files LocalFiles) (*Reconciler, error) {
	in, err := Open(ctx, command, request)
	if err != nil {
		return nil, err
	}
	dataDir, err := in.Config.DataDir(in.Host.Context)
	return &Reconciler{Installation: in, DataDir: dataDir, files: files}, err
}

// Pull takes the lock, and downloads the images and the CRDs. It has no deadline.
func (r *Reconciler) Pull(ctx context.Context, emit event.Sink) error {
	if err := r.Lock(ctx); err != nil {
		return err
	}
	return r.lock.Guard(ctx, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			err := r.fetchCRDs(ctx, r.client, emit)
			if err == nil && r.reportsDrift && r.exists() && r.Stored.Status == state.Verified {
				r.reportDrift(ctx, emit)
			}
			return err
		})
		group.Go(func() error { return imagepull.Run(ctx, r.PullRequest(r.client), emit) })
		return group.Wait()
	})
}

// fetchCRDs takes a local file, or what the host keeps from an earlier run with the same source, or else downloads.
func (r *Reconciler) fetchCRDs(ctx context.Context, host *kube.Cluster, emit event.Sink) (err error) {
	if r.storedCRDs, err = state.LoadArchives(ctx, host, r.Config.Namespace()); err != nil || r.files.crds != nil {
		return err
	}
	stored := r.Stored
	if kept := r.storedCRDs[r.Config.KarmadaVersion]; kept != nil && (r.Config.CRDs == "" || stored != nil && r.Config.CRDs == stored.Config.CRDs) {
		if r.files.crds, err = crds.Read(bytes.NewReader(kept)); err == nil {
			return nil
		}
	}
	r.files.crds, err = crds.Fetch(ctx, r.Config, emit)
	return err
}

// begin stores what the run intends, so that any machine can finish it. mark records which operation that is.
func (r *Reconciler) begin(ctx context.Context, emit event.Sink, mark func(*state.State)) (err error) {
	if err := r.observer.Synced(ctx); err != nil {
		return err
	}
	if err := r.discardUnusedStorage(ctx); err != nil {
		return err
	}
	// New keys make a new install, whatever etcd holds. That is stored before they are.
	if r.Stored != nil && r.keys[pki.EtcdCA].Cert == nil {
		if err := r.updateState(ctx, (*state.State).ForgetData); err != nil {
			return err
		}
	}
	if r.keys, err = r.withMissingRoots(r.keys); err != nil {
		return err
	}
	if err := state.SaveKeys(ctx, r.lock, r.Config.Namespace(), r.keys); err != nil {
		return err
	}
	if err := r.saveCRDs(ctx); err != nil {
		return err
	}
	r.recordRebuiltImages(ctx, emit)
	r.record.Config = r.Config.Lasting()
	mark(&r.record)
	if r.record.Status != state.Verified || !reflect.DeepEqual(r.record.Facts, r.Stored.Facts) {
		r.MarkChanged()
	}
	return r.record.Save(ctx, r.lock)
}

func (r *Reconciler) saveCRDs(ctx context.Context) error {
	r.storedCRDs[r.Config.KarmadaVersion] = r.files.crds.Packed
	return r.storedCRDs.Save(ctx, r.lock, r.Config.Namespace(), r.Config.KarmadaVersion, r.record.Verified.Karmada)
}

// upToDate reports whether the install was verified with the settings that the run asks for.
func (r *Reconciler) upToDate() bool {
	return r.Stored != nil && r.Stored.Status == state.Verified && len(r.Changes()) == 0
}

// Complete is the last step. It records that all is verified, unless a restore is held, and writes the kubeconfig.
func (r *Reconciler) Complete(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := karmadaapi.PublishSettings(ctx, karmada, r.Config); err != nil {
		return err
	}
	err := r.updateState(ctx, func(record *state.State) {
		if record.Restoring.Stage != state.Held {
			record.Status, record.Operation, record.Verified, record.BeforeUpgrade = state.Verified, "", state.VersionsOf(r.Config), nil
			record.Restoring = state.Restoring{}
		}
	})
	if err != nil {
		return err
	}
	return r.writeFiles(progress.Emit)
}

// Finish releases the lock, and adds the summary or a support report.
func (r *Reconciler) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.finish(ctx, emit, result); result.OK {
		r.summarize(emit, result)
	}
}

func (r *Reconciler) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	defer r.Unlock(ctx)
	if r.automaticBackup != "" {
		result.Outputs["backup"] = r.automaticBackup
	}
	if !result.OK && !result.Interrupted && r.locked != nil {
		if path, err := r.writeReport(ctx, result.Error); err != nil {
			emit.Warnf("No support report was saved: %v", err)
		} else {
			result.Outputs["report"] = path
		}
	}
}
