package manifests

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// SELinuxHostPathType may use a directory of the node that has no container label. Without SELinux it has no effect.
const SELinuxHostPathType = "spc_t"

// EtcdVolume names the volume with etcd's data.
const EtcdVolume = "etcd-data"

var etcdDataMount = corev1.VolumeMount{Name: EtcdVolume, MountPath: "/var/lib/etcd"}

// EtcdOnHostPath reports whether etcd's data is in a directory on its nodes.
func (b Builder) EtcdOnHostPath() bool {
	return b.EtcdMembers() > 0 && b.Config.Etcd.Local.StorageMode == config.HostPath
}

// EtcdOnEmptyDir reports whether etcd's data is deleted with its pods.
func (b Builder) EtcdOnEmptyDir() bool {
	return b.EtcdMembers() > 0 && b.Config.Etcd.Local.StorageMode == config.EmptyDir
}

// EtcdUsesClaims reports whether each member has a claim. Several members on a hostPath do: the pods
// of a StatefulSet share one template, so only a volume can tie each to the node that has its data.
func (b Builder) EtcdUsesClaims() bool {
	return b.EtcdOnHostPath() && b.etcdMayHavePeers() || b.EtcdMembers() > 0 && b.Config.Etcd.Local.StorageMode == config.PVC
}

func (b Builder) etcdHostPath() *corev1.HostPathVolumeSource {
	return &corev1.HostPathVolumeSource{Path: b.Config.EtcdDataPath(), Type: new(corev1.HostPathDirectoryOrCreate)}
}

func (b Builder) etcdPodVolumes() []corev1.Volume {
	switch {
	case b.EtcdUsesClaims():
		return nil
	case b.EtcdOnHostPath():
		return []corev1.Volume{{Name: EtcdVolume, VolumeSource: corev1.VolumeSource{HostPath: b.etcdHostPath()}}}
	default:
		return []corev1.Volume{{Name: EtcdVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
}

// EtcdClaim is the claim that the StatefulSet would make for a member.
func (b Builder) EtcdClaim(member int) *corev1.PersistentVolumeClaim {
	claim := b.etcdClaimTemplate()
	claim.ObjectMeta = b.meta(claim.Name+"-"+b.EtcdMember(member), config.NameEtcd)
	return patched(b, &claim)
}

func (b Builder) etcdClaimTemplate() corev1.PersistentVolumeClaim {
	local := b.Config.Etcd.Local
	// The list of templates is compared whole, so it includes the server's defaults; otherwise each apply would count as a change.
	claim := corev1.PersistentVolumeClaim{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"},
		ObjectMeta: metav1.ObjectMeta{Name: etcdDataMount.Name},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			VolumeMode:  new(corev1.PersistentVolumeFilesystem),
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(local.PVCSize)}},
		},
		Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimPending},
	}
	if b.EtcdOnHostPath() {
		claim.Spec.StorageClassName = new("")
	} else if local.StorageClass != "" {
		claim.Spec.StorageClassName = new(local.StorageClass)
	}
	return claim
}

// EtcdVolumes lists the storage of every member.
func (b Builder) EtcdVolumes() (objects []kube.Object) {
	for member := range b.EtcdMembers() {
		objects = append(objects, b.EtcdStorage(member)...)
	}
	return objects
}

// EtcdStorage is a member's claim, if it has one, after the volume that karmada-install creates for it, if any.
func (b Builder) EtcdStorage(member int) []kube.Object {
	claim := b.EtcdClaim(member)
	switch {
	case !b.EtcdUsesClaims():
		return nil
	case !b.EtcdOnHostPath():
		return []kube.Object{claim}
	}
	volume := b.hostPathVolume(member, claim)
	claim.Spec.VolumeName = volume.Name
	return []kube.Object{volume, claim}
}

func (b Builder) hostPathVolume(member int, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{
		ObjectMeta: Meta("", claim.Namespace+"-"+claim.Name),
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: b.etcdHostPath()},
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		},
	}
	if member < len(b.Facts.EtcdNodes) {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: onNodes(b.Facts.EtcdNodes[member])}
	}
	return volume
}
