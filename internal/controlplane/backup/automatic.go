package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// keptBackups is how many automatic backups stay in the data directory.
const keptBackups = 5

var automaticBackupName = regexp.MustCompile(`^\d{8}-\d{6}-before-[a-z-]+\.backup$`)

// TimeInName is the layout of the time in a file's name.
const TimeInName = "20060102-150405"

// BeforeChange takes the backup that an operation asks for. Any change to an install that does not work is a repair, and may go without.
func BeforeChange(ctx context.Context, run *controlplane.Locked, wanted controlplane.Backup, emit event.Sink) error {
	if wanted.Before == "" {
		return nil
	}
	err := Take(ctx, run, discover.Own(run.Stored, run.Keys()), wanted.Before, emit)
	verified := run.Stored.Status == state.Verified
	switch {
	case err == nil && verified: // the reruns of a failed change must not displace the backup from before it
		_ = prune(run.Backup, automaticBackupName, keptBackups)
	case err == nil || ctx.Err() != nil:
	case wanted.Required && verified && run.ServesItsData(ctx):
		return Require(ctx, run.Installation, emit, err)
	default:
		emit.Warnf("Continuing without a backup: %v", err)
	}
	return ctx.Err()
}

// Take writes an automatic backup into the data directory. before names the operation.
func Take(ctx context.Context, run *controlplane.Locked, source *discover.Karmada, before string, emit event.Sink) error {
	if !source.Record.HoldsData || source.Record.Status == state.Uninstalled {
		return errors.New("etcd is not running")
	}
	path := filepath.Join(run.DataDir(), "backups", fmt.Sprintf("%s-before-%s.backup", time.Now().UTC().Format(TimeInName), before))
	if _, err := write(ctx, run.Installation, source, toFile(path), emit, &rollout.LatestStatus{}); err != nil {
		return err
	}
	run.Backup = path
	emit.Infof("A backup is in %s. %s", path, describeEncryption(run.Installation))
	return nil
}

// Require turns the failure of a backup into a refusal, unless the user has said to continue without one.
func Require(ctx context.Context, in *controlplane.Installation, emit event.Sink, err error) error {
	switch {
	case err == nil || ctx.Err() != nil:
	case slices.Contains(in.Config.IgnoreChecks, preflight.BackupCheck):
		emit.Warnf("Continuing without a backup: %v", err)
	default:
		return fault.Refusef("the backup before this change failed: %v", err).
			Hintf("Nothing was changed. Fix that, or pass --ignore-checks %s to continue without one.", preflight.BackupCheck)
	}
	return ctx.Err()
}

// prune keeps a new backup and the latest others beside it, up to a count. It leaves every file alone that has another kind of name.
func prune(latest string, name *regexp.Regexp, keep int) error {
	directory := filepath.Dir(latest)
	entries, err := os.ReadDir(directory) // they are sorted by name, and so the oldest is first
	entries = slices.DeleteFunc(entries, func(entry os.DirEntry) bool {
		return !entry.Type().IsRegular() || !name.MatchString(entry.Name()) || entry.Name() == filepath.Base(latest)
	})
	for _, entry := range entries[:max(0, len(entries)-keep+1)] {
		err = errors.Join(err, os.Remove(filepath.Join(directory, entry.Name())))
	}
	return err
}
