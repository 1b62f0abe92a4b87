package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// NewJoin returns a join that connects to the control plane when it is planned or begun.
func NewJoin(target karmada.Target, request JoinRequest) *Join {
	return &Join{JoinRequest: request, target: target}
}

// Plan checks the join, and lists what it creates or updates. With an error, it returns only the findings so far.
func (j *Join) Plan(ctx context.Context) (engine.Plan, error) {
	plane, err := j.target.Connect(ctx)
	if err != nil {
		return engine.Plan{}, err
	}
	err = j.check(ctx, plane)
	plan := engine.Plan{Findings: j.findings}
	if err != nil {
		return plan, err
	}
	for _, images := range j.images() {
		if _, err := imagepull.Preview(ctx, images); err != nil {
			return plan, err
		}
	}
	onMember := slices.Concat(pushAccount(j.Name).withToken(), impersonatorAccount.withToken())
	inKarmada := append(j.tokenSecrets(nil, nil), j.record())
	var onHost []kube.Object
	if j.Mode == Pull {
		onMember = slices.Concat(onMember, agentAccount(j.namespace()).objects(), []kube.Object{agentSecret(j.namespace(), nil), j.agentDeployment()})
		inKarmada = append(inKarmada, agentRBAC(j.Name, "")...)
	}
	if j.Estimator {
		onMember = append(onMember, estimatorAccount(j.Name).withToken()...)
		onHost = estimatorObjects(j.namespace(), j.Name)
	}
	effect := event.EffectCreate
	if j.existing != nil {
		effect = event.EffectUpdate
	}
	plan.Summary, plan.Outputs = fmt.Sprintf("%s can join in %s mode.", j.Name, j.modeName()), j.outputs()
	plan.Add("Would write to the member", engine.Each(effect, event.OnMember(j.Name), describeObjects(onMember)...)...)
	plan.Add("Would give back to Karmada", engine.Each(event.EffectUpdate, event.OnMember(j.Name), j.arrivals.Released()...)...)
	plan.Add("Would write to the control plane", engine.Each(effect, event.InKarmada, describeObjects(inKarmada)...)...)
	plan.Add("Would write to the host", engine.Each(effect, event.OnHost, describeObjects(onHost)...)...)
	return plan, nil
}

// Begin is the check phase of a join. It reports the plan's findings.
func (j *Join) Begin(ctx context.Context, emit event.Sink) error {
	plan, err := j.Plan(ctx)
	engine.Plan{Findings: plan.Findings}.Emit(emit)
	return err
}

// images are the agent's, for the member's nodes, and the estimator's, for the host's.
func (j *Join) images() []imagepull.Request {
	var requests []imagepull.Request
	add := func(request imagepull.Request, pod corev1.PodSpec) {
		request.Namespace, request.Pods, request.Shell = j.target.Namespace, []corev1.PodSpec{pod}, pod.Containers[0].Image
		request.Owner = "join-" + j.Name
		requests = append(requests, request)
	}
	if j.Mode == Pull {
		add(imagepull.Request{Cluster: j.Cluster, Settings: j.agentImageSettings()}, j.agentDeployment().Spec.Template.Spec)
	}
	if j.Estimator {
		add(imagepull.Request{Cluster: j.plane.Host, Settings: j.hostImageSettings()}, j.estimatorDeployment(nil).Spec.Template.Spec)
	}
	return requests
}

// PullImages puts the images on the nodes. For the agent's, it first creates the agent's namespace.
func (j *Join) PullImages(ctx context.Context, emit event.Sink) error {
	if j.Mode == Pull {
		if err := j.recordStart(ctx, nil); err != nil {
			return err
		}
		if err := ensureNamespace(ctx, j.Cluster, j.namespace(), nil); err != nil {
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

// Finish fills in the result of a join.
func (j *Join) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if result.OK {
		result.Summary, result.Outputs = fmt.Sprintf("%s has joined in %s mode, and is Ready.", j.Name, j.modeName()), j.outputs()
		result.Next = []string{cmdline.Target{Source: j.target.Source, Namespace: j.target.Namespace}.Installer("promote", "-C", j.Name)}
	}
}

func (j *Join) modeName() string { return strings.ToLower(string(j.Mode)) }

func (j *Join) outputs() map[string]string {
	return map[string]string{"cluster": j.Name, "mode": j.modeName(), "endpoint": j.Endpoint}
}

// RunAsStep pulls the images, and runs the steps of a join one after another, as one step of another operation.
func (j *Join) RunAsStep(ctx context.Context, steps []engine.Step, progress *engine.Progress) error {
	progress.Report(engine.Status{Detail: "pulling images", Paused: true})
	// Several members pull at once, so their bars would mix. Their notices are shown.
	err := j.PullImages(ctx, func(e event.Body) {
		if notice, ok := e.(event.Notice); ok && notice.Level != event.LevelInfo {
			progress.Emit(notice)
		}
	})
	for _, step := range steps {
		if err != nil && !engine.IsSkip(err) {
			return err
		}
		progress.Report(engine.Status{Detail: step.Title})
		err = step.Do(ctx, progress)
	}
	if engine.IsSkip(err) {
		return nil
	}
	return err
}
