package member

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// OutdatedEstimators lists those that join made and that run another image than the config's. Each is returned with the config's image.
func OutdatedEstimators(ctx context.Context, host *kube.Cluster, c *config.Config) ([]appsv1.Deployment, error) {
	list, err := host.AppsV1().Deployments(c.Namespace()).List(ctx, metav1.ListOptions{LabelSelector: manifests.ManagedSelector})
	if err != nil {
		return nil, fmt.Errorf("cannot list the estimators: %w", err)
	}
	var outdated []appsv1.Deployment
	for _, d := range list.Items {
		if container := &d.Spec.Template.Spec.Containers[0]; container.Name == estimatorComponent && container.Image != c.Image(config.NameEstimator) {
			container.Image = c.Image(config.NameEstimator)
			outdated = append(outdated, d)
		}
	}
	return outdated, nil
}

// estimatorTimeout bounds the wait for an estimator, which is never ready while its member is down.
const estimatorTimeout = 45 * time.Second

// MoveEstimators gives estimators the install's image. One that does not start is a warning, and its old pod stays.
func MoveEstimators(parent context.Context, plane *karmada.ControlPlane, estimators []appsv1.Deployment, progress *engine.Progress) error {
	observer := rollout.Observe(parent, plane.Host, plane.Install.Config.Namespace(), kube.Selector{})
	image := plane.Install.Config.Image(config.NameEstimator)
	patch := imagePatch(estimatorComponent, image)
	return kube.Parallel(parent, estimators, func(ctx context.Context, estimator appsv1.Deployment) error {
		ctx, cancel := context.WithTimeout(ctx, estimatorTimeout)
		defer cancel()
		if observer.Patch(ctx, estimator.Name, patch, progress) != nil && parent.Err() == nil {
			progress.Emit(event.Notice{Level: event.LevelWarning, Text: estimator.Name + " is not ready with " + image + ".",
				Hint: plane.StatusHint("Its member may be down")})
		}
		return nil
	})
}

// MoveAgents gives the agents of pull members the install's version. before is the image that the install had for them.
// One that cannot be moved is a warning, and its old pod stays.
func MoveAgents(ctx context.Context, plane *karmada.ControlPlane, direct karmada.Direct, before string, progress *engine.Progress) (moved bool, err error) {
	c := plane.Install.Config
	progress.Report(engine.Status{Detail: "waiting for the agents", Paused: true}) // each has a limit of its own
	var mu sync.Mutex
	outdated := map[string]*Agent{}
	_, failures, err := EachAgent(ctx, plane, func(ctx context.Context, record *clusterv1alpha1.Cluster, api *clientcmdapi.Cluster) error {
		if slices.ContainsFunc(c.Members, func(m config.Member) bool { return m.Name == record.Name && m.HasCredentials() }) {
			return nil // this run joins a listed member again
		}
		agent, err := FindAgent(ctx, plane, record, direct, api)
		if err == nil && (config.TagOf(agent.image()) != config.TagOf(c.Image(config.NameAgent)) || !agent.available()) {
			mu.Lock()
			defer mu.Unlock()
			outdated[record.Name] = agent
		}
		return err
	})
	if err != nil {
		return false, err
	}
	err = kube.Parallel(ctx, slices.Collect(maps.Keys(outdated)), func(ctx context.Context, name string) error {
		image, err := nextImage(outdated[name].image(), before, c.Image(config.NameAgent))
		if err == nil {
			err = outdated[name].setImage(ctx, plane, name, image)
		}
		engine.Plan{Findings: renewalWarnings(name, image)}.Emit(progress.Emit)
		mu.Lock()
		defer mu.Unlock()
		if moved = moved || err == nil; err != nil {
			failures[name] = err
		}
		return ctx.Err()
	})
	warnOfAgents(plane, failures, progress.Emit)
	return moved, err
}

// nextImage keeps a repository that was given for this member alone.
func nextImage(running, before, wanted string) (string, error) {
	repository, isTagged := strings.CutSuffix(running, ":"+config.TagOf(running))
	switch {
	case running == before:
		return wanted, nil
	case !isTagged || config.TagOf(wanted) == "":
		return "", fmt.Errorf("its image %s cannot be moved by a tag", running)
	}
	return repository + ":" + config.TagOf(wanted), nil
}

func (a *Agent) image() string { return a.deployment.Spec.Template.Spec.Containers[0].Image }

func (a *Agent) setImage(ctx context.Context, plane *karmada.ControlPlane, member, image string) error {
	if deployer, found := kube.DeployerOf(&a.deployment); found {
		return fmt.Errorf("%s deploys it, and would set it back", deployer)
	}
	if release := a.deployment.Annotations["meta.helm.sh/release-name"]; release != "" {
		return fmt.Errorf("Helm release %s deploys it, and would set it back", release)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	latest := &pausingLimit{timer: time.AfterFunc(agentTimeout, cancel)}
	defer latest.timer.Stop()
	observer := rollout.Observe(ctx, a.member, a.deployment.Namespace, kube.Selector{})
	if err := observer.Patch(ctx, agentName, imagePatch(a.deployment.Spec.Template.Spec.Containers[0].Name, image), latest); err != nil {
		return fmt.Errorf("its pod with %s did not start: %s", image, cmp.Or(latest.Cause(), err.Error()))
	}
	return observer.HandOverLease(ctx, agentName, plane.API.CoordinationV1().Leases(accessNamespace), agentLease(member), latest)
}

func imagePatch(container, image string) []byte {
	return fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%q}]}}}}`, container, image)
}

// pausingLimit does not count the time that a kubelet pulls.
type pausingLimit struct {
	engine.Status
	timer *time.Timer
}

func (l *pausingLimit) Report(status engine.Status) {
	if status.Paused {
		l.timer.Stop()
	} else if l.Paused {
		l.timer.Reset(agentTimeout)
	}
	l.Status = status
}

// firstRenewingPatch has, for each 1.x with karmada-io/karmada#7275, the first patch release whose agent renews its certificate.
var firstRenewingPatch = map[uint]uint{15: 7, 16: 4, 17: 1}

func renewalWarnings(member, image string) []fault.Finding {
	v, err := version.ParseSemantic(config.TagOf(image))
	if err != nil || v.Major() != 1 || v.Patch() >= firstRenewingPatch[v.Minor()] {
		return nil
	}
	warning := fault.Warning.Findingf("An agent of v%s does not renew its certificate, so %s is disconnected when the certificate expires.", v, member)
	warning.Hint = fmt.Sprintf("Use v1.%d.%d or later: upgrade and join again, or join with --karmada-agent-image.", v.Minor(), firstRenewingPatch[v.Minor()])
	return []fault.Finding{warning}
}
