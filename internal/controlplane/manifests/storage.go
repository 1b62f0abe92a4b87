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

// EtcdOnHostPath reports whether etcd's data is in a folder of its nodes.
func (p Builder) EtcdOnHostPath() bool {
	return p.EtcdMembers() > 0 && p.Config.Etcd.Local.StorageMode == config.HostPath
}

// EtcdOnEmptyDir reports whether etcd's data goes with its pods.
func (p Builder) EtcdOnEmptyDir() bool {
	return p.EtcdMembers() > 0 && p.Config.Etcd.Local.StorageMode == config.EmptyDir
}

// EtcdUsesClaims reports whether each member has a claim. Several members on a hostPath do: the pods
// of a StatefulSet share one template, so only a volume can tie each to the node that has its data.
func (p Builder) EtcdUsesClaims() bool {
	return p.EtcdOnHostPath() && p.EtcdMembers() > 1 || p.EtcdMembers() > 0 && p.Config.Etcd.Local.StorageMode == config.PVC
}

func (p Builder) etcdHostPath() *corev1.HostPathVolumeSource {
	return &corev1.HostPathVolumeSource{Path: p.Config.EtcdDataPath(), Type: new(corev1.HostPathDirectoryOrCreate)}
}

func (p Builder) etcdPodVolumes() []corev1.Volume {
	switch {
	case p.EtcdUsesClaims():
		return nil
	case p.EtcdOnHostPath():
		return []corev1.Volume{{Name: etcdDataMount.Name, VolumeSource: corev1.VolumeSource{HostPath: p.etcdHostPath()}}}
	default:
		return []corev1.Volume{{Name: etcdDataMount.Name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
}

// EtcdClaim is the claim that the StatefulSet would make for a member.
func (p Builder) EtcdClaim(member int) *corev1.PersistentVolumeClaim {
	claim := p.etcdClaimTemplate()
	claim.ObjectMeta = p.meta(claim.Name+"-"+etcdMember(member), config.NameEtcd)
	return &claim
}

func (p Builder) etcdClaimTemplate() corev1.PersistentVolumeClaim {
	local := p.Config.Etcd.Local
	// The list of templates is compared whole, so it spells out the server's defaults; else each apply would count as a change.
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
	if p.EtcdOnHostPath() {
		claim.Spec.StorageClassName = new("")
	} else if local.StorageClass != "" {
		claim.Spec.StorageClassName = new(local.StorageClass)
	}
	return claim
}

// EtcdVolumes lists the members' claims, each after the volume that we make for it, if any.
func (p Builder) EtcdVolumes() []kube.Object {
	if !p.EtcdUsesClaims() {
		return nil
	}
	var objects []kube.Object
	for member := range p.EtcdMembers() {
		claim := p.EtcdClaim(member)
		if p.EtcdOnHostPath() {
			volume := p.hostPathVolume(member, claim)
			claim.Spec.VolumeName = volume.Name
			objects = append(objects, volume)
		}
		objects = append(objects, claim)
	}
	return objects
}

func (p Builder) hostPathVolume(member int, claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	volume := &corev1.PersistentVolume{
		ObjectMeta: Meta("", claim.Namespace+"-"+claim.Name),
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: p.etcdHostPath()},
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimRetain,
		},
	}
	if member < len(p.Facts.EtcdNodes) {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: onNodes(p.Facts.EtcdNodes[member])}
	}
	return volume
}
