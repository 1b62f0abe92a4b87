package steps

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
)

// Promote hands a member's live object over to Karmada, all or nothing. A dry run stops after the plan.
// The plan is made anew even if the user has just seen it, since the member may have changed while they read.
func Promote(target member.Target, request migrate.Request, dryRun, showPlan bool) engine.Operation {
	p := &promoting{Promotion: &migrate.Promotion{}, target: target, request: request, dryRun: dryRun, showPlan: showPlan}

	list := []engine.Step{
		{ID: "foundations", Title: "Stage namespaces and CRDs", Do: p.StageFoundations},
		{ID: "dependencies", Title: "Stage the dependencies", Needs: []string{"foundations"}, Do: p.StageDependencies},
		{ID: "workload", Title: "Stage the workload", Needs: []string{"dependencies"}, Do: p.StageWorkload},
		{ID: "policies", Title: "Create the policies", Needs: []string{"workload"}, Do: p.CreatePolicies},
		{ID: "rehearse", Title: "Dry run on the member", Needs: []string{"policies"}, Do: p.Rehearse},
		{ID: "commit", Title: "Commit", Needs: []string{"rehearse"}, Do: p.Commit},
		{ID: "applied", Title: "Every Work is applied", Needs: []string{"commit"}, Do: p.AwaitApplied},
	}

	phases := []engine.Phase{{Name: event.PhaseCheck, Do: p.plan}}
	if !dryRun {
		phases = append(phases, engine.Phase{Name: "promote", Steps: eachWithin(target, list)})
	}
	what := fmt.Sprintf("%s %s from %s", request.Kind, request.Name, request.Member)
	return engine.Operation{Command: "promote", Target: what, Phases: phases, Finish: p.finish}
}

type promoting struct {
	*migrate.Promotion
	target           member.Target
	request          migrate.Request
	dryRun, showPlan bool
	begun            bool
}

func (p *promoting) plan(ctx context.Context, emit event.Sink) error {
	plan, err := migrate.MakePlan(ctx, p.target, p.request)
	if err != nil {
		return err
	}
	if p.showPlan {
		for _, line := range plan.Tree() {
			emit.Infof("%s", line)
		}
		for _, finding := range plan.Findings {
			emit(finding.Notice())
		}
	}
	if err := plan.Refusal(); err != nil {
		return err
	}
	p.Begin(plan)
	p.begun = true
	return nil
}

func (p *promoting) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	switch {
	case !p.begun:
	case result.OK:
		p.summarize(result)
	case p.Committed():
		result.Outputs["state"] = "committed"
		emit.Warnf("The commit had begun, so nothing was reverted. Run the same command again to finish.")
	default:
		if err := p.Revert(ctx); err != nil {
			result.Outputs["state"] = "staged"
			emit(event.Notice{
				Level: event.LevelError, Text: "Still in the control plane: " + fault.Abridge(strings.Split(err.Error(), "\n")),
				Hint: "What is staged reaches no member. Run the same command again to finish the promotion.",
			})
			return
		}
		result.Outputs["state"] = "reverted"
		emit.Infof("What this run created in the control plane is reverted. The member was not touched.")
	}
}

func (p *promoting) summarize(result *event.Result) {
	workload, from := p.Workload(), p.request.Member
	fate := "keeps it on " + from
	if !p.request.Preserve {
		fate = "deletes it on " + from
	}
	switch {
	case p.dryRun:
		result.Summary = fmt.Sprintf("%s can be promoted from %s. Nothing was changed.", workload, from)
		return
	case p.request.NoPolicy:
		result.Summary = fmt.Sprintf("%s is in the control plane, and waits for a policy of yours.", workload)
	default:
		result.Summary = fmt.Sprintf("Karmada now manages %s. Deleting it in the control plane %s.", workload, fate)
		result.Outputs["policy"] = p.Policy()
		result.Outputs["preserveResourcesOnDeletion"] = strconv.FormatBool(p.request.Preserve)
	}
	result.Outputs["state"], result.Outputs["objects"] = "promoted", strconv.Itoa(p.Size())
}
