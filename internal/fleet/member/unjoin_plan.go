package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// The sections of an unjoin's plan.
const (
	keptTitle       = "Stays on the member"
	leftBehindTitle = "Left behind on the member"
	toDeleteTitle   = "To be deleted on the member"
)

// NewUnjoin returns an unjoin that deletes an object on the member only if mayDelete agrees to its line of the plan.
func NewUnjoin(target Target, request UnjoinRequest, mayDelete func(line string) bool) *Unjoin {
	return &Unjoin{UnjoinRequest: request, target: target, mayDelete: mayDelete}
}

// DeletionsIn returns a mayDelete that agrees to the deletions that a plan lists, and to no others.
func DeletionsIn(plan engine.Plan) func(line string) bool {
	return func(line string) bool {
		return slices.ContainsFunc(plan.Sections, func(s engine.Section) bool { return s.Title == toDeleteTitle && slices.Contains(s.Lines, line) })
	}
}

// Plan lists what stays on the member, and what is deleted there.
func (u *Unjoin) Plan(ctx context.Context) (plan engine.Plan, err error) {
	if err := u.check(ctx); err != nil {
		return plan, err
	}
	if u.unreachableReason != "" {
		plan.Findings = []fault.Finding{fault.Warning.Findingf("Continuing without the member: %s", u.unreachableReason)}
	}
	plan.Add(keptTitle, u.kept()...)
	plan.Add(leftBehindTitle, u.leftBehind()...)
	plan.Add(toDeleteTitle, u.toDelete()...)
	return plan, nil
}

// DryRun reports the plan. What is left behind or deleted is a warning.
func (u *Unjoin) DryRun(ctx context.Context, emit event.Sink) error {
	plan, err := u.Plan(ctx)
	engine.Plan{Findings: plan.Findings}.Emit(emit)
	for _, section := range plan.Sections {
		notify := emit.Warnf
		if section.Title == keptTitle {
			notify = emit.Infof
		}
		for _, line := range section.Lines {
			notify("%s: %s", section.Title, line)
		}
	}
	return err
}

// Begin is the check phase of an unjoin. It reports the plan, and refuses deletions that are not confirmed.
func (u *Unjoin) Begin(ctx context.Context, emit event.Sink) error {
	if err := u.DryRun(ctx, emit); err != nil {
		return err
	}
	if unconfirmed := slices.DeleteFunc(u.toDelete(), u.mayDelete); len(unconfirmed) > 0 {
		return fault.Refusef("deleting %s on the member has not been confirmed", fault.Abridge(unconfirmed)).
			Hintf("Read the list, then run this again on a terminal or with --yes.")
	}
	return nil
}

// toDelete lists what would be deleted on the member, with what is inside it.
func (u *Unjoin) toDelete() []string {
	var lines []string
	for _, placed := range u.placed {
		if placed.toDelete {
			lines = append(lines, placed.String())
			for _, content := range placed.contents {
				lines = append(lines, fmt.Sprintf("%s (not managed by Karmada; it is deleted with %s)", content, placed))
			}
		}
	}
	return lines
}

// kept lists the objects from Karmada that stay on the member.
func (u *Unjoin) kept() []string {
	var lines []string
	for _, placed := range u.placed {
		if !placed.toDelete {
			lines = append(lines, placed.String())
		}
	}
	return lines
}

// leftBehind lists what an unjoin that cannot reach the member leaves for someone to delete there.
func (u *Unjoin) leftBehind() []string {
	if u.unreachableReason == "" {
		return nil
	}
	return describeObjects(slices.Concat(u.ownObjects(), impersonatorObjects()))
}

// Finish fills in the result of an unjoin.
func (u *Unjoin) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if !result.OK {
		return
	}
	result.Outputs["cluster"] = u.Name
	switch deleted := len(u.toDelete()); {
	case u.unreachableReason != "":
		result.Summary = fmt.Sprintf("%s has left Karmada. Nothing on it was changed, so Karmada's accounts are still there.", u.Name)
		result.Outputs["leftBehind"] = strings.Join(u.leftBehind(), ", ")
	case deleted > 0:
		result.Summary = fmt.Sprintf("%s has left Karmada. Objects deleted on it: %d; kept: %d.", u.Name, deleted, len(u.kept()))
	default:
		result.Summary = fmt.Sprintf("%s has left Karmada, and keeps its workloads and namespaces.", u.Name)
	}
}

// FinishDryRun fills in the result of a dry run.
func (u *Unjoin) FinishDryRun(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Outputs["cluster"] = u.Name
		result.Summary = fmt.Sprintf("%s can leave: %d of its objects would stay, and %d would be deleted. Nothing was changed.", u.Name, len(u.kept()), len(u.toDelete()))
	}
}
