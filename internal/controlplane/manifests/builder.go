// Package manifests turns a config and facts about the host into Kubernetes objects. The same input
// always gives the same objects, so dry run, image list, install, upgrade and uninstall cannot disagree.
package manifests

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Facts are what a Builder needs to know about the host. They are stored, so that a rerun decides the same.
type Facts struct {
	Domain string `json:"domain,omitempty"`
	// NodeAddresses are all in the API's certificate; the first is the one advertised.
	NodeAddresses []string `json:"nodeAddresses,omitempty"`
	NodePort      int32    `json:"nodePort,omitempty"`
	LoadBalancer  string   `json:"loadBalancer,omitempty"`
	// EtcdNodes has, for each member on a hostPath, the hostname label of the node with its data.
	EtcdNodes []string `json:"etcdNodes,omitempty"`
	// ControlPlaneOnly is set where the only usable nodes are tainted as control plane.
	ControlPlaneOnly bool `json:"controlPlaneOnly,omitempty"`
	// SleepHook is set where the host knows the sleep action of a preStop hook.
	SleepHook bool `json:"sleepHook,omitempty"`
	// RebuiltImages has the latest digest of each image that changed under its tag while pods ran it.
	RebuiltImages map[string]string `json:"rebuiltImages,omitempty"`
	// AssignsUsers is set where the host gives pods their user and group, and refuses any other, as OpenShift does.
	AssignsUsers bool `json:"assignsUsers,omitempty"`
	// NoDefaultPriority is set where the host keeps the default priority class for its own pods, as GKE does.
	NoDefaultPriority bool `json:"noDefaultPriority,omitempty"`
	// HostPathSELinuxType lets etcd use a hostPath where SELinux enforces. It is empty in older installs.
	HostPathSELinuxType string `json:"hostPathSELinuxType,omitempty"`

	History
	Names
}

// History is what earlier runs have done to the install, where that changes its objects. It is stored among the Facts.
type History struct {
	// Defaults is the revision of the components' default flags. A newer one changes pods, so a running install gets it only at an upgrade.
	Defaults int `json:"defaults,omitempty"`
	// DataID is the identity of etcd's data, once the API server has written to it.
	DataID types.UID `json:"dataID,omitempty"`
	// EmptyStarts counts how often a loss of data was accepted. Each time restarts the pods, to clear their caches.
	EmptyStarts int `json:"emptyStarts,omitempty"`
	// InstallID is set by the first CA rotation. Until then, the CA's fingerprint identifies the install.
	InstallID string `json:"installID,omitempty"`
	// EtcdResized is set once etcd's members have changed. From then on its pods are the same for any number of members.
	EtcdResized bool `json:"etcdResized,omitempty"`
	// EtcdSeed is set by a restore.
	EtcdSeed EtcdSeed `json:"etcdSeed,omitzero"`
	// EncryptionKeyKnown is set once every API server can decrypt Secrets, so that any may encrypt them.
	// CopiesKeyKnown is the same for the kinds that hold copies of Secrets.
	EncryptionKeyKnown bool `json:"encryptionKeyKnown,omitempty"`
	CopiesKeyKnown     bool `json:"copiesKeyKnown,omitempty"`
	// SecretsEncrypted is set once etcd's database has no plain value of any of those kinds.
	SecretsEncrypted bool `json:"secretsEncrypted,omitempty"`
}

// CurrentDefaults is the latest Facts.Defaults.
const CurrentDefaults = len(defaultsChanges)

// defaultsChanges says what each revision of the defaults has changed.
var defaultsChanges = [...][]string{
	{"The controller manager and the scheduler may send 400 requests a second, not 40.", "The API server accepts Services of both IP families."},
	{"Each component declares its metrics port. etcd restarts for that, which with one member pauses the API for some seconds."},
	{"With Kubernetes 1.34 or later, a PreferDualStack Service also reaches members that have one IP family."},
}

// NewerDefaults says what an upgrade changes in an install that has an earlier revision.
func NewerDefaults(revision int) []string {
	return slices.Concat(defaultsChanges[min(revision, CurrentDefaults):]...)
}

// Builder builds the objects of one install. Without Keys, its Secrets have no values.
type Builder struct {
	Config *config.Config
	Facts  Facts
	Keys   pki.Keys
	// Held is set after a restore, while the controller manager must apply no Work.
	Held bool
	// Foreign is set for an install that another tool has made. It is only read, and no object is built for it.
	Foreign *Foreign

	// onPatch, if set, is told of each object that patches are applied to, with any error.
	onPatch func(kind, name string, err error)
}

// InstallID identifies the install in its backups, and beside etcd's data.
func (b Builder) InstallID() string { return cmp.Or(b.Facts.InstallID, b.Keys[pki.CA].Fingerprint()) }

// Labels and ports that other packages rely on.
const (
	// ManagedSelector selects every host object that karmada-install creates.
	ManagedSelector = managedByLabel + "=" + kube.FieldManager
	// ComponentLabel holds the component that a host object belongs to.
	ComponentLabel = "app.kubernetes.io/name"
	// bootstrapLabel is what karmadactl marks its objects with, and deinit looks for.
	bootstrapLabel = "karmada.io/bootstrapping"
	// APIPort is the port of the Karmada API server's pods and Service.
	APIPort = 5443

	managedByLabel = "app.kubernetes.io/managed-by"
)

// IsManaged reports whether karmada-install created a host object.
func IsManaged(object metav1.Object) bool {
	return object.GetLabels()[managedByLabel] == kube.FieldManager
}

// MadeByKarmadactl reports whether a Deployment is one of karmadactl init's.
func MadeByKarmadactl(object metav1.Object) bool {
	return object.GetLabels()[bootstrapLabel] != "" && object.GetLabels()[managedByLabel] == ""
}

func selector(name config.Name) map[string]string {
	return map[string]string{managedByLabel: kube.FieldManager, ComponentLabel: string(name)}
}

// Meta is the metadata of a host object that belongs to no one component.
func Meta(namespace, name string) metav1.ObjectMeta {
	managed := labels.Set{managedByLabel: kube.FieldManager, "app.kubernetes.io/part-of": "karmada"}
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: managed}
}

func (b Builder) meta(name string, owner config.Name) metav1.ObjectMeta {
	meta := Meta(b.Config.Namespace(), name)
	meta.Labels[ComponentLabel] = string(owner)
	meta.Labels[bootstrapLabel] = "app-defaults"
	return meta
}

// Namespace is the install's namespace on the host.
func (b Builder) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: Meta("", b.Config.Namespace())}
}

// KarmadaNamespace is the one of the same name inside Karmada. Members have no use for it, and unjoining one could delete its own of that name.
func (b Builder) KarmadaNamespace() *corev1.Namespace {
	namespace := b.Namespace()
	namespace.Labels["namespace.karmada.io/skip-auto-propagation"] = "true"
	return namespace
}

// ServiceHost is a Service's name as pods look it up. It leaves out the
// cluster domain, so that nothing breaks where that cannot be detected.
func ServiceHost[Name ~string](service Name, namespace string) string {
	return string(service) + "." + namespace + ".svc"
}

func (b Builder) domain() string {
	return cmp.Or(b.Config.HostCluster.Domain, b.Facts.Domain, config.DefaultDomain)
}

// serviceHosts are all the names that reach a Service.
func (b Builder) serviceHosts(service string) []string {
	host := ServiceHost(service, b.Config.Namespace())
	return []string{host, host + "." + b.domain()}
}

func httpsURL(host string, port int32) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// InternalEndpoint is the Karmada API's address for pods of the host.
func (b Builder) InternalEndpoint() string {
	return httpsURL(ServiceHost(b.ServiceOf(config.NameAPIServer), b.Config.Namespace()), APIPort)
}

// Endpoint is the Karmada API's address for users and members.
func (b Builder) Endpoint() string {
	api := b.Config.Components.APIServer
	host, port := b.Facts.LoadBalancer, int32(APIPort)
	switch api.ServiceType {
	case corev1.ServiceTypeNodePort:
		host, port = "", b.NodePort()
		if len(b.Facts.NodeAddresses) > 0 {
			host = b.Facts.NodeAddresses[0]
		}
	case corev1.ServiceTypeClusterIP:
		host = ""
	}
	host = cmp.Or(api.AdvertiseAddress, host)
	if host == "" {
		return cmp.Or(api.AdvertiseURL, b.InternalEndpoint())
	}
	return cmp.Or(api.AdvertiseURL, httpsURL(host, port))
}

// NodePort is the API's, or zero if that is not known yet.
func (b Builder) NodePort() int32 {
	return cmp.Or(b.Config.Components.APIServer.Networking.Port, b.Facts.NodePort)
}

// HostObjects lists everything that the install puts on the host, in an order that can be applied.
func (b Builder) HostObjects() []kube.Object {
	objects := slices.Concat([]kube.Object{b.Namespace()}, b.Services(), b.Secrets(), b.EtcdVolumes())
	if b.Facts.EtcdResized {
		objects = append(objects, b.EtcdMembership(b.EtcdMembers() == 1, b.AllEtcdMembers()))
	}
	if b.EtcdOnHostPath() {
		for member := range b.EtcdMembers() {
			objects = append(objects, b.PrepareJob(member))
		}
	}
	for _, name := range b.Config.Enabled() {
		objects = append(objects, b.Workload(name))
	}
	return append(objects, b.Budgets()...)
}

// KarmadaObjects lists what the install puts inside Karmada, except the CRDs.
func (b Builder) KarmadaObjects() ([]kube.Object, error) {
	access, err := b.Access()
	objects := slices.Concat([]kube.Object{b.KarmadaNamespace()}, access, b.WebhookConfigurations(), b.IPFamiliesPolicy())
	for _, name := range b.Config.Enabled() {
		if services := b.APIServices(name); len(services) > 0 {
			objects = append(append(objects, b.BackendService(name)), services...)
		}
	}
	return objects, err
}

// startOrder is the order in which an install starts its pods. The addons follow.
var startOrder = []config.Name{
	config.NameEtcd, config.NameAPIServer, config.NameWebhook, config.NameAggregatedAPIServer,
	config.NameKubeControllerManager, config.NameControllerManager, config.NameScheduler,
}

// Pods lists the pods that the install runs, in the order that the steps need their images.
func (b Builder) Pods() []corev1.PodSpec {
	names := b.Config.Enabled()
	order := slices.Concat(startOrder, names)
	slices.SortFunc(names, func(x, y config.Name) int { return cmp.Compare(slices.Index(order, x), slices.Index(order, y)) })
	return append(b.preparePod(), b.pods(names)...)
}

func (b Builder) pods(names []config.Name) []corev1.PodSpec {
	if b.Facts.EtcdSeed.Image != b.Config.HelperImage() { // etcd's nodes have the earlier image already, and a bundle would lack it
		b.Facts.EtcdSeed = EtcdSeed{}
	}
	var pods []corev1.PodSpec
	for _, name := range names {
		pods = append(pods, b.Pod(name).Spec)
	}
	return pods
}

func (b Builder) preparePod() []corev1.PodSpec {
	if !b.EtcdOnHostPath() {
		return nil
	}
	return []corev1.PodSpec{b.PrepareJob(0).Spec.Template.Spec}
}

// Images lists each image of the install once.
func (b Builder) Images() []string {
	return imagesOf(append(b.pods(b.Config.Enabled()), b.preparePod()...))
}

// ImagesInStartOrder is Images in the order of Pods.
func (b Builder) ImagesInStartOrder() []string { return imagesOf(b.Pods()) }

func imagesOf(pods []corev1.PodSpec) []string {
	var images []string
	for _, pod := range pods {
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			if !slices.Contains(images, container.Image) {
				images = append(images, container.Image)
			}
		}
	}
	return images
}

// ComponentOf names the component that an object belongs to, or is empty.
func ComponentOf(object metav1.Object) config.Name {
	return config.Name(object.GetLabels()[ComponentLabel])
}
