// Package config holds the settings of an install. The wizard, the flags and the file all fill the one type.
package config

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Config is the spec of Karmada's KarmadaInitConfig, with additional fields.
// Start from Default. Where that leaves a field empty, its value is derived: see images.go and paths.go.
type Config struct {
	KarmadaVersion string       `json:"karmadaVersion,omitempty"`
	Addons         []Addon      `json:"addons,omitempty"`
	Certificates   Certificates `json:"certificates,omitzero"`
	Etcd           Etcd         `json:"etcd,omitzero"`
	HostCluster    HostCluster  `json:"hostCluster,omitzero"`
	Images         Images       `json:"images,omitzero"`
	Components     Components   `json:"components,omitzero"`
	Failover       Failover     `json:"failover,omitzero"`
	Backup         Backup       `json:"backup,omitzero"`
	// FeatureGates are set in every Karmada component that has feature gates.
	FeatureGates map[string]bool `json:"featureGates,omitempty"`
	// Patches change the objects on the host, after all other settings.
	Patches []Patch `json:"patches,omitempty"`
	// Members are joined by install. One that is taken out stays joined.
	Members []Member `json:"members,omitempty"`
	// CRDs is a URL or a local crds.tar.gz; empty means that of the release.
	CRDs     string  `json:"karmadaCRDs,omitempty"`
	DataPath string  `json:"karmadaDataPath,omitempty"`
	PKIPath  string  `json:"karmadaPKIPath,omitempty"`
	Timeout  Timeout `json:"waitComponentReadyTimeout"`
	// IgnoreChecks names preflight checks whose findings only warn. It applies to one run.
	IgnoreChecks []string `json:"ignoreChecks,omitempty"`
}

// Backup has what applies to every backup of the install.
type Backup struct {
	// Recipients are age public keys. The secret key of any one opens a backup.
	Recipients []string `json:"recipients,omitempty"`
	// MaxAge is how old the last backup may be before status has a problem. Zero means any age.
	MaxAge Lifetime `json:"maxAge,omitzero"`
}

// Failover lets Karmada move workloads off a member that is down.
type Failover struct {
	Enabled bool `json:"enabled,omitempty"`
	// After is how long a member may be down before its workloads move. Zero means five minutes.
	After Lifetime `json:"after,omitzero"`
}

// Wait is After, or its default.
func (f Failover) Wait() time.Duration { return cmp.Or(f.After.Duration, 5*time.Minute) }

// Certificates sets up the PKI.
type Certificates struct {
	CACertFile     string   `json:"caCertFile,omitempty"`
	CAKeyFile      string   `json:"caKeyFile,omitempty"`
	ExternalDNS    []string `json:"externalDNS,omitempty"`
	ExternalIP     []string `json:"externalIP,omitempty"`
	ValidityPeriod Lifetime `json:"validityPeriod,omitzero"`
}

// Etcd is external if that has endpoints, and local otherwise.
type Etcd struct {
	Local    LocalEtcd    `json:"local,omitzero"`
	External ExternalEtcd `json:"external,omitzero"`
	// StartEmpty accepts that etcd has lost the install's data. It deletes nothing, and applies to one run.
	StartEmpty bool `json:"startEmpty,omitempty"`
}

// IsExternal reports whether the user runs etcd themselves.
func (e Etcd) IsExternal() bool { return len(e.External.Endpoints) > 0 }

// LocalEtcd is the etcd that karmada-install runs.
type LocalEtcd struct {
	Component
	// Version is the tag of the default image. Once installed it is stored, so that an upgrade leaves etcd alone.
	Version            string            `json:"version,omitempty"`
	StorageMode        StorageMode       `json:"storageMode,omitempty"`
	DataPath           string            `json:"dataPath,omitempty"`
	NodeSelectorLabels map[string]string `json:"nodeSelectorLabels,omitempty"`
	StorageClass       string            `json:"storageClassesName,omitempty"`
	PVCSize            string            `json:"pvcSize,omitempty"`
	// InitImage runs the Jobs' shell scripts, such as the one that prepares the hostPath.
	InitImage Image `json:"initImage,omitzero"`
	// OrphanedData is what to do with data whose keys are lost. It applies to one run.
	OrphanedData OrphanPolicy `json:"orphanedData,omitempty"`
}

// ExternalEtcd is an etcd that the user runs.
type ExternalEtcd struct {
	Endpoints []string `json:"endpoints,omitempty"`
	CAFile    string   `json:"caFile,omitempty"`
	CertFile  string   `json:"certFile,omitempty"`
	KeyFile   string   `json:"keyFile,omitempty"`
	KeyPrefix string   `json:"keyPrefix,omitempty"`
}

// HostCluster says where Karmada runs.
type HostCluster struct {
	// APIEndpoint replaces the server address in the kubeconfig.
	APIEndpoint string `json:"apiEndpoint,omitempty"`
	Kubeconfig  string `json:"kubeconfig,omitempty"`
	Context     string `json:"context,omitempty"`
	// Domain is the cluster's DNS domain; empty means detect it.
	Domain string `json:"domain,omitempty"`
	// Kind creates a kind cluster to be the host.
	Kind bool `json:"kind,omitempty"`
	// KindName and KindImage are empty for their defaults.
	KindName  string `json:"kindName,omitempty"`
	KindImage string `json:"kindImage,omitempty"`
	// KindWorkers are nodes of the host. KindMembers are further kind clusters, which are joined.
	KindWorkers int32 `json:"kindWorkers,omitempty"`
	KindMembers int32 `json:"kindMembers,omitempty"`
}

// Images says where images come from and how they reach the nodes.
type Images struct {
	PullPolicy        corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	PullSecrets       []string          `json:"imagePullSecrets,omitempty"`
	KubeMirrorCountry string            `json:"kubeImageMirrorCountry,omitempty"`
	KubeRegistry      string            `json:"kubeImageRegistry,omitempty"`
	KubeTag           string            `json:"kubeImageTag,omitempty"`
	PrivateRegistry   Registry          `json:"privateRegistry,omitzero"`
	PullVia           Route             `json:"pullVia,omitempty"`
	RelayImage        string            `json:"relayImage,omitempty"`
	CRISocket         string            `json:"criSocket,omitempty"`
	Bundle            string            `json:"bundle,omitempty"`
}

// Registry is a registry's host, with an optional path.
type Registry struct {
	Registry string `json:"registry,omitempty"`
}

// Components holds the settings of every workload but etcd.
type Components struct {
	APIServer             APIServer `json:"karmadaAPIServer,omitzero"`
	AggregatedAPIServer   Component `json:"karmadaAggregatedAPIServer,omitzero"`
	KubeControllerManager Component `json:"kubeControllerManager,omitzero"`
	ControllerManager     Component `json:"karmadaControllerManager,omitzero"`
	Scheduler             Component `json:"karmadaScheduler,omitzero"`
	Webhook               Component `json:"karmadaWebhook,omitzero"`
	Descheduler           Component `json:"karmadaDescheduler,omitzero"`
	Search                Component `json:"karmadaSearch,omitzero"`
	MetricsAdapter        Component `json:"karmadaMetricsAdapter,omitzero"`
	// Agent and Estimator are for each member that has one, and apply when it joins.
	Agent     Component `json:"karmadaAgent,omitzero"`
	Estimator Component `json:"karmadaEstimator,omitzero"`
}

// Image overrides the repository or the tag of a default image.
type Image struct {
	// Repository may be a whole reference, with a tag or digest of its own.
	Repository string `json:"repository,omitempty"`
	Tag        string `json:"tag,omitempty"`
}

// Component holds the settings that every workload takes.
type Component struct {
	Image
	Replicas      int32                       `json:"replicas,omitempty"`
	Resources     corev1.ResourceRequirements `json:"resources,omitzero"`
	NodeSelector  map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations   []corev1.Toleration         `json:"tolerations,omitempty"`
	Affinity      *corev1.Affinity            `json:"affinity,omitempty"`
	ExtraArgs     []Arg                       `json:"extraArgs,omitempty"`
	PriorityClass string                      `json:"priorityClassName"`
	Customization
}

// Customization holds the settings of a workload that only a config file can give.
type Customization struct {
	FeatureGates              map[string]bool                   `json:"featureGates,omitempty"`
	Env                       []corev1.EnvVar                   `json:"env,omitempty"`
	ExtraVolumes              []corev1.Volume                   `json:"extraVolumes,omitempty"`
	ExtraVolumeMounts         []corev1.VolumeMount              `json:"extraVolumeMounts,omitempty"`
	PodLabels                 map[string]string                 `json:"podLabels,omitempty"`
	PodAnnotations            map[string]string                 `json:"podAnnotations,omitempty"`
	TopologySpreadConstraints []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints,omitempty"`
	// DisruptionBudget replaces the default, which lets a drain evict one pod of several.
	DisruptionBudget DisruptionBudget `json:"podDisruptionBudgetConfig,omitzero"`
	// CertSANs are more names and addresses for the component's certificate.
	CertSANs []string `json:"certSANs,omitempty"`
}

// DisruptionBudget has one of its two fields, as a number or a percentage.
type DisruptionBudget struct {
	MinAvailable   *intstr.IntOrString `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// Arg is a command-line flag, named without its dashes.
type Arg struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// Empty distinguishes --name= from --name, which would take the next argument as its value.
	Empty bool `json:"empty,omitempty"`
}

// APIServer adds how the Karmada API is reached.
type APIServer struct {
	Component
	ServiceType corev1.ServiceType `json:"serviceType,omitempty"`
	// AdvertiseAddress is the host in the kubeconfig, with the Service's port.
	AdvertiseAddress string `json:"advertiseAddress,omitempty"`
	// AdvertiseURL is the whole address in the kubeconfig, for a proxy or NAT in front of the Service.
	AdvertiseURL       string            `json:"advertiseURL,omitempty"`
	Networking         Networking        `json:"networking,omitzero"`
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`
	LoadBalancerClass  string            `json:"loadBalancerClass,omitempty"`
	// ServiceSubnet is the range of the Services inside Karmada, or one for each IP family with a comma between.
	ServiceSubnet string `json:"serviceSubnet,omitempty"`
	Audit         Audit  `json:"audit,omitzero"`
	OIDC          OIDC   `json:"oidc,omitzero"`
	// EncryptSecrets encrypts Secrets before they are stored in etcd.
	EncryptSecrets bool `json:"encryptSecrets,omitempty"`
}

// Networking is where KarmadaInitConfig keeps the install's namespace and the NodePort.
type Networking struct {
	Namespace string `json:"namespace,omitempty"`
	// Port is the NodePort. Zero means DefaultPort if that is free, and else any.
	Port int32 `json:"port,omitempty"`
}

// Defaults that other packages name.
const (
	DefaultNamespace = "karmada-system"
	DefaultPort      = 32443
	DefaultDomain    = "cluster.local"
	// DefaultPriorityClass is karmadactl's.
	DefaultPriorityClass = "system-node-critical"
)

// Default returns the settings of an install that was given none.
func Default() Config {
	c := Config{
		KarmadaVersion: DefaultVersion,
		Certificates:   Certificates{ValidityPeriod: Lifetime{365 * day}},
		Etcd:           Etcd{Local: LocalEtcd{StorageMode: HostPath, PVCSize: "5Gi"}},
		Images:         Images{PullPolicy: corev1.PullIfNotPresent, PullVia: RouteAuto},
		Timeout:        Timeout(120 * time.Second),
	}
	c.Components.APIServer.ServiceType = corev1.ServiceTypeNodePort
	c.Components.APIServer.Networking.Namespace = DefaultNamespace
	for _, name := range ComponentNames {
		*c.Component(name) = Component{Replicas: 1, PriorityClass: DefaultPriorityClass}
	}
	return c
}

// Namespace is the install's namespace, on the host and inside Karmada.
func (c *Config) Namespace() string { return c.Components.APIServer.Networking.Namespace }
