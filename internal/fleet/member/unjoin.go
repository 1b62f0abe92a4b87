package member

import (
	"context"
	"errors"
	"fmt"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// releasedAnnotation tells a rerun that the member has been let go, and can no longer be reached through Karmada.
const releasedAnnotation = "install.karmada.io/released"

// UnjoinRequest is what the user asked for.
type UnjoinRequest struct {
	Name string
	// Cluster is the member's own connection. If nil, Karmada's cluster proxy is used.
	Cluster *kube.Cluster
	// Remove deletes what Karmada put on the member.
	Remove bool
	// Force goes on without the member, and past other controllers' finalizers.
	Force bool
}

// Unjoin is one cluster's way out. Check comes first; then its steps, each safe to repeat.
//
// Karmada's own way deletes every Work, and with it the member's objects. Here Karmada never gets to act on a
// deletion: it loses its access first, and its Works are dropped without their finalizer.
type Unjoin struct {
	UnjoinRequest
	plane  *ControlPlane
	record *clusterv1alpha1.Cluster
	// member is nil if it cannot be reached, and Unreached then says why.
	member    *kube.Cluster
	Unreached string

	placed         []*placement
	agentNamespace string
	hasEstimator   bool
}

// Check finds what Karmada has on the member. It only reads.
func (u *Unjoin) Check(ctx context.Context, plane *ControlPlane) (err error) {
	u.plane, u.agentNamespace = plane, plane.Install.Config.Namespace()
	if err := u.findRecord(ctx); err != nil {
		return err
	}
	if u.placed, err = u.listPlacements(ctx); err != nil {
		return err
	}
	if err := u.reach(ctx); err != nil {
		return err
	}
	estimator, err := plane.estimatorOf(ctx, u.Name)
	if err != nil {
		return err
	}
	u.hasEstimator = estimator != nil
	if u.member == nil {
		return nil
	}
	if err := u.findAgent(ctx); err != nil {
		return err
	}
	return u.inspectPlacements(ctx)
}

func (u *Unjoin) findRecord(ctx context.Context) error {
	members, err := u.plane.Members(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(members, func(cluster clusterv1alpha1.Cluster) bool { return cluster.Name == u.Name }); i >= 0 {
		u.record = &members[i]
	} else if u.record, err = u.plane.unfinishedJoin(ctx, u.Name); u.record == nil && err == nil {
		u.record, err = u.plane.Member(ctx, u.Name) // its refusal names the members
	}
	return err
}

func (u *Unjoin) reach(ctx context.Context) (err error) {
	if u.unregistered() {
		return u.reachUnregistered(ctx)
	}
	if u.released() && u.Cluster == nil {
		return nil
	}
	u.member, err = u.plane.Reach(ctx, u.record, u.Cluster)
	_, wrong := errors.AsType[*wrongClusterError](err)
	switch {
	case err == nil, ctx.Err() != nil, wrong && u.Cluster != nil:
		return err
	case u.Force:
		u.Unreached = err.Error()
		return nil
	}
	cause := err.Error()
	if stuck := u.workNames(); len(stuck) > 0 {
		cause += fmt.Sprintf("; stuck there are the Works of %s", fault.Abridge(stuck))
	}
	return fault.Refusef("%s", cause).Hintf("Give --cluster-kubeconfig to reach it directly. If it is gone for good, --force removes it from Karmada and lists what is left on it.")
}

func (u *Unjoin) released() bool { return u.record.Annotations[releasedAnnotation] != "" }

func (u *Unjoin) workNames() []string {
	var objects []string
	for _, placed := range u.placed {
		objects = append(objects, placed.String())
	}
	return objects
}

func (u *Unjoin) findAgent(ctx context.Context) error {
	if u.record.Spec.SyncMode != Pull {
		return nil
	}
	agents, err := findAgents(ctx, u.member)
	for _, agent := range agents {
		if worksFor(&agent, u.Name) {
			u.agentNamespace = agent.Namespace
		}
	}
	return err
}

func (u *Unjoin) executionSpace() string { return names.GenerateExecutionSpaceName(u.Name) }

// Doomed lists what would be deleted on the member, with what is inside it.
func (u *Unjoin) Doomed() []string {
	var lines []string
	for _, placed := range u.placed {
		if placed.doomed {
			lines = append(lines, placed.String())
			for _, content := range placed.contents {
				lines = append(lines, fmt.Sprintf("%s (not Karmada's; it goes with %s)", content, placed))
			}
		}
	}
	return lines
}

// Kept lists the objects from Karmada that stay on the member.
func (u *Unjoin) Kept() []string {
	var lines []string
	for _, placed := range u.placed {
		if !placed.doomed {
			lines = append(lines, placed.String())
		}
	}
	return lines
}

// LeftBehind lists what an unjoin that cannot reach the member leaves for someone to delete there.
func (u *Unjoin) LeftBehind() []string {
	if u.Unreached == "" {
		return nil
	}
	var lines []string
	for _, object := range slices.Concat(u.ownObjects(), impersonatorObjects()) {
		lines = append(lines, nameOf(object))
	}
	return lines
}
