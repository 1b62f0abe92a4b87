package karmadactl

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// readStorage finds where the one member of a local etcd has its data.
func (in *Install) readStorage(ctx context.Context, host *kube.Cluster) error {
	c := &in.Record.Config
	local := &c.Etcd.Local
	if local.Replicas != 1 {
		in.refusef("etcd has %d members, which talk to each other without TLS; only one member can be adopted", local.Replicas)
		return nil
	}
	pod, err := host.CoreV1().Pods(c.Namespace()).Get(ctx, manifests.EtcdMember(0), metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && pod.Status.Phase != corev1.PodRunning {
		in.refusef("pod %s is not running", manifests.EtcdMember(0))
		return nil
	}
	if err != nil {
		return err
	}
	var data corev1.Volume
	if i := slices.IndexFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == manifests.EtcdVolume }); i >= 0 {
		data = pod.Spec.Volumes[i]
	}
	claimName := manifests.Builder{Config: c}.EtcdClaim(0).Name
	switch {
	case data.HostPath != nil:
		node, err := host.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		local.StorageMode, local.DataPath = config.HostPath, data.HostPath.Path
		in.Record.Facts.EtcdNodes = []string{node.Labels[corev1.LabelHostname]}
	case data.PersistentVolumeClaim != nil && data.PersistentVolumeClaim.ClaimName == claimName:
		claim, err := host.CoreV1().PersistentVolumeClaims(c.Namespace()).Get(ctx, claimName, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if len(claim.OwnerReferences) > 0 {
			in.refusef("claim %s would be deleted with %s %s", claimName, claim.OwnerReferences[0].Kind, claim.OwnerReferences[0].Name)
		}
		local.StorageMode, local.StorageClass, local.PVCSize = config.PVC, ptr.Deref(claim.Spec.StorageClassName, ""), claim.Spec.Resources.Requests.Storage().String()
	case data.EmptyDir != nil:
		in.refusef("etcd keeps its data in an emptyDir, which is deleted when its pod stops")
	default:
		in.refusef("etcd's volume %s is neither a hostPath nor the claim %s", manifests.EtcdVolume, claimName)
	}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		if mount.Name == manifests.EtcdVolume && (mount.MountPath != etcdDataDir || mount.SubPath+mount.SubPathExpr != "") {
			in.refusef("etcd mounts its volume in another way than karmadactl does")
		}
	}
	return nil
}
