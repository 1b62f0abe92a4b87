package karmada

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Open builds the clients for a member's kubeconfig. With no context given, one that has the member's name comes first.
func Open(ctx context.Context, source kube.Source, name string) (*kube.Cluster, error) {
	if raw, err := source.Loader().RawConfig(); err == nil && source.Context == "" && raw.Contexts[name] != nil {
		source.Context = name
	}
	cluster, err := kube.Connect(source)
	if err != nil {
		return nil, fault.Usagef("member %s: %v", name, err).Hintf("Check --cluster-kubeconfig and --cluster-context.")
	}
	source.RunCredentialPlugin(ctx)
	return cluster, nil
}

// Direct returns a member's own connection, or nil to use Karmada's cluster proxy.
type Direct func(ctx context.Context, member string) (*kube.Cluster, error)

// Open calls d. If d is nil, it returns nil, which means the cluster proxy.
func (d Direct) Open(ctx context.Context, member string) (*kube.Cluster, error) {
	if d == nil {
		return nil, nil
	}
	return d(ctx, member)
}

// Reach connects to a member: directly if given its own connection, and else through Karmada's cluster proxy.
// Either way it makes sure that the cluster that answers is the one that joined.
func (p *ControlPlane) Reach(ctx context.Context, record *clusterv1alpha1.Cluster, direct *kube.Cluster) (*kube.Cluster, error) {
	cluster, hint := direct, "Check --cluster-kubeconfig and --cluster-context."
	if direct == nil {
		var err error
		if cluster, err = p.ProxyTo(record.Name); err != nil {
			return nil, err
		}
		hint = "This used Karmada's cluster proxy. Give --cluster-kubeconfig to connect to the member directly."
	}
	id, err := ClusterID(ctx, cluster)
	if direct == nil && apierrors.IsForbidden(err) && p.awaitProxyRole(ctx, record.Name) == nil {
		id, err = ClusterID(ctx, cluster)
	}
	if err != nil {
		return nil, fault.Refusef("cannot reach member %s: %s", record.Name, fault.Reason(err)).Hintf("%s", cluster.ConnectionHint(err, hint))
	}
	if record.Spec.ID != "" && id != record.Spec.ID {
		return nil, &WrongClusterError{fault.Refusef("the cluster at %s is not the one that joined as %s", cluster.REST.Host, record.Name).Hintf("%s", hint)}
	}
	return cluster, nil
}

// WrongClusterError says that another cluster answered for a member.
type WrongClusterError struct{ *fault.Fault }

func (e *WrongClusterError) Unwrap() error { return e.Fault }

// ProxyTo is a member behind the cluster proxy. Unlike Reach, it sends no request.
func (p *ControlPlane) ProxyTo(name string) (*kube.Cluster, error) {
	return karmadaapi.ProxyTo(p.API, name)
}

// AsKarmada connects to a member the way the control plane does: at its endpoint, with the token stored for it.
// It is for dry runs, which the cluster proxy refuses, and fails quickly if this machine has no route there.
func (p *ControlPlane) AsKarmada(ctx context.Context, record *clusterv1alpha1.Cluster) (*kube.Cluster, error) {
	spec := record.Spec
	if spec.SecretRef == nil || spec.ProxyURL != "" || spec.InsecureSkipTLSVerification {
		return nil, errors.New("the control plane has no direct, verified connection to it")
	}
	secret, err := p.API.CoreV1().Secrets(spec.SecretRef.Namespace).Get(ctx, spec.SecretRef.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	cluster, err := kube.New(&rest.Config{
		Host: spec.APIEndpoint, Dial: dialMember, BearerToken: string(secret.Data[clusterv1alpha1.SecretTokenKey]),
		TLSClientConfig: rest.TLSClientConfig{CAData: secret.Data[clusterv1alpha1.SecretCADataKey]},
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := ClusterID(ctx, cluster); err != nil {
		return nil, fmt.Errorf("%s cannot be used from here: %s", spec.APIEndpoint, fault.Reason(err))
	}
	return cluster, nil
}

// dialMember reaches a kind node, whose name does not resolve on this machine, at its published port.
func dialMember(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if local, found := kind.LocalAddress(ctx, host); found {
		address = local
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// awaitProxyRole covers the moments after a join, before Karmada has given its proxy a role on the member.
func (p *ControlPlane) awaitProxyRole(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	space := names.GenerateExecutionSpaceName(name)
	for _, kind := range []string{"ClusterRole", "ClusterRoleBinding"} {
		workName := names.GenerateWorkName(kind, Impersonator, "")
		works := kube.Watch[*workv1alpha1.Work](ctx, p.Karmada.WorkV1alpha1().Works(space), kube.Named(workName))
		if err := kube.Until(ctx, func() (bool, error) {
			work, found := works.Get(space, workName)
			return found && meta.IsStatusConditionTrue(work.Status.Conditions, workv1alpha1.WorkApplied), nil
		}, works); err != nil {
			return err
		}
	}
	return nil
}

// ClusterID returns the ID that Karmada knows a cluster by.
func ClusterID(ctx context.Context, cluster *kube.Cluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	system, err := cluster.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	return string(system.GetUID()), err
}

// Impersonator is the account on each member that Karmada's cluster proxy uses.
const Impersonator = "karmada-impersonator"
