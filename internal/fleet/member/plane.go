// Package member joins clusters to a Karmada control plane, reaches them through it, and takes them out again.
// Its objects have the names that karmadactl gives them, so a member that karmadactl joined can leave too.
package member

import (
	"cmp"
	"context"
	"fmt"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// answerLimit is how long a cluster may take over its first answer before it counts as unreachable.
const answerLimit = 15 * time.Second

// ControlPlane is a connection to Karmada.
type ControlPlane struct {
	API     *kube.Cluster
	Karmada versioned.Interface
	// Host is nil when the user gave Karmada's kubeconfig. Install then holds the defaults.
	Host    *kube.Cluster
	Install manifests.Builder
	// Commands builds commands for this control plane, as the user named it.
	Commands cmdline.Target
}

// Target is the control plane that a command was pointed at, before any request is sent.
type Target struct {
	// Source is either the host, with an install in Namespace, or Karmada itself.
	Source    kube.Source
	Namespace string
	// Timeout is the limit of each step. Zero waits forever.
	Timeout time.Duration
}

// Commands builds commands for this target.
func (t Target) Commands() cmdline.Target {
	return cmdline.Target{Source: t.Source, Namespace: t.Namespace}
}

// Connect finds out which of the two the cluster is, and reaches Karmada from there.
func (t Target) Connect(ctx context.Context) (*ControlPlane, error) {
	given, err := kube.Connect(t.Source)
	if err != nil {
		return nil, err
	}
	namespace := t.Namespace
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	err = given.Discovery().RESTClient().Get().AbsPath("/apis/policy.karmada.io").Do(ctx).Error()
	switch {
	case err == nil:
		settings := config.Default()
		settings.Components.APIServer.Networking.Namespace = namespace
		return NewControlPlane(given, nil, manifests.Builder{Config: &settings})
	case !apierrors.IsNotFound(err):
		return nil, fault.Refusef("cannot use %s: %s", given.REST.Host, fault.Reason(err)).Hintf("%s", given.ConnectionHint(err, "Check --kubeconfig and --context."))
	}
	installed, err := state.Require(ctx, given, namespace)
	if err != nil {
		return nil, err
	}
	install, err := installed.Plan(ctx, given)
	if err != nil {
		return nil, err
	}
	api, err := karmadaapi.Connect(given, install)
	if err != nil {
		return nil, err
	}
	return NewControlPlane(api, given, install)
}

// NewControlPlane wraps connections that are open already. host may be nil.
func NewControlPlane(api, host *kube.Cluster, install manifests.Builder) (*ControlPlane, error) {
	karmada, err := versioned.NewForConfigAndClient(api.REST, api.HTTP)
	return &ControlPlane{API: api, Karmada: karmada, Host: host, Install: install, Commands: cmdline.On(cmp.Or(host, api), install.Config.Namespace())}, err
}

// StatusHint follows a sentence with the status command, which works only with the host's kubeconfig.
func (p *ControlPlane) StatusHint(sentence string) string {
	if p.Host == nil {
		return sentence + "."
	}
	return fault.CommandHint(sentence+". See", p.Commands.Installer("status"))
}

// JoinCommand is the command that adds a member, with NAME and FILE left to fill in.
func (p *ControlPlane) JoinCommand() string {
	return p.Commands.Installer("join", "NAME", "--cluster-kubeconfig", "FILE")
}

// Members lists the member clusters.
func (p *ControlPlane) Members(ctx context.Context) ([]clusterv1alpha1.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	list, err := p.Karmada.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Refusef("cannot list Karmada's members: %s", fault.Reason(err)).Hintf("%s", p.StatusHint("The control plane may be unhealthy"))
	}
	return list.Items, nil
}

func (p *ControlPlane) patchMember(ctx context.Context, name string, patch []byte) error {
	_, err := p.Karmada.ClusterV1alpha1().Clusters().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	if err != nil {
		return fmt.Errorf("cannot update cluster %s: %w", name, err)
	}
	return nil
}

// Member returns one member, or a refusal that names the others.
func (p *ControlPlane) Member(ctx context.Context, name string) (*clusterv1alpha1.Cluster, error) {
	members, err := p.Members(ctx)
	if err != nil {
		return nil, err
	}
	var others []string
	for i, cluster := range members {
		if cluster.Name == name {
			return &members[i], nil
		}
		others = append(others, cluster.Name)
	}
	missing := fault.Refusef("there is no member named %q", name)
	if len(others) == 0 {
		return nil, missing.WithCommand("No cluster has joined. To add one", p.JoinCommand())
	}
	return nil, missing.Hintf("The members are %s.", fault.Abridge(others))
}
