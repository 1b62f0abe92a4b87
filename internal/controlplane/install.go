package controlplane

import (
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Install creates a control plane, finishes one, or changes its settings. It keeps the versions.
type Install struct{ *Reconciler }

// Plan reads only.
func (i Install) Plan(ctx context.Context) (engine.Plan, error) {
	plan := i.plan(ctx, engine.Plan{Summary: fmt.Sprintf("Karmada %s will be installed on %s.", i.Config.KarmadaVersion, i.Target())})
	plan.Findings = append(plan.Findings, i.describeResize()...)
	return plan, nil
}

// Check refuses an install that would fail.
func (i Install) Check(ctx context.Context, emit event.Sink) error {
	i.reportsDrift = true
	_, err := i.check(ctx, emit, state.Install, i.checkSameVersions())
	return err
}

// Finish also says whether anything changed.
func (i Install) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	i.finishApply(ctx, emit, result)
}

// CheckAndShowRoutes is Check for a run that has no pull phase to say how the images are pulled.
func (i Install) CheckAndShowRoutes(ctx context.Context, emit event.Sink) error {
	routes, err := i.check(ctx, emit, state.Install, i.checkSameVersions())
	for _, route := range routes {
		route.About = event.PhasePull
		emit(route)
	}
	return err
}

// FinishCheck ends such a run.
func (i Install) FinishCheck(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Summary = fmt.Sprintf("All checks passed. Karmada %s can be installed on %s.", i.Config.KarmadaVersion, i.Target())
	}
}

// Begin records the install as unfinished, unless it changes nothing.
func (i Install) Begin(ctx context.Context, emit event.Sink) error {
	if i.ResizesEtcd() && i.Stored.EtcdPods == 0 {
		if err := i.backUpBeforeChange(ctx, emit, "resize"); err != nil {
			return err
		}
	}
	return i.begin(ctx, emit, func(record *state.State) {
		if i.ResizesEtcd() {
			record.EtcdPods = i.Stored.EtcdMembers()
		}
		if i.upToDate() {
			return
		}
		// An install finishes a renewal that was stopped, so that stays recorded.
		record.Status = state.Unfinished
		if record.Operation != state.Renewal {
			record.Operation = state.Install
		}
	})
}

// PlanInstall returns the plan of an install, and the objects that it would apply, without keys.
// It needs no host: if none answers, the objects lack what the host decides, and a finding says so.
func PlanInstall(ctx context.Context, request Request) (plan engine.Plan, objects []kube.Object, err error) {
	if _, err := imagepull.BundleVersions(request.Config.Images.Bundle); err != nil {
		return plan, nil, err
	}
	if err := (manifests.Builder{Config: &request.Config}).CheckPatches(); err != nil {
		return plan, nil, fault.Refusef("%v", err)
	}
	in, err := Open(ctx, "install", request)
	switch {
	case err == nil:
		plan, err = Install{&Reconciler{Installation: in}}.Plan(ctx)
		return plan, manifests.Builder{Config: in.Config, Facts: in.record.Facts}.HostObjects(), err
	case fault.From(err).Kind == fault.Usage:
		return plan, nil, err
	}
	plan.Findings = []fault.Finding{fault.Info.Findingf("Planned without a cluster: %v", err)}
	return plan, manifests.Builder{Config: &request.Config, Facts: manifests.Facts{Defaults: manifests.CurrentDefaults}}.HostObjects(), nil
}
