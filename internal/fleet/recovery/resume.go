package recovery

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// Choice is what the user has said about the members of a restored control plane.
type Choice struct {
	// Overwrite lets the backup win, and KeepMembers what the members run now.
	Overwrite, KeepMembers bool
	// Ignored members need not be compared.
	Ignored []string
	Direct  karmada.Direct
}

// Resume has the steps that end the hold, and what each has found for the next. A restore ends with them too.
type Resume struct {
	Choice

	// agentsNotHeld says, by member, why an agent may still apply Works. While there is one, no controller may start.
	agentsNotHeld map[string]error
	// settled is nil unless the controllers have just settled on it.
	settled    *snapshot
	comparison *comparison
	// agentsLeft are the pull members whose agents could not be updated.
	agentsLeft []string
}

// Decide refuses unless a restore has loaded its data.
func (r *Resume) Decide(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	if err := in.MayRun(ctx, state.Resume); err != nil {
		return op, err
	}
	if in.Stored.Restoring.Stage == "" {
		return controlplane.Operation{From: in, Plan: engine.Plan{NothingToDo: true, Summary: fmt.Sprintf("Karmada on %s is not held.", in.Target())}}, nil
	}
	in = in.WithHostFacts(ctx)
	op = controlplane.Operation{
		From: in, Kind: state.Resume, Checks: []controlplane.Check{etcd.DataCheck(in), etcd.SameSizeCheck(in, state.Resume)}, Summarize: r.Summarize,
	}
	if !isHeld(in) {
		op.Plan.Summary = "The hold has ended already. The rest of that run is done now."
		return op, nil
	}
	op.Plan.Summary = fmt.Sprintf("Karmada on %s holds the backup from %s.", in.Target(), in.Stored.Restoring.Taken.Format(time.RFC3339))
	op.MorePlan = func(ctx context.Context) (engine.Plan, error) { return r.plan(ctx, in) }
	op.Backup = controlplane.Backup{Before: "resume"} // it has any edits that were made during the hold
	op.Record = func(record *state.State) { record.Restoring.Stage, record.Restoring.KeepMembers = state.Held, false }
	return op, nil
}

// compare takes a snapshot unless the controllers have just settled on one.
func (r *Resume) compare(ctx context.Context, in *controlplane.Installation) (*comparison, error) {
	plane, err := karmada.Connect(in.Host, in.Manifests())
	if err != nil {
		return nil, err
	}
	current := r.settled
	if current == nil {
		if current, err = takeSnapshot(ctx, plane); err != nil {
			return nil, err
		}
	}
	compared, err := compare(ctx, plane, current, r.Direct)
	if err == nil {
		maps.Copy(compared.unreadable, r.agentsNotHeld)
	}
	return compared, err
}

// plan refuses unless the user has chosen for every difference.
func (r *Resume) plan(ctx context.Context, in *controlplane.Installation) (engine.Plan, error) {
	compared, err := r.compare(ctx, in)
	if err != nil {
		return engine.Plan{}, fault.From(err).WithCommand("If the restore did not finish, run it again", in.Commands().Installer("restore", "FILE"))
	}
	plan := r.describe(in, compared)
	switch {
	case compared.count() == "":
		plan.Summary = "It finds nothing to change on the members that were compared."
	case r.KeepMembers:
		plan.Summary = "None of the following happens. Instead, templates are changed, created and deleted to match the members. " +
			"Where that is not enough, an object gets a policy or an override of its own."
	default:
		plan.Summary = "It would do this as the hold ends."
	}
	return plan, firstConflict(plan.Findings)
}

// Summarize says whether the control plane is held.
func (r *Resume) Summarize(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	reconcile.Summarize(ctx, run, emit, result)
	result.Outputs["state"], result.Next = "resumed", nil
	for _, name := range r.agentsLeft {
		result.Next = append(result.Next, status.RejoinCommand(name, run.Commands()))
	}
	if !isHeld(run.Installation) {
		return
	}
	result.Outputs["state"] = "held"
	result.Summary = fmt.Sprintf("Karmada on %s is held: its API serves, and it writes to no member.", run.Target())
	result.Next = []string{run.Commands().Installer("resume")}
	if count := r.comparison.count(); count != "" {
		result.Summary += fmt.Sprintf(" The backup would have %s.", count)
		result.Next = []string{run.Commands().Installer("resume", "--keep-members"), run.Commands().Installer("resume", "--overwrite")}
	}
}
