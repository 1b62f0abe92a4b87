package controlplane

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Diff is the plan of an install with every object that it would change. It refuses what the install would refuse.
func (i Install) Diff(ctx context.Context) (engine.Plan, error) {
	return i.diff(ctx, i.Check, i.Plan, 0, false)
}

// Diff is the same for an upgrade.
func (u Upgrade) Diff(ctx context.Context) (engine.Plan, error) {
	return u.diff(ctx, u.Check, u.Plan, manifests.CurrentDefaults, u.exists() && u.changesAnything())
}

func (r *Reconciler) diff(ctx context.Context, check func(context.Context, event.Sink) error, outline func(context.Context) (engine.Plan, error),
	defaults int, renews bool,
) (engine.Plan, error) {
	discard := func(event.Body) {}
	plan, err := outline(ctx)
	if err != nil {
		return engine.Plan{}, err
	}
	r.ImagesLoaded = true // the routes say nothing of what changes
	if err := check(ctx, discard); err != nil {
		return engine.Plan{}, err
	}
	if r.exists() {
		if err := r.fetchCRDs(ctx, r.Host, discard); err != nil {
			return engine.Plan{}, err
		}
	}
	wanted := r.Manifests()
	wanted.Facts.Defaults = max(wanted.Facts.Defaults, defaults)
	wanted.Facts.KnowEncryptionKey(r.Config)
	if wanted, err = r.withPlannedKeys(wanted, renews); err != nil {
		return engine.Plan{}, err
	}
	changes, err := r.compare(ctx, wanted)
	if err == nil && r.exists() {
		var ofUsers []objectChange
		ofUsers, err = r.compareUsers(ctx)
		changes = append(changes, ofUsers...)
	}
	if err != nil {
		if len(changes) == 0 {
			return engine.Plan{}, fault.Refusef("cannot compare the objects: %s", fault.Reason(err)).WithCommand("See", r.Commands().Installer("status"))
		}
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("Not all objects were compared: %s", fault.Reason(err)))
	}
	if r.exists() && r.Stored.Status != state.Verified {
		plan.Findings = append(plan.Findings, fault.Info.Findingf("The last run did not finish. The next one finishes it."))
	}
	if r.exists() && defaults == 0 {
		plan.Summary = fmt.Sprintf("Karmada %s on %s would change.", r.Config.KarmadaVersion, r.Target())
	}
	plan.NothingToDo = len(changes) == 0 && r.upToDate()
	describeChanges(&plan, changes)
	return plan, nil
}

func describeChanges(plan *engine.Plan, changes []objectChange) {
	var created, updated, deleted, restarted, drifted []string
	for _, change := range changes {
		switch {
		case change.deleted:
			deleted = append(deleted, change.object)
		case change.Missing:
			created = append(created, change.object)
		case len(change.Lines) == 0:
			updated = append(updated, change.object)
		default:
			plan.Explain(change.object, change.Lines...)
		}
		if change.ReplacesPods {
			restarted = append(restarted, change.object)
		}
		if change.drift {
			drifted = append(drifted, change.object)
		}
	}
	plan.Explain("Would create", created...)
	plan.Explain("Would replace", updated...)
	plan.Explain("Would delete", deleted...)
	plan.Explain("Pods that would restart", restarted...)
	plan.Explain("Drift (changed or deleted since the last run)", drifted...)
}
