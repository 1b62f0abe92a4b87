package member

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const agentHint = "If the member's pods cannot reach that address, give one that they can with --karmada-endpoint."

// checkAgent refuses to replace an agent that works for another name or another control plane.
func (j *Join) checkAgent(ctx context.Context, emit event.Sink) (err error) {
	if j.karmada, err = j.plane.agentServer(ctx, j.Cluster, j.KarmadaEndpoint); err != nil {
		return err
	}
	agents, err := findAgents(ctx, j.Cluster)
	if err != nil {
		return err
	}
	stored, _ := j.storedAgentConfig(ctx)
	for _, agent := range agents {
		if agent.Namespace != j.namespace() || !worksFor(&agent, j.Name) || stored == nil {
			return fault.Refusef("the member already runs an agent, Deployment %s/%s, for another name or another control plane", agent.Namespace, agent.Name).
				Hintf("Unjoin it from there. If it is only left over, delete that Deployment.")
		}
	}
	if stored != nil && j.KarmadaEndpoint == "" && j.existing != nil {
		j.karmada = stored.server // an address that has worked
	}
	if j.plane.Host == nil && j.AgentImage == "" {
		emit.Warnf("Karmada's kubeconfig does not tell its version, so the agent is %s; --karmada-agent-image or the host's kubeconfig changes that.", j.agentImage())
	}
	for _, name := range j.plane.Install.Config.Images.PullSecrets {
		if _, err := j.Cluster.CoreV1().Secrets(j.namespace()).Get(ctx, name, metav1.GetOptions{}); err == nil {
			j.pullSecrets = append(j.pullSecrets, name)
		} else {
			emit.Warnf("The member has no pull secret %s/%s, so the agent's image is pulled without it.", j.namespace(), name)
		}
	}
	return nil
}

func findAgents(ctx context.Context, cluster *kube.Cluster) ([]appsv1.Deployment, error) {
	list, err := cluster.AppsV1().Deployments("").List(ctx, metav1.ListOptions{FieldSelector: kube.Named(agentName).Fields})
	if err != nil {
		return nil, fmt.Errorf("cannot look for an agent on the member: %w", err)
	}
	return list.Items, nil
}

func worksFor(agent *appsv1.Deployment, member string) bool {
	return slices.ContainsFunc(agent.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
		return slices.Contains(slices.Concat(c.Command, c.Args), "--cluster-name="+member)
	})
}
