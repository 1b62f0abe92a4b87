package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const agentHint = "If the member's pods cannot reach that address, give another with --karmada-endpoint."

// checkAgent refuses to replace an agent that works for another name or another control plane.
func (j *Join) checkAgent(ctx context.Context) (err error) {
	advertised, err := advertised(ctx, j.plane)
	if err != nil {
		return err
	}
	agents, err := karmadaapi.Agents(ctx, j.Cluster)
	if err != nil {
		return err
	}
	stored, err := storedAgentConfig(ctx, j.Cluster, j.namespace(), advertised)
	if err != nil {
		return err
	}
	j.karmada, err = agentServer(ctx, j.plane, j.Cluster, j.KarmadaEndpoint)
	// An agent that has connected knows an address that works.
	if _, none := errors.AsType[noAddressError](err); none && stored != nil && j.existing != nil && j.KarmadaEndpoint == "" && stored.server.TLSServerName != "" {
		j.karmada, err = agentServer(ctx, j.plane, j.Cluster, stored.server.Server)
	}
	if err != nil {
		return err
	}
	for _, agent := range agents {
		if agent.Namespace != j.namespace() || !karmadaapi.WorksFor(&agent, j.Name) || stored == nil {
			return fault.Refusef("the member already runs an agent, Deployment %s/%s, for another name or another control plane", agent.Namespace, agent.Name).
				Hintf("Unjoin it from that control plane. If the agent is no longer used, delete its Deployment.")
		}
		running := agent.Spec.Template.Spec.Containers[0]
		if j.plane.SettingsUnknown { // the default image may be newer than the control plane
			j.AgentImage = cmp.Or(j.AgentImage, running.Image)
		}
		j.keepsAgentLimits = running.Image == j.agentImage() && !slices.Contains(running.Command, manifests.RequestLimits[0])
	}
	if stored != nil && j.KarmadaEndpoint == "" && j.existing != nil {
		j.keepOrMoveAgent(stored.server)
	}
	if j.onOpenShift, err = j.Cluster.Serves(ctx, kube.OpenShiftSecurityGroup); err != nil {
		return err
	}
	if err := j.checkAgentNodes(ctx); err != nil {
		return err
	}
	j.findings = append(j.findings, renewalWarnings(j.Name, j.agentImage())...)
	if j.plane.SettingsUnknown && j.AgentImage == "" {
		j.report(fault.Warning, "The agent's image is %s, because this Karmada does not say which version it is. "+
			"To change it, give --karmada-agent-image.", j.agentImage())
	}
	for _, name := range j.plane.Install.Config.Images.PullSecrets {
		switch _, err := j.Cluster.CoreV1().Secrets(j.namespace()).Get(ctx, name, metav1.GetOptions{}); {
		case err == nil:
			j.pullSecrets = append(j.pullSecrets, name)
		case apierrors.IsNotFound(err):
			j.report(fault.Warning, "The member has no pull secret %s/%s, so the agent's image is pulled without it.", j.namespace(), name)
		default:
			return fmt.Errorf("cannot read the pull secret %s/%s on the member: %w", j.namespace(), name, err)
		}
	}
	return nil
}

func (j *Join) keepOrMoveAgent(stored *clientcmdapi.Cluster) {
	switch {
	case stored.Server == j.karmada.Server:
	case wasGiven(stored, j.karmada):
		j.report(fault.Info, "The agent keeps the address %s, which it was given earlier; --karmada-endpoint changes that.", stored.Server)
		j.karmada.Server, j.karmada.TLSServerName = stored.Server, stored.TLSServerName
	default:
		j.report(fault.Info, "The agent moves from %s to %s.", stored.Server, j.karmada.Server)
	}
}

// wasGiven reports whether an agent's address is one that the user once gave. Any other follows the control plane's.
// Only an address that is not the advertised one has a server name.
func wasGiven(stored, current *clientcmdapi.Cluster) bool {
	otherNodePort := current.TLSServerName != "" && hostnameOf(stored.Server) == hostnameOf(current.Server)
	return stored.TLSServerName != "" && !otherNodePort
}

func (j *Join) checkAgentNodes(ctx context.Context) error {
	nodes, err := j.Cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("cannot list the member's nodes: %w", err)
	}
	var reasons []string
	for _, node := range nodes.Items {
		why := kube.WhyNotOn(new(kube.AsStarted(node, time.Now())), &j.agentDeployment().Spec.Template.Spec)
		if why == "" {
			return nil
		}
		reasons = append(reasons, node.Name+" "+why)
	}
	return fault.Refusef("no node of the member can run the agent: %s", cmp.Or(fault.FirstFew(reasons), "it has no nodes")).
		Hintf("Add a node that accepts ordinary pods, or join with --mode push, which runs nothing there.")
}
