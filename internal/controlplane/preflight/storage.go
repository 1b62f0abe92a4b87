package preflight

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// DefaultStorageClass returns the class that a claim with none gets, or "".
func (h *Host) DefaultStorageClass() string {
	for _, class := range h.StorageClasses {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return class.Name
		}
	}
	return ""
}

// cloudProviders are how the provider IDs of nodes start where a node, and its disk, may be replaced at any time.
var cloudProviders = []string{
	"aws:", "gce:", "azure:", "digitalocean:", "linode:", "openstack:", "vsphere:", "hcloud:", "ibm:", "ocid1.", "oci:", "scaleway:",
	"vultr:", "exoscale:", "civo:", "upcloud:", "qcloud:", "alicloud:", "cn-",
}

// ChooseStorage is Host.ChooseStorage for a host that has not been surveyed.
func ChooseStorage(ctx context.Context, cluster *kube.Cluster, c *config.Config) error {
	host, err := Survey(ctx, cluster, c.Namespace())
	if err == nil {
		host.ChooseStorage(ctx, cluster, c)
	}
	return err
}

// ChooseStorage is for a new install whose user has named no storage mode. Where nodes get replaced, it chooses a claim.
func (h *Host) ChooseStorage(ctx context.Context, cluster *kube.Cluster, c *config.Config) {
	local := &c.Etcd.Local
	if c.Etcd.IsExternal() || local.DataPath != "" || len(local.NodeSelectorLabels) > 0 || !h.prefersClaim() {
		return
	}
	if local.OrphanedData != "" { // the user means data that is there already, on a claim or not
		claim := manifests.Builder{Config: c}.EtcdClaim(0)
		if _, err := cluster.CoreV1().PersistentVolumeClaims(claim.Namespace).Get(ctx, claim.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			return
		}
	}
	local.StorageMode = config.PVC
}

func (h *Host) prefersClaim() bool {
	inCloud := func(node corev1.Node) bool {
		return slices.ContainsFunc(cloudProviders, func(prefix string) bool { return strings.HasPrefix(node.Spec.ProviderID, prefix) })
	}
	return h.DefaultStorageClass() != "" && (h.OpenShift || slices.ContainsFunc(h.Nodes, inCloud))
}

func (s Subject) storage(ctx context.Context) []fault.Finding {
	local := s.Manifests.Config.Etcd.Local
	if s.Manifests.EtcdOnHostPath() && s.Manifests.Facts.AssignsUsers {
		return blocker("OpenShift does not let etcd's pods use a hostPath").
			hint("Use --etcd-storage-mode PVC. If the namespace's default ServiceAccount may run privileged pods, pass --ignore-checks storage.")
	}
	if s.Manifests.EtcdOnEmptyDir() {
		return warning("with emptyDir, all of Karmada's data is lost when etcd's pod is deleted").
			hint("Use --etcd-storage-mode PVC or hostPath for anything that you keep.")
	}
	if s.Manifests.EtcdMembers() == 0 || local.StorageMode != config.PVC || s.Host.classesHidden || s.Stored != nil && s.Stored.HoldsData {
		return nil
	}
	var names []string
	for _, class := range s.Host.StorageClasses {
		names = append(names, class.Name)
	}
	if slices.Contains(names, cmp.Or(local.StorageClass, s.Host.DefaultStorageClass())) {
		return nil
	}
	// A class that exists only as a name on volumes made by hand binds too.
	if volumes, err := s.Cluster.CoreV1().PersistentVolumes().List(ctx, metav1.ListOptions{}); err == nil {
		for _, volume := range volumes.Items {
			claim := volume.Spec.ClaimRef
			if volume.Spec.StorageClassName == local.StorageClass && (claim == nil || claim.Namespace == s.Manifests.Config.Namespace()) {
				return nil
			}
		}
	}
	problem := blocker("there is no StorageClass %q", local.StorageClass)
	if local.StorageClass == "" {
		problem = blocker("etcd is to use a claim, and the cluster has no default StorageClass")
	}
	if len(names) == 0 {
		return problem.hint("The cluster has no classes at all: add one, or use --etcd-storage-mode hostPath.")
	}
	return problem.hint("Set --storage-classes-name to one of: %s.", strings.Join(names, ", "))
}
