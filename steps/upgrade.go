package steps

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// upgradeOrder puts storage and schemas first, then the servers, and last the controllers that write through them.
var upgradeOrder = []string{
	stepEtcd, stepAPIServer, string(config.NameKubeControllerManager),
	stepCRDs, stepAggregated, stepClusterAPI, stepWebhook, stepAdmission,
	string(config.NameControllerManager), string(config.NameScheduler),
	string(config.NameDescheduler), string(config.NameSearch), string(config.NameMetricsAdapter),
}

// Upgrade is Install with other versions allowed, and with one component rolling at a time,
// so that a bad version stops at the first that shows it.
func Upgrade(request Request) engine.Operation {
	s := newSession("upgrade", request)
	s.upgrading = true
	u := &upgrade{session: s}
	members := s.step("members", "Estimators and agents", u.followWithMembers, string(config.NameScheduler))
	op := s.operation(oneAtATime(append(s.installSteps(), members), upgradeOrder))
	op.Phases[slices.IndexFunc(op.Phases, func(phase engine.Phase) bool { return phase.Name == event.PhasePull })].Do = u.pull
	return op
}

type upgrade struct {
	*session
	// estimators are those that move, once their image is on the nodes.
	estimators []appsv1.Deployment
}

// pull goes on without the estimators' image, which a bundle or a private registry may lack.
func (u *upgrade) pull(ctx context.Context, emit event.Sink) (err error) {
	if err := u.session.pull(ctx, emit); err != nil {
		return err
	}
	if u.estimators, err = member.OutdatedEstimators(ctx, u.host, u.config); len(u.estimators) == 0 {
		return err
	}
	request := u.pullRequest(u.host)
	request.Pods = []corev1.PodSpec{u.estimators[0].Spec.Template.Spec}
	if err := imagepull.Run(ctx, request, emit); err != nil && ctx.Err() == nil {
		u.estimators = nil
		emit(event.Notice{
			Level: event.LevelWarning, Text: "The estimators stay at their version: " + err.Error(),
			Hint: "Add their image, which --for-members lists and saves, and run upgrade again.",
		})
	}
	return ctx.Err()
}

func (u *upgrade) followWithMembers(ctx context.Context, progress *engine.Progress) error {
	plane, err := u.controlPlane()
	if err != nil {
		return err
	}
	if err := plane.MoveEstimators(ctx, u.estimators, progress); err != nil {
		return err
	}
	return plane.ReportAgents(ctx, progress.Emit)
}

// oneAtATime makes each of the named steps need the one before, and lists every step after its needs again.
func oneAtATime(steps []engine.Step, order []string) []engine.Step {
	previous := ""
	for _, id := range order {
		i := slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == id })
		if i < 0 {
			continue
		}
		if previous != "" && !slices.Contains(steps[i].Needs, previous) {
			steps[i].Needs = append(slices.Clone(steps[i].Needs), previous)
		}
		previous = id
	}

	var sorted []engine.Step
	listed := map[string]bool{}
	var list func(id string)
	list = func(id string) {
		if listed[id] {
			return
		}
		listed[id] = true
		step := steps[slices.IndexFunc(steps, func(step engine.Step) bool { return step.ID == id })]
		for _, need := range step.Needs {
			list(need)
		}
		sorted = append(sorted, step)
	}
	for _, step := range steps {
		list(step.ID)
	}
	return sorted
}
