// Package karmada is the connection to a Karmada control plane, and through it to its members.
package karmada

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// ResponseTimeout is how long a cluster may take to answer its first request before it counts as unreachable.
const ResponseTimeout = 15 * time.Second

// ControlPlane is a connection to Karmada.
type ControlPlane struct {
	discover.Connection
	Karmada versioned.Interface
	// Commands builds commands for this control plane, as the user named it.
	Commands cmdline.Target
}

// Target is the control plane that a command names, before any request is sent.
type Target struct {
	// Source is either the host, with an install in Namespace, or Karmada itself.
	Source    kube.Source
	Namespace string
	// Timeout is the limit of each step. Zero waits forever.
	Timeout time.Duration
}

// Connect finds out which of the two the cluster is, and reaches Karmada from there.
func (t Target) Connect(ctx context.Context) (*ControlPlane, error) {
	return t.connect(ctx, discover.Connect)
}

// ConnectToRead is Connect for a command that changes nothing.
func (t Target) ConnectToRead(ctx context.Context) (*ControlPlane, error) {
	return t.connect(ctx, discover.ConnectToRead)
}

func (t Target) connect(ctx context.Context, find func(context.Context, kube.Source, string) (discover.Connection, error)) (*ControlPlane, error) {
	ctx, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	found, err := find(ctx, t.Source, t.Namespace)
	if err != nil {
		return nil, err
	}
	plane, err := NewControlPlane(found.API, found.Host, found.Install)
	plane.Connection = found
	return plane, err
}

// Connect reaches an install without retries, so that a member that is down gives an error.
func Connect(host *kube.Cluster, install manifests.Builder) (*ControlPlane, error) {
	karmada, err := karmadaapi.Connect(host, install)
	if err != nil {
		return nil, err
	}
	return NewControlPlane(karmada, host, install)
}

// NewControlPlane wraps connections that are open already. host may be nil.
func NewControlPlane(api, host *kube.Cluster, install manifests.Builder) (*ControlPlane, error) {
	karmada, err := versioned.NewForConfigAndClient(api.REST, api.HTTP)
	connection := discover.Connection{API: api, Host: host, Install: install}
	return &ControlPlane{Connection: connection, Karmada: karmada, Commands: cmdline.On(cmp.Or(host, api), install.Config.Namespace())}, err
}

// StatusHint follows a sentence with the status command, which works only with the host's kubeconfig.
func (p *ControlPlane) StatusHint(sentence string) string {
	if p.Host == nil {
		return sentence + "."
	}
	return fault.CommandHint(sentence+". See", p.Commands.Installer("status"))
}

// KarmadaCommands builds kubectl commands for the Karmada API. With the host's kubeconfig, they name the file that install writes.
func (p *ControlPlane) KarmadaCommands() cmdline.Target {
	if p.Host == nil {
		return cmdline.Target{Source: p.API.Source}
	}
	directory, err := p.Install.Config.DataDir(p.Host.Context)
	path := filepath.Join(directory, config.KubeconfigName)
	if _, missing := os.Stat(path); err != nil || missing != nil {
		path = "KARMADA_KUBECONFIG"
	}
	return cmdline.Target{Source: kube.Source{Kubeconfig: path}}
}

// JoinCommand is the command that adds a member, with NAME and FILE left to fill in.
func (p *ControlPlane) JoinCommand() string {
	return p.Commands.Installer("join", "NAME", "--cluster-kubeconfig", "FILE")
}

// Members lists the member clusters.
func (p *ControlPlane) Members(ctx context.Context) ([]clusterv1alpha1.Cluster, error) {
	ctx, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	var list *clusterv1alpha1.ClusterList
	// A check of the APIService that began before its backend was up may end after that, and turns it off for a second or so.
	err := retry.Do(ctx, 100*time.Millisecond, time.Second, func(attempt int) (again bool, err error) {
		list, err = p.Karmada.ClusterV1alpha1().Clusters().List(ctx, metav1.ListOptions{})
		return apierrors.IsServiceUnavailable(err) && attempt < 8, err
	})
	if err != nil {
		return nil, fault.Refusef("cannot list Karmada's members: %s", fault.Reason(err)).Hintf("%s", p.StatusHint("The control plane may be unhealthy"))
	}
	return list.Items, nil
}

// PatchMember sends a merge patch to a Cluster.
func (p *ControlPlane) PatchMember(ctx context.Context, name string, patch []byte) error {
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
	for _, cluster := range members {
		if cluster.Name == name {
			return &cluster, nil
		}
		others = append(others, cluster.Name)
	}
	missing := fault.Refusef("there is no member named %q", name)
	if len(others) == 0 {
		return nil, missing.WithCommand("No cluster has joined. To add one", p.JoinCommand())
	}
	return nil, missing.Hintf("The members are %s.", fault.FirstFew(others))
}
