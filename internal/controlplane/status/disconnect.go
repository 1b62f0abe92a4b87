package status

import (
	"context"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// MembersToDisconnect names the pull members, if the wanted objects change the address or the port that their agents call.
func MembersToDisconnect(ctx context.Context, host *kube.Cluster, stored *state.State, wanted manifests.Builder) (names []string) {
	before := manifests.Builder{Config: &stored.Config, Facts: stored.Facts}
	if before.Endpoint() == wanted.Endpoint() && before.NodePort() == wanted.NodePort() {
		return nil
	}
	installed, err := stored.Manifests(ctx, host)
	if err != nil {
		return nil
	}
	members, _ := Members(ctx, host, installed) // if Karmada is down, status names them once it is back
	for _, member := range members {
		if member.Mode == string(clusterv1alpha1.Pull) {
			names = append(names, member.Name)
		}
	}
	return names
}

// DisconnectWarning is the warning about those members, if there are any.
func DisconnectWarning(members []string, commands cmdline.Target) []fault.Finding {
	if len(members) == 0 {
		return nil
	}
	return []fault.Finding{fault.Warning.Findingf("The API's address changes, which disconnects the agents of these pull members: %s.", fault.FirstFew(members)).
		WithHint(fault.CommandHint("Their workloads keep running. Afterwards, give each the new address", RejoinCommand(members[0], commands)))}
}

// RejoinCommand repairs a pull member's agent. FILE is left to fill in.
func RejoinCommand(member string, commands cmdline.Target) string {
	return commands.Installer("join", member, "--mode", "pull", "--cluster-kubeconfig", "FILE")
}
