package member

import (
	"context"
	"errors"
	"slices"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// releasedAnnotation tells a rerun that the member has been released, and can no longer be reached through Karmada.
const releasedAnnotation = "install.karmada.io/released"

// UnjoinRequest is what the user asked for.
type UnjoinRequest struct {
	Name string
	// Cluster is the member's own connection. If nil, Karmada's cluster proxy is used.
	Cluster *kube.Cluster
	// Remove deletes what Karmada put on the member.
	Remove bool
	// Force continues without the member, and removes other controllers' finalizers.
	Force bool
}

// Unjoin removes one member. Begin comes first; then its steps, each safe to repeat.
//
// Karmada's own unjoin deletes every Work, and with it the member's objects. Here Karmada cannot act on a
// deletion: it loses its access first, and its Works are deleted without their finalizer.
type Unjoin struct {
	UnjoinRequest
	target karmada.Target

	plane  *karmada.ControlPlane
	record *clusterv1alpha1.Cluster
	// member is nil if it cannot be reached, and unreachableReason then says why.
	member            *kube.Cluster
	unreachableReason string

	placed         []*propagatedObject
	agentNamespace string
	hasEstimator   bool
}

// check finds what Karmada has on the member. It only reads.
func (u *Unjoin) check(ctx context.Context) (err error) {
	if u.plane, err = u.target.Connect(ctx); err != nil {
		return err
	}
	u.agentNamespace, u.unreachableReason = u.plane.Install.Config.Namespace(), ""
	if err := u.findCluster(ctx); err != nil {
		return err
	}
	if u.placed, err = u.listPropagated(ctx); err != nil {
		return err
	}
	if err := u.reach(ctx); err != nil {
		return err
	}
	estimator, err := estimatorOf(ctx, u.plane, u.Name)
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
	return u.inspectPropagated(ctx)
}

func (u *Unjoin) findCluster(ctx context.Context) error {
	members, err := u.plane.Members(ctx)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(members, func(cluster clusterv1alpha1.Cluster) bool { return cluster.Name == u.Name }); i >= 0 {
		u.record = &members[i]
	} else if u.record, err = unfinishedJoin(ctx, u.plane, u.Name); u.record == nil && err == nil {
		u.record, err = u.plane.Member(ctx, u.Name) // its refusal names the members
	}
	return err
}

func (u *Unjoin) reach(ctx context.Context) (err error) {
	if u.unregistered() {
		return u.reachUnregistered(ctx)
	}
	if u.record.Annotations[releasedAnnotation] != "" && u.Cluster == nil {
		return nil
	}
	u.member, err = u.plane.Reach(ctx, u.record, u.Cluster)
	_, wrong := errors.AsType[*karmada.WrongClusterError](err)
	switch {
	case err == nil, ctx.Err() != nil, wrong && u.Cluster != nil:
		return err
	case u.Force:
		u.unreachableReason = err.Error()
		return nil
	}
	cause := err.Error()
	if kept := u.kept(); len(kept) > 0 {
		cause += "; Karmada still has Works there for " + fault.FirstFew(kept)
	}
	return fault.Refusef("%s", cause).Hintf("Give --cluster-kubeconfig to reach it directly. " +
		"If the cluster no longer exists, --force removes it from Karmada and lists what is left on it.")
}

func (u *Unjoin) findAgent(ctx context.Context) error {
	if u.record.Spec.SyncMode != Pull {
		return nil
	}
	agents, err := karmadaapi.Agents(ctx, u.member)
	for _, agent := range agents {
		if karmadaapi.WorksFor(&agent, u.Name) {
			u.agentNamespace = agent.Namespace
		}
	}
	return err
}

func (u *Unjoin) executionSpace() string { return names.GenerateExecutionSpaceName(u.Name) }
