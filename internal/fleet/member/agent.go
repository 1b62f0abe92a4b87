package member

import (
	"cmp"
	"context"
	"strings"

	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	agentName = string(config.NameAgent)
	// agentSecretName is also its one key. The agent's certificate rotation looks for both.
	agentSecretName = "karmada-kubeconfig"
)

func agentLease(member string) string { return agentName + "-" + member }

func agentAccount(namespace string) account {
	return account{namespace, "karmada-agent-sa", agentName, util.ClusterPolicyRules}
}

func agentSecret(namespace string, kubeconfig []byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: systemMeta(namespace, agentSecretName), Data: map[string][]byte{agentSecretName: kubeconfig}}
}

func (j *Join) agentImage() string {
	return cmp.Or(j.AgentImage, j.plane.Install.Config.Image(config.NameAgent))
}

// agentDeployment is the Deployment that a pull-mode member runs.
func (j *Join) agentDeployment() *appsv1.Deployment {
	agent, _ := customized(j.plane.Install, config.NameAgent, j.plainAgent())
	return agent
}

func (j *Join) plainAgent() *appsv1.Deployment {
	command := []string{
		"/bin/" + agentName,
		"--karmada-kubeconfig=/etc/kubeconfig/" + agentSecretName,
		"--karmada-kubeconfig-namespace=" + j.namespace(),
		"--cluster-name=" + j.Name,
		"--cluster-api-endpoint=" + j.Endpoint,
		"--cluster-provider=" + j.Provider,
		"--cluster-region=" + j.Region,
		"--cluster-zones=" + strings.Join(j.Zones, ","),
		"--controllers=*,certRotation",
		"--leader-elect-resource-namespace=" + accessNamespace,
		"--health-probe-bind-address=:10357",
	}
	if !j.keepsAgentLimits {
		command = append(command, manifests.RequestLimits...)
	}
	agent := component{
		meta: systemMeta(j.namespace(), agentName), container: agentName, image: j.agentImage(), command: command, healthPort: 10357,
		settings: j.agentImageSettings(), kubeconfigSecret: agentSecretName, kubeconfig: j.agentConfig, assignsUsers: j.onOpenShift,
	}.deployment()
	if j.onOpenShift { // its account may use any constraint, and the most permissive one would give it no user
		agent.Spec.Template.Annotations["openshift.io/required-scc"] = "restricted-v2"
	}
	agent.Spec.Template.Spec.ServiceAccountName = agentAccount("").name
	agent.Spec.Template.Spec.Tolerations = manifests.ControlPlaneTolerations
	return agent
}

// agentImageSettings are the install's image settings, without those that apply only to the host.
func (j *Join) agentImageSettings() config.Images {
	settings := j.hostImageSettings()
	settings.PullSecrets, settings.CRISocket = j.pullSecrets, ""
	settings.PullVia = cmp.Or(j.PullVia, config.RouteAuto)
	return settings
}

// InspectAgent returns the state, events and log of the agent's pods.
func (j *Join) InspectAgent(ctx context.Context) (event.Inspection, error) {
	if j.plane == nil {
		return event.Inspection{}, nil
	}
	return rollout.Inspect(ctx, j.Cluster, j.target.Namespace, agentName)
}

// StartAgent runs the agent on the member, and waits until it is up.
func (j *Join) StartAgent(ctx context.Context, progress *engine.Progress) error {
	if err := j.Cluster.ApplyAll(ctx, append(agentAccount(j.namespace()).objects(), agentSecret(j.namespace(), j.agentConfig))...); err != nil {
		return err
	}
	err := rollout.Observe(ctx, j.Cluster, j.namespace(), kube.Selector{}).Rollout(ctx, j.agentDeployment(), agentProgress{progress, j})
	if err != nil && j.mentionsKarmadaAddress(err.Error()) {
		return fault.From(err).Hintf(agentHint)
	}
	return err
}

func (j *Join) mentionsKarmadaAddress(cause string) bool {
	return strings.Contains(cause, strings.TrimPrefix(j.karmada.Server, "https://"))
}

// agentProgress names the flag that helps when the agent cannot reach Karmada.
type agentProgress struct {
	step *engine.Progress
	join *Join
}

func (p agentProgress) Report(status engine.Status) {
	if p.join.mentionsKarmadaAddress(status.Cause()) {
		status.Hint, status.Abnormal = agentHint, true
	}
	p.step.Report(status)
}
