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
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	agentName = "karmada-agent"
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
	return cmp.Or(j.AgentImage, j.plane.Install.Config.KarmadaImage(agentName))
}

// Agent is the Deployment that a pull-mode member runs.
func (j *Join) Agent() *appsv1.Deployment {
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
	agent := program{
		meta: systemMeta(j.namespace(), agentName), container: agentName, image: j.agentImage(), command: command, healthPort: 10357,
		settings: j.AgentImages(), kubeconfigSecret: agentSecretName, kubeconfig: j.agentConfig, assignsUsers: j.onOpenShift,
	}.deployment()
	if j.onOpenShift { // its account may use any constraint, and the most generous would give it no user
		agent.Spec.Template.Annotations["openshift.io/required-scc"] = "restricted-v2"
	}
	agent.Spec.Template.Spec.ServiceAccountName = agentAccount("").name
	agent.Spec.Template.Spec.Tolerations = manifests.ControlPlaneTolerations
	return agent
}

// AgentImages are the install's image settings, less what holds only on the host.
func (j *Join) AgentImages() config.Images {
	settings := j.HostImages()
	settings.PullSecrets, settings.CRISocket = j.pullSecrets, ""
	settings.PullVia = cmp.Or(j.PullVia, config.RouteAuto)
	return settings
}

// PrepareAgent creates the agent's namespace, which pulling its image needs.
func (j *Join) PrepareAgent(ctx context.Context) error {
	if err := j.recordStart(ctx, nil); err != nil {
		return err
	}
	return ensureNamespace(ctx, j.Cluster, j.namespace(), nil)
}

// StartAgent runs the agent on the member, and waits until it is up.
func (j *Join) StartAgent(ctx context.Context, progress *engine.Progress) error {
	if err := j.Cluster.ApplyAll(ctx, append(agentAccount(j.namespace()).objects(), agentSecret(j.namespace(), j.agentConfig))...); err != nil {
		return err
	}
	err := rollout.Observe(ctx, j.Cluster, j.namespace(), kube.Selector{}).Rollout(ctx, j.Agent(), agentProgress{progress, j})
	if err != nil && j.blamesKarmadaAddress(err.Error()) {
		return fault.From(err).Hintf(agentHint)
	}
	return err
}

func (j *Join) blamesKarmadaAddress(cause string) bool {
	return strings.Contains(cause, strings.TrimPrefix(j.karmada.Server, "https://"))
}

// agentProgress names the flag that helps when the agent cannot reach Karmada.
type agentProgress struct {
	step *engine.Progress
	join *Join
}

func (p agentProgress) Report(status engine.Status) {
	if p.join.blamesKarmadaAddress(status.Detail) {
		status.Hint = agentHint
	}
	p.step.Report(status)
}
