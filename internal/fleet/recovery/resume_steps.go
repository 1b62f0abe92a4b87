package recovery

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func settlerFor(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) (*settler, error) {
	plane, err := karmada.NewControlPlane(api, run.Host, run.Manifests())
	if err != nil {
		return nil, err
	}
	return newSettler(ctx, plane, func(ctx context.Context) (int, error) { return queuedObjects(ctx, run) }, progress)
}

// Settle waits until the controllers have made the Works that follow from the backup.
func (r *Resume) Settle(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := awaitControllers(ctx, run, karmada, progress); err != nil {
		return err
	}
	settler, err := settlerFor(ctx, run, karmada, progress)
	if err == nil {
		r.settled, err = settler.settle(ctx)
	}
	return err
}

func (r *Resume) compareInStep(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) (err error) {
	progress.Report(engine.Status{Detail: "reading the members", Paused: true}) // large members take longer, and each request has its own limit
	defer progress.Report(engine.Status{})
	r.comparison, err = r.compare(ctx, run.Installation)
	return err
}

// CompareOrHold is the step of a restore that compares. It leaves the control plane held if there is anything to decide.
func (r *Resume) CompareOrHold(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := r.compareInStep(ctx, run, progress); err != nil {
		return err
	}
	plan := r.describe(run.Installation, r.comparison)
	const most = 20
	for i, section := range plan.Sections {
		if more := len(section.Changes) - most; more > 0 {
			plan.Sections[i].Changes = append(section.Changes[:most], event.Change{Detail: fmt.Sprintf("%d more, which resume lists", more)})
		}
	}
	plan.Emit(progress.Emit)
	if firstConflict(plan.Findings) != nil || run.State().Restoring.OldAddress != "" {
		return nil
	}
	return endHold(ctx, run)
}

// CompareAgain is that step of resume. A member may have changed while the user read the plan.
func (r *Resume) CompareAgain(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := r.compareInStep(ctx, run, progress); err != nil {
		return err
	}
	plan := r.describe(run.Installation, r.comparison)
	if err := firstConflict(plan.Findings); err != nil {
		engine.Plan{Sections: plan.Sections}.Emit(progress.Emit)
		return err
	}
	engine.Plan{Findings: plan.Findings}.Emit(progress.Emit)
	if r.KeepMembers {
		return nil
	}
	if err := engine.Review(ctx, engine.Plan{Sections: plan.Sections}, progress.Emit); err != nil {
		return fault.From(err).Hintf("The control plane is still held. Run the same command again to see the new list.")
	}
	return endHold(ctx, run)
}

// Keep changes the control plane until no Work would change a member, and only then ends the hold.
func (r *Resume) Keep(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if !r.KeepMembers {
		return engine.Skip("only with --keep-members")
	}
	settler, err := settlerFor(ctx, run, karmada, progress)
	if err != nil {
		return err
	}
	k := &keeper{emit: progress.Emit, tried: map[objects.Ref]map[remedy]int{}}
	// The rounds end, because each uses up a remedy. Those that give two others back are never given back themselves.
	for round := 1; ; round++ {
		k.comparison = r.comparison
		progress.Report(engine.Status{Detail: fmt.Sprintf("round %d, for %s", round, fault.Counted(len(k.differences), "difference")), Paused: true})
		changed, placed, err := k.round(ctx)
		if err != nil {
			return r.explainRound(ctx, run, err)
		}
		if !changed {
			break
		}
		if r.settled, err = settler.settle(ctx, placed...); err != nil {
			return err
		}
		if err := r.compareInStep(ctx, run, progress); err != nil {
			return err
		}
		if err := firstConflict(r.describeUnreadable(r.comparison)); err != nil {
			return err
		}
	}
	if err := r.checkKept(ctx, run, progress.Emit); err != nil {
		return err
	}
	return endHold(ctx, run)
}

// explainRound names a member that has gone down during a round, with the ways to go on.
func (r *Resume) explainRound(ctx context.Context, run *controlplane.Locked, failure error) error {
	if compared, err := r.compare(ctx, run.Installation); err == nil {
		if err := firstConflict(r.describeUnreadable(compared)); err != nil {
			return err
		}
	}
	explained := fault.From(failure)
	return explained.Hintf("%s", cmp.Or(explained.Hint, "The control plane is still held. Run the same command again."))
}

func (r *Resume) checkKept(ctx context.Context, run *controlplane.Locked, emit event.Sink) error {
	unconfirmed := engine.Unconfirmed(ctx, engine.Plan{Sections: sections(r.comparison.differences)})
	harmful := slices.DeleteFunc(slices.Clone(r.comparison.differences), func(d *difference) bool {
		return d.effect == leftUnmanaged || d.hasNoTemplate() && !slices.Contains(unconfirmed, d.change())
	})
	if len(harmful) > 0 {
		engine.Plan{Sections: sections(harmful)}.Emit(emit)
		return fault.Refusef("the control plane could not be made to match %s: %s", harmful[0].member, harmful[0].change()).
			WithCommand("It is still held. Edit its templates and policies, and run this again. To accept what is listed",
				run.Commands().Installer("resume", "--overwrite"))
	}
	for _, d := range r.comparison.differences {
		if d.effect == leftUnmanaged {
			promote := run.Commands().Installer("promote", strings.ToLower(d.GroupKind.String()),
				d.Name, "-C", d.member, "-n", cmp.Or(d.Namespace, metav1.NamespaceDefault))
			emit(fault.Warning.Findingf("%s keeps running unmanaged on %s.", d.Ref, d.member).WithHint(fault.CommandHint("To see what it needs", promote)).Notice())
		}
	}
	return nil
}

// Release lets the controller manager and the agents apply the Works.
func Release(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := release(ctx, karmada); err != nil {
		return err
	}
	err := kube.Parallel(ctx, manifests.ChangedByHold, func(ctx context.Context, name config.Name) error { return reconcile.RollOut(name)(ctx, run, progress) })
	if err != nil {
		return err
	}
	return awaitControllers(ctx, run, karmada, progress)
}

// RestartAgents ends their wait for the permission that they lacked, and moves them to the new address if there is one.
func (r *Resume) RestartAgents(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	plane, err := karmada.Connect(run.Host, run.Manifests())
	if err == nil {
		r.agentsLeft, err = member.RestartAgents(ctx, plane, r.Direct, run.State().Restoring.OldAddress != "", progress)
	}
	return err
}

// StartAgentsAgain is RestartAgents for the control plane that an adoption has gone back to. The hold may have stopped some.
func (r *Resume) StartAgentsAgain(ctx context.Context, run *controlplane.Locked, old *discover.Karmada, progress *engine.Progress) error {
	plane, err := karmada.Connect(run.Host, old.Manifests)
	if err == nil {
		_, err = member.RestartAgents(ctx, plane, r.Direct, false, progress)
	}
	return err
}
