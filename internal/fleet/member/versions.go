package member

import (
	"context"
	"fmt"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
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
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%q}]}}}}`, estimatorComponent, image)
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

// ReportAgents names the pull members whose agents do not run the install's version. Only a join can change an agent.
func ReportAgents(ctx context.Context, plane *karmada.ControlPlane, emit event.Sink) error {
	members, err := plane.Members(ctx)
	if err != nil {
		return err
	}
	members = slices.DeleteFunc(members, func(cluster clusterv1alpha1.Cluster) bool {
		listed := slices.ContainsFunc(plane.Install.Config.Members, func(m config.Member) bool { return m.Name == cluster.Name && m.HasCredentials() })
		return cluster.Spec.SyncMode != Pull || listed // this run joins a listed member again
	})
	limited, cancel := context.WithTimeout(ctx, karmada.ResponseTimeout)
	defer cancel()
	return kube.Parallel(ctx, members, func(_ context.Context, cluster clusterv1alpha1.Cluster) error {
		image, wanted := agentImageOf(limited, plane, cluster.Name), plane.Install.Config.KarmadaVersion
		text := fmt.Sprintf("The agent of %s still runs %s, and the control plane %s.", cluster.Name, image, wanted)
		if image == "" {
			text = fmt.Sprintf("The agent of %s may be older than %s: Karmada cannot reach that member to check.", cluster.Name, wanted)
		}
		if config.TagOf(image) != wanted {
			emit(event.Notice{Level: event.LevelWarning, Text: text, Hint: fault.CommandHint("To upgrade it", status.RejoinCommand(cluster.Name, plane.Commands))})
		}
		engine.Plan{Findings: renewalWarnings(cluster.Name, image)}.Emit(emit)
		return nil
	})
}

// agentImageOf is empty if the cluster proxy does not reach the member.
func agentImageOf(ctx context.Context, plane *karmada.ControlPlane, member string) string {
	cluster, err := plane.ProxyTo(member)
	if err != nil {
		return ""
	}
	agents, _ := findAgents(ctx, cluster)
	if i := slices.IndexFunc(agents, func(agent appsv1.Deployment) bool { return worksFor(&agent, member) }); i >= 0 {
		return agents[i].Spec.Template.Spec.Containers[0].Image
	}
	return ""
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
