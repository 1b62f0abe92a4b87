package member

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/api/equality"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// agentCAAnnotation is on a pull member's Cluster once its agent has moved to a new CA. It is the proof for a member that only its agent reaches.
const agentCAAnnotation = "install.karmada.io/agent-ca"

// agentTimeout bounds the work on one agent, so that a member that is down does not stop the others.
const agentTimeout = 90 * time.Second

// EachAgent does some work for every pull member, and returns by name why it failed for any.
func EachAgent(ctx context.Context, plane *karmada.ControlPlane,
	work func(context.Context, *clusterv1alpha1.Cluster, *clientcmdapi.Cluster) error) (count int, failures map[string]error, err error) {
	members, err := plane.Members(ctx)
	if err != nil {
		return 0, nil, err
	}
	api, err := advertised(ctx, plane)
	if err != nil {
		return 0, nil, err
	}
	members = slices.DeleteFunc(members, func(cluster clusterv1alpha1.Cluster) bool { return cluster.Spec.SyncMode != Pull })
	var mu sync.Mutex
	failures = map[string]error{}
	err = kube.Parallel(ctx, members, func(parent context.Context, record clusterv1alpha1.Cluster) error {
		ctx, cancel := context.WithTimeout(parent, agentTimeout)
		defer cancel()
		if err := work(ctx, &record, api); err != nil {
			mu.Lock()
			defer mu.Unlock()
			failures[record.Name] = err
		}
		return parent.Err()
	})
	return len(members), failures, err
}

// UpdateAgents gives each agent the control plane's CAs and a certificate from the one that signs.
// It restarts an agent that changes, or that is waiting out a back-off. For any that it cannot update, it says how.
func UpdateAgents(ctx context.Context, plane *karmada.ControlPlane, direct karmada.Direct, progress *engine.Progress) error {
	_, err := changeAgents(ctx, plane, direct, progress, func(ctx context.Context, record *clusterv1alpha1.Cluster, agent *Agent, api *clientcmdapi.Cluster) error {
		if err := agent.checkKubeconfig(); err != nil {
			return err
		}
		return updateAgent(ctx, plane, record, agent, agent.serverWithCAsOf(api), !agent.available())
	})
	return err
}

// RestartAgents is UpdateAgents after a restore. It starts every agent anew, and with move gives it the control plane's address.
func RestartAgents(ctx context.Context, plane *karmada.ControlPlane, direct karmada.Direct, move bool, progress *engine.Progress) (left []string, err error) {
	return changeAgents(ctx, plane, direct, progress, func(ctx context.Context, record *clusterv1alpha1.Cluster, agent *Agent, api *clientcmdapi.Cluster) error {
		stopped, err := agent.undoStop(ctx)
		if err != nil || stopped && agent.stored == nil && !move {
			return err
		}
		if err := agent.checkKubeconfig(); err != nil {
			return err
		}
		server := agent.serverWithCAsOf(api)
		if move {
			if err := moveAddress(ctx, plane, agent.member, server); err != nil {
				return err
			}
		}
		return updateAgent(ctx, plane, record, agent, server, !stopped)
	})
}

func (a *Agent) serverWithCAsOf(karmada *clientcmdapi.Cluster) *clientcmdapi.Cluster {
	server := *a.stored.server
	server.CertificateAuthorityData = karmada.CertificateAuthorityData
	return &server
}

type agentChange func(context.Context, *clusterv1alpha1.Cluster, *Agent, *clientcmdapi.Cluster) error

// changeAgents returns the members whose agents it could not change.
func changeAgents(ctx context.Context, plane *karmada.ControlPlane, direct karmada.Direct, progress *engine.Progress, change agentChange) (left []string, err error) {
	// Each has a limit of its own, and the step must outlast that.
	progress.Report(engine.Status{Detail: "waiting for the agents", Paused: true})
	count, failures, err := EachAgent(ctx, plane, func(ctx context.Context, record *clusterv1alpha1.Cluster, api *clientcmdapi.Cluster) error {
		agent, err := FindAgent(ctx, plane, record, direct, api)
		if err != nil {
			return err
		}
		return change(ctx, record, agent, api)
	})
	left = warnOfAgents(plane, failures, progress.Emit)
	progress.Report(engine.Status{Ready: count - len(left), Desired: count})
	if err == nil && count == 0 {
		return nil, engine.Skip("no pull member")
	}
	return left, err
}

// warnOfAgents warns of each agent that was not updated, and returns the names of their members.
func warnOfAgents(plane *karmada.ControlPlane, failures map[string]error, emit event.Sink) []string {
	names := slices.Sorted(maps.Keys(failures))
	for _, name := range names {
		emit(fault.Warning.Findingf("The agent of %s was not updated: %s", name, fault.Reason(failures[name])).
			WithHint(fault.CommandHint("Its workloads keep running. To update it", status.RejoinCommand(name, plane.Commands))).Notice())
	}
	return names
}

func moveAddress(ctx context.Context, plane *karmada.ControlPlane, member *kube.Cluster, server *clientcmdapi.Cluster) error {
	current, err := agentServer(ctx, plane, member, "")
	if err != nil || current.Server == server.Server {
		return err
	}
	if wasGiven(server, current) {
		return fmt.Errorf("it was given the address %s: point that at this control plane, or give another with --karmada-endpoint", server.Server)
	}
	server.Server, server.TLSServerName = current.Server, current.TLSServerName
	return nil
}

func updateAgent(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, agent *Agent, server *clientcmdapi.Cluster,
	restart bool) (err error) {
	user, text := agent.stored.user, agent.stored.text
	if !agent.stored.signedBy(server.CertificateAuthorityData) {
		// Another user may have other permissions than a join gives an agent.
		old := agent.Identity()
		if old == nil || !isAgentUser(old.CommonName, record.Name) {
			return fmt.Errorf("it does not use a certificate for %s", agentUserPrefix+record.Name)
		}
		if user, err = requestCertificate(ctx, plane, record.Name, old.CommonName, &rollout.LatestStatus{}); err != nil {
			return err
		}
	}
	if user != agent.stored.user || !equality.Semantic.DeepEqual(server, agent.stored.server) {
		if text, err = kubeconfig(record.Name, server, user); err != nil {
			return err
		}
		if _, err := agent.member.Apply(ctx, agentSecret(agent.deployment.Namespace, text)); err != nil {
			return err
		}
	}
	annotations := fmt.Sprintf("%q:%q", manifests.SecretsAnnotation, checksum(text))
	if restart {
		annotations += fmt.Sprintf(",%q:%q", restartedAnnotation, time.Now().UTC().Format(time.RFC3339))
	}
	observer := rollout.Observe(ctx, agent.member, agent.deployment.Namespace, kube.Selector{})
	latest := &rollout.LatestStatus{}
	if err := observer.Patch(ctx, agentName, []byte(`{"spec":{"template":{"metadata":{"annotations":{`+annotations+`}}}}}`), latest); err != nil {
		return fmt.Errorf("its new pod did not start: %s", cmp.Or(latest.Cause(), err.Error()))
	}
	if err := observer.HandOverLease(ctx, agentName, plane.API.CoordinationV1().Leases(accessNamespace), agentLease(record.Name), latest); err != nil {
		return err
	}
	return recordAgentCA(ctx, plane, record, server.CertificateAuthorityData)
}

// recordAgentCA does nothing outside a rotation, when a bundle has one CA.
func recordAgentCA(ctx context.Context, plane *karmada.ControlPlane, record *clusterv1alpha1.Cluster, bundle []byte) error {
	ca := pki.Pair{Cert: bundle}
	if bytes.Equal(ca.WithoutChain(), bundle) || record.Annotations[agentCAAnnotation] == ca.Fingerprint() {
		return nil
	}
	return plane.PatchMember(ctx, record.Name, kube.Annotated(agentCAAnnotation, ca.Fingerprint()).Patch())
}

// CheckAgentsOnNewCA refuses while an agent still depends on the old CA. It reads each agent's own Secret where it can.
func CheckAgentsOnNewCA(ctx context.Context, plane *karmada.ControlPlane, direct karmada.Direct) error {
	_, failures, err := EachAgent(ctx, plane, func(ctx context.Context, record *clusterv1alpha1.Cluster, api *clientcmdapi.Cluster) error {
		ca := plane.Install.Keys[pki.CA]
		agent, err := FindAgent(ctx, plane, record, direct, api)
		if err == nil {
			err = agent.checkKubeconfig()
		}
		switch {
		case err != nil && record.Annotations[agentCAAnnotation] == ca.Fingerprint():
		case err != nil:
			return fmt.Errorf("is not known to have the new one (%s)", fault.Reason(err))
		case !agent.stored.signedBy(ca.Cert) || !pki.Trusts(agent.stored.server.CertificateAuthorityData, ca.Cert):
			return errors.New("has not been given the new one")
		case !agent.available():
			return errors.New("has not started with the new one")
		}
		return nil
	})
	if err != nil || len(failures) == 0 {
		return err
	}
	names := slices.Sorted(maps.Keys(failures))
	return fault.Refusef("these pull members still depend on the old CA: %s; the agent of %s %v", strings.Join(names, ", "), names[0], failures[names[0]]).
		WithCommand("Update each, or unjoin one that is gone for good", status.RejoinCommand(names[0], plane.Commands))
}
