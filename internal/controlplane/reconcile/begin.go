package reconcile

import (
	"context"
	"reflect"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// begin takes the backup, and stores what the run intends, so that any machine can finish it.
func (s *sequence) begin(ctx context.Context, emit event.Sink) error {
	op, run := s.checked, s.run
	if err := backup.BeforeChange(ctx, run, op.Backup, emit); err != nil {
		return err
	}
	marks := []func(*state.State){op.Record}
	if op.Prepare != nil {
		mark, err := op.Prepare(ctx, run, emit)
		if err != nil {
			return err
		}
		marks = append(marks, mark)
	}
	if err := run.Observer.Synced(ctx); err != nil {
		return err
	}
	discarded, err := etcd.DiscardUnusedStorage(ctx, run)
	if err != nil {
		return err
	}
	if err := saveKeysAndCRDs(ctx, run, emit); err != nil {
		return err
	}
	record := run.State()
	record.Config, record.Facts.RebuiltImages = run.Config.Lasting(), findRebuiltImages(ctx, run, emit)
	for _, mark := range slices.Insert(marks, 0, discarded) {
		if mark != nil {
			mark(&record)
		}
	}
	if record.Status != state.Verified || !reflect.DeepEqual(record.Facts, run.Stored.Facts) {
		run.MarkChanged()
	}
	return run.SaveState(ctx, record)
}

func saveKeysAndCRDs(ctx context.Context, run *controlplane.Locked, emit event.Sink) error {
	// New keys make a new install, whatever etcd holds. That is stored before they are.
	if run.Stored != nil && run.Keys()[pki.EtcdCA].Cert == nil {
		if err := run.UpdateState(ctx, (*state.State).ForgetData); err != nil {
			return err
		}
	}
	keys, err := withMissingRoots(run.Installation, run.Keys())
	if err != nil {
		return err
	}
	if err := run.SaveKeys(ctx, keys); err != nil {
		return err
	}
	return run.SaveCRDs(ctx, emit)
}

// beginMaintenance takes the lock and the backup, and marks the state if there is one.
func (s *sequence) beginMaintenance(ctx context.Context, emit event.Sink) error {
	if err := s.lock(ctx); err != nil {
		return err
	}
	if err := backup.BeforeChange(ctx, s.run, s.checked.Backup, emit); err != nil {
		return err
	}
	if err := s.run.Observer.Synced(ctx); err != nil || s.checked.Record == nil || s.run.Stored == nil {
		return err
	}
	return s.run.UpdateState(ctx, s.checked.Record)
}
