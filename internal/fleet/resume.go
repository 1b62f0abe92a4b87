package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ResumeChoice is what the user has said about the members of a restored control plane.
type ResumeChoice struct {
	// Overwrite lets the backup win, and KeepMembers what the members run now.
	Overwrite, KeepMembers bool
	// Ignored members need not be compared.
	Ignored []string
	Direct  member.Direct
}

// Resume lets a restored control plane write to its members again. A restore ends with its steps too, with nothing chosen.
type Resume struct {
	controlplane.Resume
	ResumeChoice

	comparison *migrate.Comparison
	// agentsLeft are the pull members whose agents could not be updated.
	agentsLeft []string
}

func (r *Resume) compare(ctx context.Context, progress rollout.Reporter) error {
	plane, err := connect(r.Reconciler)
	if err != nil {
		return err
	}
	defer plane.API.HTTP.CloseIdleConnections()
	r.comparison, err = migrate.Compare(ctx, plane, r.Direct, progress)
	return err
}

// describe lists the differences, with what keeps the control plane held.
func (r *Resume) describe() engine.Plan {
	plan := engine.Plan{Sections: r.comparison.Sections()}
	for _, name := range slices.Sorted(maps.Keys(r.comparison.Unreachable)) {
		finding := fault.Conflict.Findingf("member %s cannot be compared with the backup: %s", name, fault.Reason(r.comparison.Unreachable[name])).
			WithHint(fmt.Sprintf("Give --cluster-kubeconfig with a context named %s. Or pass --ignore-member %[1]s, and the backup wins there as soon as Karmada reaches it.", name))
		if slices.Contains(r.Ignored, name) {
			finding.Severity, finding.Hint = fault.Warning, "The backup wins there as soon as Karmada reaches it."
		}
		plan.Findings = append(plan.Findings, finding)
	}
	if count := r.comparison.Count(); count != "" && !r.Overwrite && !r.KeepMembers {
		plan.Findings = append(plan.Findings, fault.Conflict.Findingf("the members differ from the backup, which would have %s", count).WithHint(fmt.Sprintf("%s\n%s",
			fault.CommandHint("To make the control plane match what the members run now", r.Commands().Installer("resume", "--keep-members")),
			fault.CommandHint("To let the backup win", r.Commands().Installer("resume", "--overwrite")))))
	}
	if r.KeepMembers {
		plan.Findings = append(plan.Findings, r.comparison.CannotKeep()...)
	}
	if r.hasMoved() {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("The backup is of another control plane, at %s. Stop that one before this one resumes, or both will write to the push members.", r.State().Restoring.OldAddress).
			WithHint(fmt.Sprintf("Uninstall it, or scale its Deployments to zero. resume moves the agents of pull members to %s.", r.Manifests().Endpoint())))
	}
	return plan
}

func (r *Resume) hasMoved() bool {
	return r.State().Restoring.OldAddress != "" && r.comparison.Members() > 0
}

func firstConflict(plan engine.Plan) error {
	if i := slices.IndexFunc(plan.Findings, func(finding fault.Finding) bool { return finding.Severity == fault.Conflict }); i >= 0 {
		return plan.Findings[i].Err().WithKind(fault.Refused)
	}
	return nil
}

// Plan reads only. It refuses unless the user has chosen for every difference.
func (r *Resume) Plan(ctx context.Context) (engine.Plan, error) {
	if err := r.MayRun(ctx); err != nil {
		return engine.Plan{}, err
	}
	switch r.Stored.Restoring.Stage {
	case "":
		return engine.Plan{NothingToDo: true, Summary: fmt.Sprintf("Karmada on %s is not held.", r.Target())}, nil
	case state.Resuming:
		return engine.Plan{Summary: "The hold has ended already. The rest of that run is done now."}, nil
	}
	if err := r.compare(ctx, &rollout.LatestStatus{}); err != nil {
		return engine.Plan{}, fault.From(err).WithCommand("If the restore did not finish, run it again", r.Commands().Installer("restore", "FILE"))
	}
	plan := r.describe()
	plan.Summary = fmt.Sprintf("Karmada on %s holds the backup from %s. ", r.Target(), r.Stored.Restoring.Taken.Format(time.RFC3339))
	switch {
	case r.comparison.Count() == "":
		plan.Summary += "Its controllers start, and find nothing to change on the members that were compared."
	case r.KeepMembers:
		plan.Summary += "None of the following happens. Instead, the templates take the members' changes, those of objects that are gone or " +
			"no longer managed are deleted, and what is new, or differs between members, is promoted under a policy of its own."
	default:
		plan.Summary += "Its controllers would do this as they start."
	}
	return plan, firstConflict(plan)
}

// CompareOrHold is the step of a restore that compares. It leaves the control plane held if there is anything to decide.
func (r *Resume) CompareOrHold(ctx context.Context, progress *engine.Progress) error {
	if !r.Held() {
		return engine.Skip("an earlier run did this")
	}
	if err := r.compare(ctx, progress); err != nil {
		return err
	}
	plan := r.describe()
	mustStay := firstConflict(plan) != nil || r.hasMoved()
	const most = 20
	for i, section := range plan.Sections {
		if len(section.Lines) > most {
			plan.Sections[i].Lines = append(section.Lines[:most], fmt.Sprintf("%d more, which resume lists", len(section.Lines)-most))
		}
	}
	if plan.Emit(progress.Emit); mustStay {
		return nil
	}
	return r.endHold(ctx)
}

// CompareAndEndHold is that step of resume. It compares again, since a member may have changed while the user read the plan.
func (r *Resume) CompareAndEndHold(ctx context.Context, progress *engine.Progress) error {
	if !r.Held() {
		return engine.Skip("an earlier run did this")
	}
	if err := r.compare(ctx, progress); err != nil {
		return err
	}
	plan := r.describe()
	if err := firstConflict(plan); err != nil {
		return err
	}
	engine.Plan{Findings: plan.Findings}.Emit(progress.Emit)
	if r.KeepMembers {
		if err := r.comparison.KeepMembers(ctx, progress); err != nil {
			return err
		}
	}
	return r.endHold(ctx)
}

func (r *Resume) endHold(ctx context.Context) error {
	plane, err := connect(r.Reconciler)
	if err != nil {
		return err
	}
	if err := migrate.RemoveWithdrawn(ctx, plane); err != nil {
		return err
	}
	return r.RecordResuming(ctx, r.KeepMembers)
}

// ReleaseWorks lifts the suspensions that no controller would.
func (r *Resume) ReleaseWorks(ctx context.Context, karmada *kube.Cluster, _ *engine.Progress) error {
	return migrate.ReleaseWorks(ctx, karmada)
}

// UpdateAgents moves them to the new address, if there is one.
func (r *Resume) UpdateAgents(ctx context.Context, progress *engine.Progress) error {
	plane, err := connect(r.Reconciler)
	if err == nil {
		r.agentsLeft, err = plane.UpdateAgents(ctx, r.Direct, r.State().Restoring.OldAddress != "", progress)
	}
	return err
}

// Finish says whether the control plane is held.
func (r *Resume) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.Reconciler.Finish(ctx, emit, result); !result.OK {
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
	if count := r.comparison.Count(); count != "" {
		result.Summary += fmt.Sprintf(" The backup would have %s.", count)
		result.Next = []string{r.Commands().Installer("resume", "--keep-members"), r.Commands().Installer("resume", "--overwrite")}
	}
}
