package discover

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/config"
)

// readStorage finds etcd. The config gets storage that lasts, of the same kind where the install has that.
func (k *Karmada) readStorage() {
	c, set := &k.Record.Config, k.Objects.Etcd
	server, _ := k.Objects.workload(config.NameAPIServer)
	servers, prefix := strings.Split(server.flag("etcd-servers"), ","), server.flag("etcd-prefix")
	if set == nil {
		c.Etcd.External = config.ExternalEtcd{Endpoints: servers, KeyPrefix: prefix}
		return
	}
	if prefix != "" {
		for _, name := range []config.Name{config.NameAPIServer, config.NameAggregatedAPIServer, config.NameSearch} {
			c.Component(name).ExtraArgs = []config.Arg{{Name: "etcd-prefix", Value: prefix}}
		}
	}
	first, _ := url.Parse(servers[0])
	k.Manifests.Foreign.EtcdServer = cmp.Or(first, &url.URL{})
	if k.Owner.Tool == Karmadactl { // it serves TLS only on the pod's own address
		k.Manifests.Foreign.EtcdServer = &url.URL{Scheme: "http"}
	}
	pod := set.Spec.Template.Spec
	switch data := k.Objects.EtcdVolume(); {
	case len(set.Spec.VolumeClaimTemplates) > 0:
		claim, local := set.Spec.VolumeClaimTemplates[0].Spec, &c.Etcd.Local
		local.StorageMode, local.StorageClass, local.PVCSize = config.PVC, ptr.Deref(claim.StorageClassName, ""), claim.Resources.Requests.Storage().String()
	case data.EmptyDir != nil:
		k.Risks = append(k.Risks, fmt.Sprintf("%s keeps its data in an emptyDir, which is deleted with its pod", set.Name))
	case data.HostPath != nil && !isPinned(pod):
		k.Risks = append(k.Risks, fmt.Sprintf("%s keeps its data in %s, and is tied to no node: on another it would start empty", set.Name, data.HostPath.Path))
	}
}

// EtcdVolume is the one with a local etcd's data. It is empty if that is a claim of the StatefulSet's.
func (o Objects) EtcdVolume() corev1.Volume {
	etcd, _ := o.workload(config.NameEtcd)
	mount := etcd.mountOf(cmp.Or(etcd.flag("data-dir"), "/var/lib/karmada-etcd"))
	if i := slices.IndexFunc(etcd.pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name }); i >= 0 {
		return etcd.pod.Spec.Volumes[i]
	}
	return corev1.Volume{}
}

// isPinned reports whether a pod is limited to some nodes. Any such limit is assumed to keep etcd with its data.
func isPinned(pod corev1.PodSpec) bool {
	nodes := ptr.Deref(ptr.Deref(pod.Affinity, corev1.Affinity{}).NodeAffinity, corev1.NodeAffinity{})
	return pod.NodeName != "" || len(without(pod.NodeSelector, corev1.LabelOSStable, corev1.LabelArchStable)) > 0 ||
		nodes.RequiredDuringSchedulingIgnoredDuringExecution != nil
}
