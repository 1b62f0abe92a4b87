package reconcile

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Diff is the plan of an operation with every object that it would change. It refuses what the operation would refuse.
// It also returns the install that the operation starts from.
func Diff(ctx context.Context, request controlplane.Request, decide controlplane.Decide) (engine.Plan, *controlplane.Installation, error) {
	discard := func(event.Body) {}
	s := &sequence{command: "diff", request: request, decide: decide, readFiles: request.ReadFiles}
	op, err := s.decideOnReadyNodes(ctx, discard)
	if err != nil {
		return engine.Plan{}, nil, err
	}
	plan, err := planWithSettings(ctx, op)
	if err != nil {
		return engine.Plan{}, nil, err
	}
	found, err := runChecks(ctx, op, false, discard) // the routes say nothing of what changes
	if err == nil {
		err = addChangedObjects(ctx, &plan, found.Operation)
	}
	if err != nil {
		return engine.Plan{}, nil, err
	}
	return plan, found.From, nil
}

func addChangedObjects(ctx context.Context, plan *engine.Plan, op controlplane.Operation) error {
	in := op.From
	if in.Exists() {
		if _, err := in.CRDs(ctx, func(event.Body) {}); err != nil {
			return err
		}
	}
	record, wanted := in.State(), in.Manifests()
	if op.Record != nil {
		op.Record(&record)
	}
	wanted.Facts = record.Facts
	wanted.Facts.KnowEncryptionKey(in.Config)
	wanted, err := withPlannedKeys(in, wanted, op.RenewsLeaves)
	if err != nil {
		return err
	}
	changes, err := compare(ctx, in, wanted)
	if err == nil && in.Exists() {
		var ofUsers []objectChange
		ofUsers, err = compareUsers(ctx, in)
		changes = append(changes, ofUsers...)
	}
	if err != nil {
		if len(changes) == 0 {
			return fault.Refusef("cannot compare the objects: %s", fault.Reason(err)).WithCommand("See", in.Commands().Installer("status"))
		}
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("Not all objects were compared: %s", fault.Reason(err)))
	}
	if in.Exists() && in.Stored.Status != state.Verified {
		plan.Findings = append(plan.Findings, fault.Info.Findingf("The last run did not finish. The next one finishes it."))
	}
	plan.NothingToDo = len(changes) == 0 && in.UpToDate()
	describeChanges(plan, changes)
	return nil
}

func describeChanges(plan *engine.Plan, changes []objectChange) {
	byEffect := map[event.Effect][]event.Change{}
	var drifted []string
	for _, change := range changes {
		add := func(effect event.Effect) {
			byEffect[effect] = append(byEffect[effect], event.Change{Effect: effect, Cluster: change.cluster, Object: change.String()})
		}
		switch {
		case change.deleted:
			add(event.EffectDelete)
		case change.Missing:
			add(event.EffectCreate)
		case len(change.Lines) == 0:
			add(event.EffectUpdate)
		default:
			plan.Explain(change.String(), change.Lines...)
		}
		if change.ReplacesPods {
			add(event.EffectRestart)
		}
		if change.drift {
			drifted = append(drifted, change.String())
		}
	}
	plan.Add("Would create", byEffect[event.EffectCreate]...)
	plan.Add("Would replace", byEffect[event.EffectUpdate]...)
	plan.Add("Would delete", byEffect[event.EffectDelete]...)
	plan.Add("Pods that would restart", byEffect[event.EffectRestart]...)
	plan.Explain("Drift (changed or deleted since the last run)", drifted...)
}
