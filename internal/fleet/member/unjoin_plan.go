package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// NewUnjoin returns an unjoin that connects to the control plane when it is planned or begun.
func NewUnjoin(target karmada.Target, request UnjoinRequest) *Unjoin {
	return &Unjoin{UnjoinRequest: request, target: target}
}

// Plan lists what stays on the member, and what is deleted there.
func (u *Unjoin) Plan(ctx context.Context) (plan engine.Plan, err error) {
	if err := u.check(ctx); err != nil {
		return plan, err
	}
	if u.unreachableReason != "" {
		plan.Findings = []fault.Finding{fault.Warning.Findingf("Continuing without the member: %s", u.unreachableReason)}
	}
	kept, deleted, cluster := u.kept(), u.toDelete(), event.OnMember(u.Name)
	plan.Summary = fmt.Sprintf("%s can leave: %d of its objects would stay, and %d would be deleted.", u.Name, len(kept), len(deleted))
	plan.Outputs = map[string]string{"cluster": u.Name}
	plan.Add("Stays on the member", engine.Each(event.EffectKeep, cluster, kept...)...)
	plan.Add("Left behind on the member", engine.Each(event.EffectAbandon, cluster, u.leftBehind()...)...)
	plan.Add("To be deleted on the member", engine.Each(event.EffectDelete, cluster, deleted...)...)
	return plan, nil
}

// Begin is the check phase of an unjoin.
func (u *Unjoin) Begin(ctx context.Context, emit event.Sink) error {
	plan, err := u.Plan(ctx)
	if err != nil {
		return err
	}
	return engine.Review(ctx, plan, emit)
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
