package recovery

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Choice is what the user has said about the members of a restored control plane.
type Choice struct {
	// Overwrite lets the backup win, and KeepMembers what the members run now.
	Overwrite, KeepMembers bool
	// Ignored members need not be compared.
	Ignored []string
	Direct  member.Direct
}

// Resume has the steps that end the hold. A restore ends with them too, with nothing chosen.
type Resume struct {
	controlplane.Resume
	Choice

	// agentsNotHeld says, by member, why an agent may still apply Works. While there is one, no controller may start.
	agentsNotHeld map[string]error
	settled       *snapshot
	comparison    *comparison
	// agentsLeft are the pull members whose agents could not be updated.
	agentsLeft []string
}

func (r *Resume) connect() (*member.ControlPlane, error) {
	return member.Connect(r.Host, r.Manifests())
}

// compare takes a snapshot unless the controllers have just settled on one.
func (r *Resume) compare(ctx context.Context) error {
	plane, err := r.connect()
	if err != nil {
		return err
	}
	if r.settled == nil {
		if r.settled, err = takeSnapshot(ctx, plane); err != nil {
			return err
		}
	}
	if r.comparison, err = compare(ctx, plane, r.settled, r.Direct); err == nil {
		maps.Copy(r.comparison.unreadable, r.agentsNotHeld)
	}
	return err
}

// Plan reads only. It refuses unless the user has chosen for every difference.
func (r *Resume) Plan(ctx context.Context) (engine.Plan, error) {
	if err := r.MayRun(ctx); err != nil {
		return engine.Plan{}, err
	}
	switch {
	case r.Stored.Restoring.Stage == "":
		return engine.Plan{NothingToDo: true, Summary: fmt.Sprintf("Karmada on %s is not held.", r.Target())}, nil
	case !r.Held():
		return engine.Plan{Summary: "The hold has ended already. The rest of that run is done now."}, nil
	}
	if err := r.compare(ctx); err != nil {
		return engine.Plan{}, fault.From(err).WithCommand("If the restore did not finish, run it again", r.Commands().Installer("restore", "FILE"))
	}
	plan := r.describe(r.comparison)
	plan.Summary = fmt.Sprintf("Karmada on %s holds the backup from %s. ", r.Target(), r.Stored.Restoring.Taken.Format(time.RFC3339))
	switch {
	case r.comparison.count() == "":
		plan.Summary += "It finds nothing to change on the members that were compared."
	case r.KeepMembers:
		plan.Summary += "None of the following happens. Instead, templates are changed, created and deleted to match the members. " +
			"Where that is not enough, an object gets a policy or an override of its own."
	default:
		plan.Summary += "It would do this as the hold ends."
	}
	return plan, firstConflict(plan.Findings)
}

// HoldAgents comes before any controller starts. With no member there is nothing to hold, and the controllers start as usual.
func (r *Resume) HoldAgents(ctx context.Context, progress *engine.Progress) error {
	plane, err := r.connect()
	if err != nil {
		return err
	}
	members, err := plane.Members(ctx)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		return cmp.Or(r.EndHold(ctx), engine.Skip("no member"))
	}
	progress.Report(engine.Status{Detail: "waiting for the agents", Paused: true}) // each has a time limit of its own
	r.agentsNotHeld, err = r.holdAgents(ctx, plane)
	return err
}

// IfAgentsAreHeld skips a step that starts a controller, or that needs one, while an agent would act on what that does.
func (r *Resume) IfAgentsAreHeld(do engine.StepFunc) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if len(r.agentsNotHeld) > 0 {
			return engine.Skip("an agent could not be held")
		}
		return do(ctx, progress)
	}
}

func (r *Resume) newSettler(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) (*settler, error) {
	plane, err := member.NewControlPlane(karmada, r.Host, r.Manifests())
	if err != nil {
		return nil, err
	}
	return newSettler(ctx, plane, r.QueuedObjects, progress)
}

// Settle waits until the controllers have made the Works that follow from the backup.
func (r *Resume) Settle(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := r.AwaitControllers(ctx, karmada, progress); err != nil {
		return err
	}
	settler, err := r.newSettler(ctx, karmada, progress)
	if err == nil {
		r.settled, err = settler.settle(ctx)
	}
	return err
}

func (r *Resume) compareInStep(ctx context.Context, progress *engine.Progress) error {
	progress.Report(engine.Status{Detail: "reading the members", Paused: true}) // their size sets the time, and each request has a limit
	defer progress.Report(engine.Status{})
	return r.compare(ctx)
}

// CompareOrHold is the step of a restore that compares. It leaves the control plane held if there is anything to decide.
func (r *Resume) CompareOrHold(ctx context.Context, progress *engine.Progress) error {
	if err := r.compareInStep(ctx, progress); err != nil {
		return err
	}
	plan := r.describe(r.comparison)
	const most = 20
	for i, section := range plan.Sections {
		if more := len(section.Changes) - most; more > 0 {
			plan.Sections[i].Changes = append(section.Changes[:most], event.Change{Detail: fmt.Sprintf("%d more, which resume lists", more)})
		}
	}
	plan.Emit(progress.Emit)
	if firstConflict(plan.Findings) != nil || r.State().Restoring.OldAddress != "" {
		return nil
	}
	return r.EndHold(ctx)
}

// CompareAgain is that step of resume. A member may have changed while the user read the plan.
func (r *Resume) CompareAgain(ctx context.Context, progress *engine.Progress) error {
	if err := r.compareInStep(ctx, progress); err != nil {
		return err
	}
	plan := r.describe(r.comparison)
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
	return r.EndHold(ctx)
}

// Keep changes the control plane until no Work would change a member, and only then ends the hold.
func (r *Resume) Keep(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	if !r.KeepMembers {
		return engine.Skip("only with --keep-members")
	}
	settler, err := r.newSettler(ctx, karmada, progress)
	if err != nil {
		return err
	}
	k := &keeper{emit: progress.Emit, tried: map[objects.Ref]map[remedy]int{}}
	// The rounds end, because each uses up a remedy.
	for round := 1; ; round++ {
		k.comparison = r.comparison
		progress.Report(engine.Status{Detail: fmt.Sprintf("round %d, for %s", round, fault.Counted(len(k.differences), "difference")), Paused: true})
		changed, placed, err := k.round(ctx)
		if err != nil {
			return r.explainRound(ctx, err)
		}
		if !changed {
			break
		}
		if r.settled, err = settler.settle(ctx, placed...); err != nil {
			return err
		}
		if err := r.compareInStep(ctx, progress); err != nil {
			return err
		}
		if err := firstConflict(r.describeUnreadable(r.comparison)); err != nil {
			return err
		}
	}
	if err := r.checkKept(ctx, progress.Emit); err != nil {
		return err
	}
	return r.EndHold(ctx)
}

// explainRound names a member that has gone down during a round, with the ways to go on.
func (r *Resume) explainRound(ctx context.Context, failure error) error {
	if r.compare(ctx) == nil {
		if err := firstConflict(r.describeUnreadable(r.comparison)); err != nil {
			return err
		}
	}
	explained := fault.From(failure)
	return explained.Hintf("%s", cmp.Or(explained.Hint, "The control plane is still held. Run the same command again."))
}

func (r *Resume) checkKept(ctx context.Context, emit event.Sink) error {
	unconfirmed := engine.Unconfirmed(ctx, engine.Plan{Sections: sections(r.comparison.differences)})
	harmful := slices.DeleteFunc(slices.Clone(r.comparison.differences), func(d *difference) bool {
		return d.effect == leftUnmanaged || d.hasNoTemplate() && !slices.Contains(unconfirmed, d.change())
	})
	if len(harmful) > 0 {
		engine.Plan{Sections: sections(harmful)}.Emit(emit)
		return fault.Refusef("the control plane could not be made to match %s: %s", harmful[0].member, harmful[0].change()).
			WithCommand("It is still held. Edit its templates and policies, and run this again. To accept what is listed", r.Commands().Installer("resume", "--overwrite"))
	}
	for _, d := range r.comparison.differences {
		if d.effect == leftUnmanaged {
			promote := r.Commands().Installer("promote", strings.ToLower(d.GroupKind.String()), d.Name, "-C", d.member, "-n", cmp.Or(d.Namespace, metav1.NamespaceDefault))
			emit(fault.Warning.Findingf("%s keeps running unmanaged on %s.", d.Ref, d.member).WithHint(fault.CommandHint("To see what it needs", promote)).Notice())
		}
	}
	return nil
}

// Release lets the controller manager and the agents apply the Works.
func (r *Resume) Release(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	if err := release(ctx, karmada); err != nil {
		return err
	}
	err := kube.Parallel(ctx, manifests.ChangedByHold, func(ctx context.Context, name config.Name) error { return r.RollOut(name)(ctx, progress) })
	if err != nil {
		return err
	}
	return r.AwaitControllers(ctx, karmada, progress)
}

// RestartAgents ends their wait for the permission that they lacked, and moves them to the new address if there is one.
func (r *Resume) RestartAgents(ctx context.Context, progress *engine.Progress) error {
	plane, err := r.connect()
	if err == nil {
		r.agentsLeft, err = plane.RestartAgents(ctx, r.Direct, r.State().Restoring.OldAddress != "", progress)
	}
	return err
}

// Finish says whether the control plane is held.
func (r *Resume) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	r.Reconciler.Finish(ctx, emit, result)
	if !result.OK {
		return
	}
	result.Outputs["state"], result.Next = "resumed", nil
	for _, name := range r.agentsLeft {
		result.Next = append(result.Next, status.RejoinCommand(name, r.Commands()))
	}
	if !r.Held() {
		return
	}
	result.Outputs["state"] = "held"
	result.Summary = fmt.Sprintf("Karmada on %s is held: its API serves, and it writes to no member.", r.Target())
	result.Next = []string{r.Commands().Installer("resume")}
	if count := r.comparison.count(); count != "" {
		result.Summary += fmt.Sprintf(" The backup would have %s.", count)
		result.Next = []string{r.Commands().Installer("resume", "--keep-members"), r.Commands().Installer("resume", "--overwrite")}
	}
}
