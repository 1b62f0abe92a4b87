package reconcile

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Install creates a control plane, finishes one, or changes its settings. It keeps the versions.
func Install(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	in = in.WithHostFacts(ctx)
	op := controlplane.Operation{
		From: in, Kind: state.Install, Plan: etcd.PlanResize(in), ReportsChanges: true, Summarize: Summarize,
		Checks: []controlplane.Check{etcd.DataCheck(in), etcd.ResizeCheck(in), sameVersionsCheck(in)},
	}
	op.Plan.Summary = fmt.Sprintf("Karmada %s will be installed on %s.", in.Config.KarmadaVersion, in.Target())
	if in.Exists() {
		op.Plan.Summary = fmt.Sprintf("Karmada %s on %s would be changed to match its settings.", in.Config.KarmadaVersion, in.Target())
	}
	resizes := in.Stored.ResizesEtcd(in.Config)
	if resizes && in.Stored.EtcdPods == 0 {
		op.Backup = controlplane.Backup{Before: "resize", Required: true}
	}
	op.Record = func(record *state.State) {
		if resizes {
			record.EtcdPods = in.Stored.EtcdMembers()
		}
		if in.UpToDate() {
			return
		}
		record.Status = state.Unfinished
		if record.Operation != state.Renewal { // an install finishes a renewal that was stopped, so that stays recorded
			record.Operation = state.Install
		}
	}
	return withFailover(ctx, op), nil
}

// PlanInstall has the objects that an install would apply as its document, without keys. It reads none of the user's key files,
// and needs no host. If none answers, the objects lack what the host decides.
func PlanInstall(ctx context.Context, request controlplane.Request) (plan engine.Plan, err error) {
	if _, err := imagepull.BundleVersions(request.Config.Images.Bundle); err != nil {
		return plan, err
	}
	m := manifests.Builder{Config: &request.Config}
	m.Facts.Defaults = manifests.CurrentDefaults
	if err := m.CheckPatches(); err != nil {
		return plan, fault.Refusef("%v", err)
	}
	in, err := controlplane.Open(ctx, "install", request)
	if err != nil && fault.From(err).Kind == fault.Usage {
		return plan, err
	}
	plan.Offline = err
	if err == nil {
		op, _ := Install(ctx, in) // Install leaves every refusal to its checks
		m.Facts = op.From.State().Facts
		if plan, err = planWithSettings(ctx, op); err != nil {
			return plan, err
		}
	}
	plan.Document, err = kube.YAML(m.HostObjects()...)
	return plan, err
}

// RollOut applies a component's workload, and waits until it is ready.
func RollOut(name config.Name) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		return run.Observer.Rollout(ctx, run.Manifests().Workload(name), progress)
	}
}

// Verify waits until a check passes.
func Verify(check verify.Check) controlplane.Work {
	return controlplane.InKarmada(func(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
		return check.Await(verify.Target{Host: run.Client, Karmada: karmada, Observer: run.Observer, Manifests: run.Manifests()}, ctx, progress)
	})
}
