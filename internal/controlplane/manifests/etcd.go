package manifests

import (
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	EtcdClientPort  = 2379
	etcdPeerPort    = 2380
	etcdMetricsPort = 2381
)

// EtcdMembers is the number of local etcd members.
func (b Builder) EtcdMembers() int {
	if b.Config.Etcd.IsExternal() {
		return 0
	}
	return int(b.Config.Etcd.Local.Replicas)
}

func (b Builder) etcdMayHavePeers() bool { return b.EtcdMembers() > 1 || b.Facts.EtcdResized }

func (b Builder) etcdURL(member string, port int32) string {
	return httpsURL(ServiceHost(member, b.Config.Namespace()), port)
}

func (b Builder) etcdEndpoints() []string {
	endpoints := b.Config.Etcd.External.Endpoints
	for member := range b.EtcdMembers() {
		endpoints = append(endpoints, b.etcdURL(b.EtcdMember(member), EtcdClientPort))
	}
	return endpoints
}

// etcdServices gives each member a Service with an address of its own. A pod's headless name does not
// resolve until the pod exists, and a cached "no such host" would stall its peers and clients for 30 s.
func (b Builder) etcdServices() []kube.Object {
	service := func(name string) *corev1.Service {
		return &corev1.Service{
			ObjectMeta: b.meta(name, config.NameEtcd),
			Spec: corev1.ServiceSpec{
				Selector: selector(config.NameEtcd),
				Ports:    []corev1.ServicePort{servicePort("client", EtcdClientPort, EtcdClientPort), servicePort("peer", etcdPeerPort, etcdPeerPort)},
				// Members must reach each other before any can be ready.
				PublishNotReadyAddresses: true,
			},
		}
	}
	headless := service(b.NameOf(config.NameEtcd))
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	services := []kube.Object{patched(b, headless)}
	for member := range b.EtcdMembers() {
		own := service(b.EtcdMember(member))
		own.Spec.Selector[appsv1.StatefulSetPodNameLabel] = b.EtcdMember(member)
		services = append(services, patched(b, own))
	}
	return services
}

func (b Builder) etcdFlags() []string {
	peers, state := b.etcdPeers(b.AllEtcdMembers()), "new"
	if b.Facts.EtcdResized {
		peers, state = "$("+peersVariable+")", "$("+stateVariable+")"
	}
	flags := []string{
		"--name=$(POD_NAME)",
		"--data-dir=" + etcdDataMount.MountPath,
		"--listen-client-urls=" + httpsURL("0.0.0.0", EtcdClientPort),
		"--listen-peer-urls=" + httpsURL("0.0.0.0", etcdPeerPort),
		fmt.Sprint("--listen-metrics-urls=http://0.0.0.0:", etcdMetricsPort),
		"--advertise-client-urls=" + b.etcdURL("$(POD_NAME)", EtcdClientPort),
		"--initial-advertise-peer-urls=" + b.etcdURL("$(POD_NAME)", etcdPeerPort),
		"--initial-cluster=" + peers,
		"--initial-cluster-state=" + state,
		"--initial-cluster-token=karmada",
		"--snapshot-count=10000",
		"--client-cert-auth=true",
		"--trusted-ca-file=" + pkiDir + "etcd-ca.crt",
		"--cert-file=" + pkiDir + "tls.crt",
		"--key-file=" + pkiDir + "tls.key",
		"--peer-client-cert-auth=true",
		"--peer-trusted-ca-file=" + pkiDir + "etcd-ca.crt",
		"--peer-cert-file=" + pkiDir + "tls.crt",
		"--peer-key-file=" + pkiDir + "tls.key",
		// etcd checks a caller's address against any names in its certificate, and a pod calls from
		// its own address, not its Service's. So peers authenticate with a certificate that has only a common name.
		"--peer-client-cert-file=" + pkiDir + "etcd-peer.crt",
		"--peer-client-key-file=" + pkiDir + "etcd-peer.key",
		"--peer-cert-allowed-cn=" + string(etcdPeer),
	}
	// A single member has no peer that could time out, so it need not wait a second to elect itself.
	// The two must be set together.
	if extra := b.Config.Etcd.Local.ExtraArgs; !b.etcdMayHavePeers() && !hasArg(extra, "heartbeat-interval") && !hasArg(extra, "election-timeout") {
		flags = append(flags, "--heartbeat-interval=20", "--election-timeout=100")
	}
	return flags
}

func (b Builder) etcdStatefulSet() *appsv1.StatefulSet {
	set := &appsv1.StatefulSet{
		ObjectMeta: b.meta(b.NameOf(config.NameEtcd), config.NameEtcd),
		Spec: appsv1.StatefulSetSpec{
			Replicas:    new(b.Config.Etcd.Local.Replicas),
			ServiceName: b.NameOf(config.NameEtcd),
			Selector:    &metav1.LabelSelector{MatchLabels: selector(config.NameEtcd)},
			Template:    b.unpatchedPod(config.NameEtcd),
			// One member alone has no quorum, so it would never let the next one start.
			PodManagementPolicy: appsv1.ParallelPodManagement,
			UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType},
		},
	}
	if b.EtcdOnEmptyDir() { // so that no edit of the StatefulSet replaces a pod
		set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
	}
	if b.EtcdUsesClaims() {
		set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{b.etcdClaimTemplate()}
	}
	return patched(b, set)
}

// placeEtcd keeps etcd with its data, and its members on different nodes.
func (b Builder) placeEtcd(spec *corev1.PodSpec) {
	maps.Copy(spec.NodeSelector, b.Config.Etcd.Local.NodeSelectorLabels)
	if b.etcdMayHavePeers() && spec.Affinity.PodAntiAffinity == nil {
		spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{antiAffinityTerm(config.NameEtcd, corev1.LabelHostname)},
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: antiAffinityTerm(config.NameEtcd,
				corev1.LabelTopologyZone)}},
		}
	}
	if b.EtcdOnHostPath() && len(b.Facts.EtcdNodes) > 0 && !b.Facts.EtcdResized { // otherwise only its volume ties a member to a node
		requireNodes(spec.Affinity, onNodes(b.Facts.EtcdNodes...))
	}
}

// requireNodes adds a selector of one term to whatever node affinity the user gave.
func requireNodes(affinity *corev1.Affinity, to *corev1.NodeSelector) {
	if affinity.NodeAffinity == nil {
		affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	required := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil {
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = to
		return
	}
	for i := range required.NodeSelectorTerms { // any one term admits a node, so each gets the rule
		term := &required.NodeSelectorTerms[i]
		term.MatchExpressions = append(term.MatchExpressions, to.NodeSelectorTerms[0].MatchExpressions...)
	}
}

func onNodes(hostnames ...string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: hostnames},
	}}}}
}
