package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// Unjoin takes a member out of Karmada. A dry run stops after the check.
// It deletes nothing on the member but Karmada's own access, unless mayDelete agrees to each line of the list.
func Unjoin(target member.Target, request member.UnjoinRequest, dryRun bool, mayDelete func(line string) bool) engine.Operation {
	u := &unjoining{Unjoin: &member.Unjoin{UnjoinRequest: request}, target: target, dryRun: dryRun, mayDelete: mayDelete}

	list := []engine.Step{
		{ID: "estimator", Title: "Stop the estimator", Do: u.StopEstimator},
		{ID: "revoke", Title: "Revoke Karmada's access", Do: u.Revoke},
		{ID: "release", Title: "Release the member's objects", Needs: []string{"revoke"}, Do: u.Release},
		{ID: "clean", Title: "Remove agent and accounts", Needs: []string{"release", "estimator"}, Do: u.CleanMember},
		{ID: "deregister", Title: "Remove it from Karmada", Needs: []string{"clean"}, Do: u.Deregister},
	}

	phases := []engine.Phase{{Name: event.PhaseCheck, Do: u.check}}
	if !dryRun {
		phases = append(phases, engine.Phase{Name: "unjoin", Steps: eachWithin(target, list)})
	}
	return engine.Operation{Command: "unjoin", Target: request.Name, Phases: phases, Finish: u.finish}
}

type unjoining struct {
	*member.Unjoin
	target    member.Target
	dryRun    bool
	mayDelete func(line string) bool
}

func (u *unjoining) check(ctx context.Context, emit event.Sink) error {
	plane, err := u.target.Connect(ctx)
	if err != nil {
		return err
	}
	if err := u.Check(ctx, plane); err != nil {
		return err
	}
	if u.Unreached != "" {
		emit.Warnf("Going on without the member: %s", u.Unreached)
	}
	for _, line := range u.Kept() {
		emit.Infof("Stays on the member: %s", line)
	}
	for _, line := range u.LeftBehind() {
		emit.Warnf("Left behind on the member: %s", line)
	}
	doomed := u.Doomed()
	for _, line := range doomed {
		emit.Warnf("To be deleted on the member: %s", line)
	}
	if unconfirmed := slices.DeleteFunc(doomed, u.mayDelete); len(unconfirmed) > 0 && !u.dryRun {
		return fault.Refusef("deleting %s on the member has not been confirmed", fault.Abridge(unconfirmed)).
			Hintf("Read the list, then run this again on a terminal or with --yes.")
	}
	return nil
}

func (u *unjoining) finish(_ context.Context, _ event.Sink, result *event.Result) {
	if !result.OK {
		return
	}
	result.Outputs["cluster"] = u.Name
	kept, deleted := len(u.Kept()), len(u.Doomed())
	switch {
	case u.dryRun:
		result.Summary = fmt.Sprintf("%s can leave: %d of its objects would stay, and %d would be deleted. Nothing was changed.", u.Name, kept, deleted)
	case u.Unreached != "":
		result.Summary = fmt.Sprintf("%s has left Karmada. Nothing on it was touched, so Karmada's accounts are still there.", u.Name)
		result.Outputs["leftBehind"] = strings.Join(u.LeftBehind(), ", ")
	case deleted > 0:
		result.Summary = fmt.Sprintf("%s has left Karmada. Objects deleted on it: %d; kept: %d.", u.Name, deleted, kept)
	default:
		result.Summary = fmt.Sprintf("%s has left Karmada, and keeps its workloads and namespaces.", u.Name)
	}
}
