package preflight

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Patience is how long a first contact with a cluster may take.
const Patience = 8 * time.Second

// Host is what a first look at the cluster shows. What the user may not read is left empty; the permissions check says so.
type Host struct {
	Version        *version.Version
	Nodes          []corev1.Node
	StorageClasses []storagev1.StorageClass
	// Namespace is the install's, or nil if there is none yet.
	Namespace *corev1.Namespace
	OpenShift bool

	nodesHidden, classesHidden bool
}

// Survey takes that look.
func Survey(ctx context.Context, cluster *kube.Cluster, namespace string) (*Host, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	host := &Host{}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		host.Version, err = serverVersion(ctx, cluster)
		return err
	})
	group.Go(func() error {
		nodes, err := cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		host.Nodes, host.nodesHidden = nodes.Items, err != nil
		return unlessForbidden(err)
	})
	group.Go(func() error {
		classes, err := cluster.StorageV1().StorageClasses().List(ctx, metav1.ListOptions{})
		host.StorageClasses, host.classesHidden = classes.Items, err != nil
		return unlessForbidden(err)
	})
	group.Go(func() error {
		found, err := cluster.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{})
		if err == nil {
			host.Namespace = found
		} else if apierrors.IsNotFound(err) {
			return nil
		}
		return unlessForbidden(err)
	})
	group.Go(func() (err error) {
		host.OpenShift, err = cluster.Serves(ctx, kube.OpenShiftSecurityGroup)
		return unlessForbidden(err)
	})
	if err := group.Wait(); err != nil {
		return nil, Unreachable(cluster, err)
	}
	return host, nil
}

// Lacks reports whether the cluster is known to have no node with a hostname label.
func (h *Host) Lacks(hostname string) bool {
	return !h.nodesHidden && !slices.ContainsFunc(h.Nodes, func(node corev1.Node) bool { return node.Labels[corev1.LabelHostname] == hostname })
}

func serverVersion(ctx context.Context, cluster *kube.Cluster) (*version.Version, error) {
	answer, err := cluster.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var info struct{ GitVersion string }
	if err := json.Unmarshal(answer, &info); err != nil {
		return nil, errors.New("what answers there is not a Kubernetes API server")
	}
	return version.ParseGeneric(info.GitVersion)
}

func unlessForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// Unreachable explains a first request that failed. An error that is already explained stays as it is.
func Unreachable(cluster *kube.Cluster, err error) error {
	if _, explained := errors.AsType[*fault.Fault](err); explained || err == nil {
		return err
	}
	hint := cluster.ConnectionHint(err, "Check --context, and any VPN or proxy between here and the cluster.")
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	server := fmt.Sprintf("cluster %s at %s", cluster.Context, cluster.REST.Host)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "getting credentials"), strings.Contains(err.Error(), "expired certificate"):
		return fault.Refusef("the login to %s is refused or has expired: %v", server, err).Hintf("Log in again, or fetch a fresh kubeconfig.")
	case apierrors.IsForbidden(err):
		return fault.Refusef("permission is missing on %s: %v", server, err).Hintf("Use a login with more rights.")
	case untrusted:
		return fault.Refusef("cannot trust %s: %v", server, err).Hintf("The cluster may have been recreated; fetch a fresh kubeconfig.")
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it does not answer")
	}
	if cluster.Source.KindName != "" {
		hint = "Its node runs, and may still be starting. Try again in a moment, or run install with --kind, which waits for it."
	} else if kube.IsLocal(cluster.REST.Host) {
		hint = "That address is on this machine: start the cluster, or the tunnel to it. A kind cluster's containers stop with their engine."
	}
	return fault.Refusef("cannot reach %s: %v", server, err).Hintf("%s", hint)
}

// PublicVersion asks a server for its version without a login. One that answers but will not tell gives "".
func PublicVersion(ctx context.Context, cluster *kube.Cluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	found, err := serverVersion(ctx, cluster)
	switch {
	case err == nil:
		return "v" + found.String(), nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return "", nil
	default:
		return "", Unreachable(cluster, err)
	}
}
