package controlplane

import (
	"cmp"
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Upgrade moves a control plane to other versions.
type Upgrade struct {
	*Reconciler
	// Force allows a downgrade or a skipped minor version.
	Force bool
}

func (u Upgrade) checkVersions() error {
	if u.Force {
		return nil
	}
	return preflight.CheckUpgrade(u.Stored.Verified, state.VersionsOf(u.Config))
}

// Plan reads only. It refuses wrong versions, so that the user is not asked first.
func (u Upgrade) Plan(ctx context.Context) (engine.Plan, error) {
	if err := u.mayRun(ctx, state.Upgrade); err != nil {
		return engine.Plan{}, err
	}
	before := &u.Stored.Config
	var images []string
	for _, name := range u.Config.Enabled() {
		if was, now := before.Image(name), u.Config.Image(name); was != now {
			images = append(images, fmt.Sprintf("%s: %s -> %s", name, was, now))
		}
	}
	plan := engine.Plan{Summary: fmt.Sprintf("Karmada on %s goes from %s to %s. The CA, the data and all other settings stay.",
		u.Target(), cmp.Or(u.Stored.Verified.Karmada, before.KarmadaVersion), u.Config.KarmadaVersion)}
	plan.Explain("Images that change", images...)
	plan.Explain("Defaults that change", manifests.NewerDefaults(u.Stored.Facts.Defaults)...)
	if u.changesAnything() {
		plan.Summary += " Every leaf certificate is renewed, so all components except etcd restart."
	}
	dropped, err := u.findDroppedValues(ctx)
	plan.Explain("Objects to rewrite, because Karmada has dropped a value", dropped...)
	plan = u.plan(ctx, plan)
	if err != nil {
		plan.Findings = append(plan.Findings, fault.Info.Findingf("Policies with values that Karmada has dropped are looked for later: %s", fault.Reason(err)))
	}
	return plan, cmp.Or(u.checkVersions(), u.checkPriorities(ctx))
}

func (u Upgrade) changesAnything() bool {
	return !u.upToDate() || u.Stored.Facts.Defaults < manifests.CurrentDefaults
}

// RenewIfChanging renews every leaf, except in an upgrade that has nothing else to do.
func (u Upgrade) RenewIfChanging(ctx context.Context, _ *engine.Progress) error {
	return u.issueLeaves(ctx, u.changesAnything())
}

// Check refuses an upgrade that would fail.
func (u Upgrade) Check(ctx context.Context, emit event.Sink) error {
	if err := u.mayRun(ctx, state.Upgrade); err != nil {
		return err
	}
	u.reportsDrift = true
	_, err := u.check(ctx, emit, state.Upgrade, cmp.Or(u.checkVersions(), u.checkPriorities(ctx)))
	return err
}

// Begin takes a backup, and records the upgrade as unfinished, with the config to roll back to.
func (u Upgrade) Begin(ctx context.Context, emit event.Sink) error {
	if !u.changesAnything() {
		return u.begin(ctx, emit, func(*state.State) {})
	}
	if preflight.CheckUpgrade(u.Stored.Verified, state.VersionsOf(u.Config)) != nil { // a forced downgrade is a rollback too
		u.backUpBeforeRepair(ctx, emit, "upgrade")
	} else if err := u.backUpBeforeChange(ctx, emit, "upgrade"); err != nil {
		return err
	}
	return u.begin(ctx, emit, func(record *state.State) {
		record.Facts.Defaults = max(record.Facts.Defaults, manifests.CurrentDefaults)
		if u.Stored.Status == state.Verified {
			record.BeforeUpgrade = &u.Stored.Config
		}
		record.Status, record.Operation = state.Unfinished, state.Upgrade
	})
}

// Finish also says whether anything changed.
func (u Upgrade) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	u.finishApply(ctx, emit, result)
}

// NeedsUpgrade reports whether only an upgrade can bring the install to the request's versions.
func NeedsUpgrade(request Request) bool {
	in := Unopened("", request)
	return in.exists() && (&Reconciler{Installation: in}).checkSameVersions() != nil
}
