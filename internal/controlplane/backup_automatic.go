package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// keptBackups is how many automatic backups stay in the data directory.
const keptBackups = 5

var automaticBackupName = regexp.MustCompile(`^\d{8}-\d{6}-before-[a-z-]+\.backup$`)

// backUpBeforeChange fails if there is no backup of an install that works. Any change to one that does not work is a repair.
func (r *Reconciler) backUpBeforeChange(ctx context.Context, emit event.Sink, change string) error {
	err := r.backUp(ctx, emit, r.Stored, change)
	switch verified := r.Stored.Status == state.Verified; {
	case err == nil && verified: // the reruns of a failed change must not displace the backup from before it
		pruneBackups(filepath.Dir(r.automaticBackup))
	case err == nil || ctx.Err() != nil:
	case verified && r.answers(ctx):
		return r.requireBackup(ctx, emit, err)
	default:
		emit.Warnf("Continuing without a backup: %v", err)
	}
	return ctx.Err()
}

// requireBackup turns the failure of a backup into a refusal, unless the user has said to continue without one.
func (r *Reconciler) requireBackup(ctx context.Context, emit event.Sink, err error) error {
	switch {
	case err == nil || ctx.Err() != nil:
	case slices.Contains(r.Config.IgnoreChecks, preflight.BackupCheck):
		emit.Warnf("Continuing without a backup: %v", err)
	default:
		return fault.Refusef("the backup before this change failed: %v", err).
			Hintf("Nothing was changed. Fix that, or pass --ignore-checks %s to continue without one.", preflight.BackupCheck)
	}
	return ctx.Err()
}

// backUpBeforeRepair never stops the run.
func (r *Reconciler) backUpBeforeRepair(ctx context.Context, emit event.Sink, repair string) {
	if err := r.backUp(ctx, emit, r.Stored, repair); err != nil && ctx.Err() == nil {
		emit.Warnf("Continuing without a backup: %v", err)
	}
}

func (r *Reconciler) backUp(ctx context.Context, emit event.Sink, record *state.State, before string) error {
	if !record.HoldsData || record.Status == state.Uninstalled {
		return errors.New("etcd is not running")
	}
	path := filepath.Join(r.DataDir, "backups", fmt.Sprintf("%s-before-%s.backup", time.Now().UTC().Format(fileStamp), before))
	if _, err := r.writeBackup(ctx, record, path, emit, &rollout.LatestStatus{}); err != nil {
		return err
	}
	r.automaticBackup = path
	emit.Infof("A backup is in %s. %s", path, r.describeEncryption())
	return nil
}

// pruneBackups leaves every file alone that has another name than an automatic backup.
func pruneBackups(directory string) {
	entries, _ := os.ReadDir(directory) // by name, and so the oldest first
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool { return !automaticBackupName.MatchString(entry.Name()) })
	for _, entry := range entries[:max(0, len(entries)-keptBackups)] {
		_ = os.Remove(filepath.Join(directory, entry.Name()))
	}
}
