package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// oldestHost is the first Kubernetes whose Jobs have failure policies by default.
var oldestHost = version.MajorMinor(1, 26)

func (s Subject) version(context.Context) []Finding {
	if s.Host.Version.LessThan(oldestHost) {
		return blocker("the host runs Kubernetes %s, and %s or later is needed", s.Host.Version, oldestHost).remedy("Upgrade the host cluster.")
	}
	return nil
}

func (s Subject) nodes(context.Context) []Finding {
	if s.Host.nodesHidden {
		return nil
	}
	if len(s.Host.Nodes) == 0 {
		return blocker("the cluster has no nodes").remedy("Give the kubeconfig of the host cluster, not that of a Karmada control plane.")
	}
	homeless := map[string][]string{}
	for _, name := range s.Plan.Config.Enabled() {
		if pod := s.Plan.Pod(name).Spec; len(s.Host.eligible(&pod)) == 0 {
			reasons := s.reasonsAgainst(&pod)
			homeless[reasons] = append(homeless[reasons], string(name))
		}
	}
	var findings []Finding
	for _, reasons := range slices.Sorted(maps.Keys(homeless)) {
		findings = append(findings, blocker("no node can run %s: %s", strings.Join(homeless[reasons], ", "), reasons).
			remedy("Make a node ready and schedulable, or set tolerations and nodeSelector in the config file.")...)
	}

	members, local := s.Plan.EtcdMembers(), s.Plan.Config.Etcd.Local
	ownRule := local.Affinity != nil && local.Affinity.PodAntiAffinity != nil && !s.Plan.EtcdOnHostPath()
	if members > 1 && !ownRule && (s.Stored == nil || !s.Stored.HoldsData) {
		if usable := len(s.Host.eligible(new(s.Plan.Pod(config.NameEtcd).Spec))); usable > 0 && usable < members {
			findings = append(findings, blocker("%d etcd members need a node each, and only %d can run etcd", members, usable).
				remedy("Add nodes, or lower --etcd-replicas.")...)
		}
	}
	return findings
}

func (s Subject) reasonsAgainst(pod *corev1.PodSpec) string {
	const shown = 3
	var reasons []string
	for _, node := range s.Host.Nodes[:min(shown, len(s.Host.Nodes))] {
		reasons = append(reasons, node.Name+" "+kube.WhyNotOn(&node, pod))
	}
	if more := len(s.Host.Nodes) - shown; more > 0 {
		reasons = append(reasons, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(reasons, ", ")
}

// DefaultStorageClass returns the class that a claim with none gets, or "".
func (h *Host) DefaultStorageClass() string {
	for _, class := range h.StorageClasses {
		if class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" {
			return class.Name
		}
	}
	return ""
}

func (s Subject) storage(ctx context.Context) []Finding {
	local := s.Plan.Config.Etcd.Local
	if s.Plan.EtcdMembers() > 0 && local.StorageMode == config.EmptyDir {
		return warning("with emptyDir, all of Karmada's data is lost when etcd's pod goes").
			remedy("Use --etcd-storage-mode PVC or hostPath for anything that you keep.")
	}
	if s.Plan.EtcdMembers() == 0 || local.StorageMode != config.PVC || s.Host.classesHidden || s.Stored != nil && s.Stored.HoldsData {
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
			if volume.Spec.StorageClassName == local.StorageClass && (claim == nil || claim.Namespace == s.Plan.Config.Namespace()) {
				return nil
			}
		}
	}
	problem := blocker("there is no StorageClass %q", local.StorageClass)
	if local.StorageClass == "" {
		problem = blocker("etcd is to use a claim, and the cluster has no default StorageClass")
	}
	if len(names) == 0 {
		return problem.remedy("The cluster has no classes at all: add one, or use --etcd-storage-mode hostPath.")
	}
	return problem.remedy("Set --storage-classes-name to one of: %s.", strings.Join(names, ", "))
}

func (s Subject) pullSecrets(ctx context.Context) []Finding {
	var findings []Finding
	namespace := s.Plan.Config.Namespace()
	for _, name := range s.Plan.Config.Images.PullSecrets {
		if _, err := s.Cluster.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			findings = append(findings, blocker("the pull Secret %s is not in namespace %s", name, namespace).
				remedy("Create the namespace, then: kubectl -n %s create secret docker-registry %s ...", namespace, name)...)
		}
	}
	return findings
}

func (s Subject) dataFolder(context.Context) []Finding {
	var findings []Finding
	for _, folder := range [][2]string{{"--karmada-data", s.DataDir}, {"--karmada-pki", s.Plan.Config.PKIPath}} {
		if flag, path := folder[0], folder[1]; path != "" {
			if err := writable(path); err != nil {
				findings = append(findings, blocker("cannot write to %s: %v", path, err).remedy("Choose a folder of your own with %s.", flag)...)
			}
		}
	}
	return findings
}

// writable tries a file in the folder, or in the nearest of its parents that exists.
func writable(folder string) error {
	probe, err := os.CreateTemp(folder, ".karmada-install-*")
	if parent := filepath.Dir(folder); errors.Is(err, fs.ErrNotExist) && parent != folder {
		return writable(parent)
	}
	if err != nil {
		return errors.Unwrap(err)
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}

func (s Subject) production(context.Context) []Finding {
	api := s.Plan.Config.Components.APIServer
	if api.Replicas > 1 && api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseAddress+api.AdvertiseURL == "" {
		return warning("the API is replicated, but a NodePort address names one node, and fails with it").
			remedy("Use --karmada-apiserver-service-type LoadBalancer, or give your own balancer's --karmada-apiserver-advertise-url.")
	}
	return nil
}
