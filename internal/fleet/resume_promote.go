package fleet

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
)

// PromoteUnmanaged returns the step that takes over what the members run and the backup lacks. What cannot be promoted keeps running, unmanaged.
func (r *Resume) PromoteUnmanaged(promotion func(member.Target, migrate.Request) engine.Operation) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		if !r.State().Restoring.KeepMembers {
			return engine.Skip("only with --keep-members")
		}
		if err := r.compare(ctx, &rollout.LatestStatus{}); err != nil {
			return err
		}
		plane, err := connect(r.Reconciler)
		if err != nil {
			return err
		}
		selections := r.comparison.Unmanaged()
		for done, selection := range selections {
			if !slices.ContainsFunc(selection.Members, func(name string) bool { return slices.Contains(r.agentsLeft, name) }) {
				if err := plane.AwaitMembers(ctx, selection.Members, progress); err != nil {
					return err
				}
			}
			// Each step of a promotion has a limit of its own.
			progress.Report(engine.Status{Ready: done, Desired: len(selections), Detail: "promoting " + selection.String(), Paused: true})
			if err := r.promote(ctx, promotion, selection, progress.Emit); err != nil {
				return err
			}
			progress.Report(engine.Status{Ready: done + 1, Desired: len(selections)})
		}
		return nil
	}
}

// promote halves a selection that is refused, so that one object does not keep the others unmanaged.
func (r *Resume) promote(ctx context.Context, promotion func(member.Target, migrate.Request) engine.Operation, selection migrate.Selection, emit event.Sink) error {
	selection.Direct = r.Direct
	again := func(flags ...string) (words []string) {
		for _, object := range selection.Objects {
			words = append(words, object.Kind+"/"+object.Name)
		}
		return slices.Concat(words, []string{"-C", strings.Join(selection.Members, ","), "-n", cmp.Or(selection.Objects[0].Namespace, metav1.NamespaceDefault)}, flags)
	}
	target := member.Target{Source: r.Host.Source, Namespace: r.Config.Namespace(), Timeout: r.Config.Timeout.Duration()}
	err := engine.New(promotion(target, migrate.Request{Selection: selection, Preserve: true, Again: again}), func(event.Body) {}).Run(ctx)
	switch half := len(selection.Objects) / 2; {
	case err == nil:
		emit.Infof("Promoted from %s, as it runs there: %s.", strings.Join(selection.Members, ", "), selection)
	case fault.From(err).Kind != fault.Refused:
		return err
	case half > 0:
		first, second := selection, selection
		first.Objects, second.Objects = selection.Objects[:half], selection.Objects[half:]
		return cmp.Or(r.promote(ctx, promotion, first, emit), r.promote(ctx, promotion, second, emit))
	default:
		emit(fault.Warning.Findingf("%s keeps running unmanaged: %v", selection, err).WithHint(fault.CommandHint("To see what it needs", r.Commands().Installer("promote", again()...))).Notice())
	}
	return nil
}
