package recovery

import (
	"cmp"
	"context"
	"maps"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// holdAgent makes sure that a pull member's agent applies no Work. An agent that Hold has locked out is left alone.
// One with other credentials, such as an admin's, is stopped.
func (r *Resume) holdAgent(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, server *clientcmdapi.Cluster) error {
	space := names.GenerateExecutionSpaceName(record.Name)
	agent, err := member.FindAgent(ctx, plane, record, r.Direct, server)
	if err != nil {
		// Its credentials cannot be read, so they are taken to be those that its RoleBinding names.
		held, listErr := heldRoleBindings(ctx, plane.API, space)
		if listErr != nil || len(held) > 0 {
			return listErr
		}
		return err
	}
	if user := agent.Identity(); user != nil {
		review, err := plane.API.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{
				User: user.CommonName, Groups: append(user.Organization, "system:authenticated"),
				ResourceAttributes: &authorizationv1.ResourceAttributes{
					Namespace: space, Verb: "watch", Group: workResource.Group, Resource: workResource.Resource,
				},
			},
		}, metav1.CreateOptions{})
		if err != nil || !review.Status.Allowed {
			return err
		}
	}
	return agent.Stop(ctx)
}

// holdAgents returns, by member, why an agent may still apply Works.
func (r *Resume) holdAgents(ctx context.Context, run *controlplane.Locked, plane *karmada.ControlPlane) (map[string]error, error) {
	// Under a new address the agents still work for the old control plane, which may be in use.
	if old := run.State().Restoring.OldAddress; old != "" && old != run.Manifests().Endpoint() {
		return nil, nil
	}
	_, failures, err := member.EachAgent(ctx, plane, func(ctx context.Context, record *clusterv1alpha1.Cluster, server *clientcmdapi.Cluster) error {
		return r.holdAgent(ctx, plane, record, server)
	})
	maps.DeleteFunc(failures, func(name string, _ error) bool { return slices.Contains(r.Ignored, name) })
	return failures, err
}

// HoldAgents comes before any controller starts. With no member there is nothing to hold, and the controllers start as usual.
func (r *Resume) HoldAgents(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	plane, err := karmada.Connect(run.Host, run.Manifests())
	if err != nil {
		return err
	}
	members, err := plane.Members(ctx)
	if err != nil {
		return err
	}
	if len(members) == 0 {
		return cmp.Or(endHold(ctx, run), engine.Skip("no member"))
	}
	progress.Report(engine.Status{Detail: "waiting for the agents", Paused: true}) // each agent has a time limit of its own
	r.agentsNotHeld, err = r.holdAgents(ctx, run, plane)
	return err
}

// IfAgentsAreHeld skips a step that starts a controller, or that needs one, while an agent would act on what that does.
func (r *Resume) IfAgentsAreHeld(do controlplane.Work) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		if len(r.agentsNotHeld) > 0 {
			return engine.Skip("an agent could not be held")
		}
		return do(ctx, run, progress)
	}
}
