package reconcile

import (
	"cmp"
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Upgrade moves a control plane to other versions. force allows a downgrade or a skipped minor version.
func Upgrade(force bool) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
		if err := in.MayRun(ctx, state.Upgrade); err != nil {
			return controlplane.Operation{}, err
		}
		in = in.WithHostFacts(ctx)
		wrongVersion := preflight.CheckUpgrade(in.Stored.Verified, state.VersionsOf(in.Config))
		checkVersions := func(ctx context.Context) error {
			if wrongVersion != nil && !force {
				return wrongVersion
			}
			return checkPriorities(ctx, in)
		}
		op := controlplane.Operation{
			From: in, Kind: state.Upgrade, Plan: planUpgrade(in), ReportsChanges: true, Summarize: Summarize,
			Checks: []controlplane.Check{etcd.DataCheck(in), etcd.SameSizeCheck(in, state.Upgrade), {Name: "versions", Run: checkVersions}},
			// Wrong versions are refused here too, so that the user is not asked first.
			MorePlan: func(ctx context.Context) (engine.Plan, error) { return planDroppedValues(ctx, in), checkVersions(ctx) },
		}
		op = withFailover(ctx, op)
		if !upgradeChangesAnything(in) {
			return op, nil
		}
		op.RenewsLeaves = true
		op.Backup = controlplane.Backup{Before: "upgrade", Required: wrongVersion == nil} // a forced downgrade is a repair
		op.Record = func(record *state.State) {
			record.Facts.Defaults = max(record.Facts.Defaults, manifests.CurrentDefaults)
			if in.Stored.Status == state.Verified {
				record.BeforeUpgrade = &in.Stored.Config
			}
			record.Status, record.Operation = state.Unfinished, state.Upgrade
		}
		return op, nil
	}
}

func planUpgrade(in *controlplane.Installation) engine.Plan {
	before := &in.Stored.Config
	plan := engine.Plan{Summary: fmt.Sprintf("Karmada on %s goes from %s to %s. The CA, the data and all other settings stay.",
		in.Target(), cmp.Or(in.Stored.Verified.Karmada, before.KarmadaVersion), in.Config.KarmadaVersion)}
	if upgradeChangesAnything(in) {
		plan.Summary += " Every leaf certificate is renewed, so all components except etcd restart. Estimators and the agents of pull members get the same version."
	}
	var images []event.Change
	for _, name := range in.Config.Enabled() {
		if was, now := before.Image(name), in.Config.Image(name); was != now {
			images = append(images, event.Change{Effect: event.EffectRestart, Cluster: event.OnHost, Object: string(name), Detail: was + " -> " + now})
		}
	}
	plan.Add("Images that change", images...)
	plan.Explain("Defaults that change", manifests.NewerDefaults(in.Stored.Facts.Defaults)...)
	return plan
}

func upgradeChangesAnything(in *controlplane.Installation) bool {
	return !in.UpToDate() || in.Stored.Facts.Defaults < manifests.CurrentDefaults
}

// RenewIfChanging renews every leaf, except in an upgrade that has nothing else to do.
func RenewIfChanging(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return issueLeaves(ctx, run, upgradeChangesAnything(run.Installation))
}

// NeedsUpgrade reports whether only an upgrade can bring the install to the request's versions.
func NeedsUpgrade(request controlplane.Request) bool {
	stored := request.Stored
	return stored != nil && stored.Status != state.Uninstalled && checkSameVersions(stored, &request.Config, cmdline.Target{}) != nil
}
