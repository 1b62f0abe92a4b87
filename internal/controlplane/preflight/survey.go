package preflight

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// Host is what the checks need to know of the cluster. What the user may not read is left empty; the permissions check says so.
type Host struct {
	Version        *version.Version
	Nodes          []corev1.Node
	StorageClasses []storagev1.StorageClass
	// Namespace is the install's, or nil if there is none yet.
	Namespace *corev1.Namespace
	OpenShift bool

	nodesHidden, classesHidden bool
}

// Survey reads the host's version, nodes, storage classes and the install's namespace.
func Survey(ctx context.Context, cluster *kube.Cluster, namespace string) (*Host, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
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
		return nil, kube.Unreachable(cluster, err)
	}
	return host, nil
}

// Lacks reports whether the cluster is known to have no node with a hostname label.
func (h *Host) Lacks(hostname string) bool {
	return !h.nodesHidden && !slices.ContainsFunc(h.Nodes, func(node corev1.Node) bool { return node.Labels[corev1.LabelHostname] == hostname })
}

// IsDown reports whether a node, given by its name or its hostname label, is gone or not Ready.
func (h *Host) IsDown(node string) bool {
	return !h.nodesHidden && !slices.ContainsFunc(h.Nodes, func(known corev1.Node) bool {
		return (known.Name == node || known.Labels[corev1.LabelHostname] == node) && kube.ReadyCondition(&known).Status == corev1.ConditionTrue
	})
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

// PublicVersion asks a server for its version without credentials. One that answers but will not tell gives "".
func PublicVersion(ctx context.Context, cluster *kube.Cluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	found, err := serverVersion(ctx, cluster)
	switch {
	case err == nil:
		return "v" + found.String(), nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return "", nil
	default:
		return "", kube.Unreachable(cluster, err)
	}
}
