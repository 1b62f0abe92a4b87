package steps

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

const phaseJoin = "join"

// Join makes a cluster a member, and ends when Karmada finds it Ready. A dry run stops after the check.
func Join(target member.Target, request member.JoinRequest, dryRun bool) engine.Operation {
	j := &joining{Join: &member.Join{JoinRequest: request}, target: target, dryRun: dryRun}

	phases := []engine.Phase{{Name: event.PhaseCheck, Do: j.check}}
	if !dryRun {
		if request.Mode == member.Pull || request.Estimator {
			phases = append(phases, engine.Phase{Name: event.PhasePull, Do: j.pull})
		}
		phases = append(phases, engine.Phase{Name: phaseJoin, Steps: j.steps(), Replan: j.steps})
	}
	return engine.Operation{Command: "join", Target: request.Name, Phases: phases, Finish: j.finish}
}

// steps depend on the check, which may find an estimator from an earlier join.
func (j *joining) steps() []engine.Step {
	list := []engine.Step{
		{ID: "access", Title: "Grant access on the member", Do: j.GrantAccess},
		{ID: "register", Title: "Register the cluster", Needs: []string{"access"}, Do: j.Register},
		{ID: "ready", Title: "Cluster is Ready", Needs: []string{"register"}, Do: j.AwaitReady},
	}
	if j.Mode == member.Pull {
		list = []engine.Step{
			{ID: "authorize", Title: "Authorize the agent", Do: j.AuthorizeAgent},
			{ID: "agent", Title: "Start the agent", Needs: []string{"authorize"}, Do: j.StartAgent, Inspect: j.inspectAgent},
			{ID: "ready", Title: "Cluster is Ready", Needs: []string{"agent"}, Do: j.AwaitReady, Inspect: j.inspectAgent},
		}
	}
	if j.Estimator {
		list = append(list, engine.Step{ID: "estimator", Title: "Start the estimator", Needs: []string{"ready"}, Do: j.StartEstimator, Inspect: j.inspectEstimator})
	}
	return eachWithin(j.target, list)
}

// eachWithin gives every step the target's timeout.
func eachWithin(target member.Target, list []engine.Step) []engine.Step {
	for i := range list {
		list[i].Timeout = target.Timeout
	}
	return list
}

type joining struct {
	*member.Join
	target member.Target
	dryRun bool
	plane  *member.ControlPlane
}

func (j *joining) check(ctx context.Context, emit event.Sink) (err error) {
	if j.plane, err = j.target.Connect(ctx); err != nil {
		return err
	}
	if err := j.Check(ctx, j.plane, emit); err != nil {
		return err
	}
	for _, images := range j.images() {
		if _, err := imagepull.Preview(ctx, images); err != nil {
			return err
		}
	}
	if j.dryRun {
		for _, write := range j.Writes() {
			emit.Infof("Would write to the %s", write)
		}
	}
	return nil
}

// images are the agent's, for the member's nodes, and the estimator's, for the host's.
func (j *joining) images() []imagepull.Request {
	var requests []imagepull.Request
	add := func(request imagepull.Request, pod corev1.PodSpec) {
		request.Namespace, request.Pods, request.Shell = j.target.Namespace, []corev1.PodSpec{pod}, pod.Containers[0].Image
		request.Owner = "join-" + j.Name
		requests = append(requests, request)
	}
	if j.Mode == member.Pull {
		add(imagepull.Request{Cluster: j.Cluster, Settings: j.AgentImages()}, j.Agent().Spec.Template.Spec)
	}
	if j.Estimator {
		add(imagepull.Request{Cluster: j.plane.Host, Settings: j.HostImages()}, j.EstimatorDeployment(nil).Spec.Template.Spec)
	}
	return requests
}

func (j *joining) pull(ctx context.Context, emit event.Sink) error {
	if j.Mode == member.Pull {
		if err := j.PrepareAgent(ctx); err != nil {
			return err
		}
	}
	for _, images := range j.images() {
		if err := imagepull.Run(ctx, images, emit); err != nil {
			return err
		}
	}
	return nil
}

func (j *joining) inspectAgent(ctx context.Context) (event.Inspection, error) {
	if j.plane == nil {
		return event.Inspection{}, nil
	}
	return rollout.Inspect(ctx, j.Cluster, j.target.Namespace, j.Agent().Name)
}

func (j *joining) inspectEstimator(ctx context.Context) (event.Inspection, error) {
	if j.plane == nil {
		return event.Inspection{}, nil
	}
	return rollout.Inspect(ctx, j.plane.Host, j.target.Namespace, j.EstimatorDeployment(nil).Name)
}

func (j *joining) finish(_ context.Context, _ event.Sink, result *event.Result) {
	if !result.OK {
		return
	}
	mode := strings.ToLower(string(j.Mode))
	result.Outputs["cluster"], result.Outputs["mode"], result.Outputs["endpoint"] = j.Name, mode, j.Endpoint
	if j.dryRun {
		result.Summary = fmt.Sprintf("%s can join in %s mode. Nothing was changed.", j.Name, mode)
		return
	}
	result.Summary = fmt.Sprintf("%s has joined in %s mode, and is Ready.", j.Name, mode)
	result.Next = []string{j.target.Commands().Installer("promote", "-C", j.Name)}
}
