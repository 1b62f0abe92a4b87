package kindfleet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	embedded "github.com/karmada-install/karmada-install/assets/manifests"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const exampleFile = "hello.yaml"

// Members joins the members of install --kind to its control plane.
type Members struct {
	Set *kind.ClusterSet

	// joined has the names of the members that are Ready.
	joined sync.Map
}

// UpdateAddresses is for kind clusters that the user joined by their IP, which a restart may give to another node.
func (k *Members) UpdateAddresses(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) error {
	plane, err := karmada.NewControlPlane(api, run.Client, run.Manifests())
	if err != nil {
		return err
	}
	updated, err := member.UpdateEndpoints(ctx, plane, func() map[string]string { return k.Set.OtherEndpoints(ctx) }, progress)
	if err == nil && !updated {
		return engine.Skip("none has changed")
	}
	return err
}

// Join joins one member in push mode, or repairs its join.
func (k *Members) Join(cluster *kind.Cluster, steps func(*member.Join) []engine.Step) controlplane.Work {
	return controlplane.InKarmada(func(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) error {
		if !cluster.Usable() {
			return engine.Skip("its cluster no longer exists")
		}
		connection, err := cluster.AwaitReady(ctx, progress)
		if err != nil {
			return err
		}
		// A cluster that has only just started may still drop a connection.
		if connection, err = connection.WithRetries(engine.ShowProblem); err != nil {
			return err
		}
		plane, err := karmada.NewControlPlane(api, run.Client, run.Manifests())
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
		case i < 0 || members[i].Spec.APIEndpoint != cluster.Endpoint():
			run.MarkChanged()
		}
		join := &member.Join{JoinRequest: member.JoinRequest{
			Name: cluster.Member, Mode: member.Push, Cluster: connection, Endpoint: cluster.Endpoint(), EndpointIsCertain: true,
		}}
		if err := join.Check(ctx, plane, progress.Emit); err != nil {
			return err
		}
		if err := join.RunAsStep(ctx, steps(join), progress); err != nil {
			return err
		}
		k.joined.Store(cluster.Member, true)
		return nil
	})
}

// Install is reconcile.Install, with the members in its summary, and a command that deploys an example to them.
func (k *Members) Install(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	op, err := reconcile.Install(ctx, in)
	op.Summarize = k.summarize
	return op, err
}

func (k *Members) summarize(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	reconcile.Summarize(ctx, run, emit, result)
	var joined []string
	for _, cluster := range k.Set.Members() {
		if _, found := k.joined.Load(cluster.Member); found {
			joined = append(joined, cluster.Member)
			result.Outputs[cluster.Member] = cluster.Source.Kubeconfig
		}
	}
	if len(joined) == 0 {
		return
	}
	result.Summary += fmt.Sprintf(" Members that are Ready: %s.", strings.Join(joined, ", "))
	example := filepath.Join(run.DataDir(), exampleFile)
	if err := privatefile.Write(example, embedded.Hello); err != nil {
		emit.Warnf("No example was saved: %v", err)
		return
	}
	// It replaces the commands that list and join members.
	result.Next = append(result.Next[:len(result.Next)-2], reconcile.KarmadaCommands(run).Kubectl("apply", "-f", example))
}
