package steps

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	embedded "github.com/karmada-install/karmada-install/assets/manifests"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kind"
)

const exampleFile = "hello.yaml"

func (k *kindInstall) verifyFleetSteps() []engine.Step {
	steps := k.verifySteps()
	if k.request.Stored == nil {
		return steps
	}
	return append(steps, k.step("member-addresses", "Addresses of other kind members", k.updateMemberAddresses, "verify-api", "verify-webhook"))
}

// updateMemberAddresses is for kind clusters that the user joined by their IP, which a restart may give to another node.
func (k *kindInstall) updateMemberAddresses(ctx context.Context, progress *engine.Progress) error {
	plane, err := k.controlPlane()
	if err != nil {
		return err
	}
	updated, err := plane.UpdateEndpoints(ctx, func() map[string]string { return k.fleet.OtherEndpoints(ctx) }, progress)
	if err == nil && !updated {
		return engine.Skip("none has changed")
	}
	return err
}

func (k *kindInstall) joinSteps() (steps []engine.Step) {
	for _, cluster := range k.fleet.Members() {
		steps = append(steps, k.step("join-"+cluster.Member, "Member "+cluster.Member, func(ctx context.Context, progress *engine.Progress) error {
			return k.join(ctx, cluster, progress)
		}))
	}
	return steps
}

func (k *kindInstall) join(ctx context.Context, cluster *kind.Cluster, progress *engine.Progress) error {
	if !cluster.Usable() {
		return engine.Skip("its cluster is no longer there")
	}
	connection, err := cluster.AwaitReady(ctx, progress)
	if err != nil {
		return err
	}
	plane, err := k.controlPlane()
	if err != nil {
		return err
	}
	members, err := plane.Members(ctx)
	if err != nil {
		return err
	}
	// What the user has done with a member since it was created stays as it is.
	switch i := slices.IndexFunc(members, func(m clusterv1alpha1.Cluster) bool { return m.Name == cluster.Member }); {
	case i < 0 && !cluster.Requested:
		return engine.Skip("not joined")
	case i >= 0 && members[i].Spec.SyncMode == member.Pull:
		return engine.Skip("joined in pull mode")
	}
	join := &member.Join{JoinRequest: member.JoinRequest{Name: cluster.Member, Mode: member.Push, Cluster: connection, Endpoint: cluster.Endpoint()}}
	if err := join.Check(ctx, plane, progress.Emit); err != nil {
		return err
	}
	for _, do := range []stepFunc{join.GrantAccess, join.Register, join.AwaitReachable, join.AwaitReady} {
		if err := do(ctx, progress); err != nil {
			return err
		}
	}
	k.joined.Store(cluster.Member, true)
	return nil
}

func (k *kindInstall) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	defer k.unlock()
	k.session.finish(ctx, emit, result)
	var joined []string
	for _, cluster := range k.fleet.Members() {
		if _, found := k.joined.Load(cluster.Member); found && result.OK {
			joined = append(joined, cluster.Member)
			result.Outputs[cluster.Member] = cluster.Source.Kubeconfig
		}
	}
	if len(joined) == 0 {
		return
	}
	result.Summary += fmt.Sprintf(" Members that are Ready: %s.", strings.Join(joined, ", "))
	example := filepath.Join(k.dataDir, exampleFile)
	if err := privatefile.Write(example, embedded.Hello); err != nil {
		emit.Warnf("No example was saved: %v", err)
		return
	}
	// In place of the commands that list and join members.
	result.Next = append(result.Next[:len(result.Next)-2], k.onKarmada().Kubectl("apply", "-f", example))
}
