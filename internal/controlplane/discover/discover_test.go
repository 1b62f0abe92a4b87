package discover

import (
	"crypto/aes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/storage/value"
	aestransformer "k8s.io/apiserver/pkg/storage/value/encrypt/aes"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// someObjects has only as much of a tool's as a test needs. The cluster tests read the real ones.
func someObjects(t *testing.T, edit func(name config.Name, pod *corev1.PodSpec)) Objects {
	t.Helper()
	c := config.Default()
	c.KarmadaVersion, c.Images.PrivateRegistry.Registry = "v1.16.3", "registry.example.com:5000/mirror"
	m := manifests.Builder{Config: &c}
	keys, err := pki.Keys{}.WithRoots(time.Hour, time.Now())
	if err == nil {
		m.Keys, err = keys.WithLeaves(m.Leaves(), true, time.Hour, time.Now())
	}
	if err != nil {
		t.Fatal(err)
	}
	files := m.Keys.Files()
	files["kubeconfig"], files["encryption"] = m.AdminKubeconfig(), []byte(encryptionConfig)
	o := Objects{
		Owner: Owner{Helm, "team", "fleet"}, Prefix: "fleet", Deployments: map[config.Name]*appsv1.Deployment{},
		Secrets:  map[string]*corev1.Secret{"fleet-cert": {Data: files}},
		Services: []*corev1.Service{{ObjectMeta: metav1.ObjectMeta{Name: "fleet-apiserver"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{}}}}},
	}
	const in = "=/etc/karmada/pki/"
	args := map[config.Name][]string{
		config.NameEtcd: {"--name", "$(NAME)", "--data-dir=/var/lib/etcd"},
		config.NameAPIServer: {"--etcd-servers=https://etcd-client.team.svc:2379", "--client-ca-file" + in + "ca.crt",
			"--tls-cert-file" + in + "karmada-apiserver.crt", "--service-account-signing-key-file" + in + "service-account.key"},
		config.NameKubeControllerManager: {"--cluster-signing-key-file" + in + "ca.key"},
		config.NameControllerManager:     {"--kubeconfig" + in + "kubeconfig"},
	}
	for _, name := range c.Enabled() {
		pod := corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Image: c.Image(name), Command: []string{string(name), "--v=2"}, Args: args[name],
				VolumeMounts: []corev1.VolumeMount{{Name: "keys", MountPath: "/etc/karmada/pki"}, {Name: "data", MountPath: "/var/lib/etcd"}}}},
			Volumes: []corev1.Volume{{Name: "keys", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "fleet-cert"}}}, {Name: "data"}},
		}}
		edit(name, &pod.Spec)
		meta, selector := metav1.ObjectMeta{Namespace: "team", Name: "fleet-" + strings.TrimPrefix(string(name), "karmada-")}, &metav1.LabelSelector{}
		if name == config.NameEtcd {
			o.Etcd = &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(1)), Selector: selector, Template: pod}}
		} else {
			o.Deployments[name] = &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1)), Selector: selector, Template: pod}}
		}
	}
	return o
}

func describeEdited(t *testing.T, edited config.Name, edit func(*corev1.PodSpec)) *Karmada {
	t.Helper()
	k, err := someObjects(t, func(name config.Name, pod *corev1.PodSpec) {
		if name == edited {
			edit(pod)
		}
	}).Describe()
	if err != nil {
		t.Fatal(err)
	}
	return k
}

func withArgs(args ...string) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) { pod.Containers[0].Args = append(pod.Containers[0].Args, args...) }
}

func TestWhatTheUserAddedBecomesASetting(t *testing.T) {
	k := describeEdited(t, config.NameAPIServer, func(pod *corev1.PodSpec) {
		withArgs("--service-account-issuer=https://kubernetes.default.svc.example.org", "--audit-policy-file", "/audit/policy.yaml", "--audit-log-path=-",
			"--feature-gates=A=true,B=false", "--service-cluster-ip-range=10.0.0.0/16")(pod)
		pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, corev1.VolumeMount{Name: "audit", MountPath: "/audit"})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "audit"})
	})
	c := &k.Record.Config
	api := c.Components.APIServer
	const want = "[--service-account-issuer=https://kubernetes.default.svc.example.org --audit-policy-file=/audit/policy.yaml --audit-log-path=-] map[A:true B:false] 10.0.0.0/16"
	if got := fmt.Sprint(api.ExtraArgs, " ", api.FeatureGates, " ", api.ServiceSubnet); got != want || len(api.ExtraVolumes) != 1 || len(k.Findings) > 0 {
		t.Errorf("got %s with %v, and %v", got, api.ExtraVolumes, k.Findings)
	}
	if got := k.Manifests.InternalEndpoint(); got != "https://fleet-apiserver.team.svc:5443" || len(c.Etcd.Local.ExtraArgs) > 0 {
		t.Errorf("the API is at %s, and etcd has %v", got, c.Etcd.Local.ExtraArgs)
	}
	c.MoveTo("v1.17.0")
	if got := c.Image(config.NameAgent); got != "registry.example.com:5000/mirror/karmada-agent:v1.17.0" {
		t.Errorf("a later agent comes from %s", got)
	}
}

func TestWhatCannotBeCarriedIsNamed(t *testing.T) {
	image := func(ref string) func(*corev1.PodSpec) {
		return func(pod *corev1.PodSpec) { pod.Containers[0].Image = ref }
	}
	for _, test := range []struct {
		name     config.Name
		edit     func(*corev1.PodSpec)
		severity fault.Severity
		want     string
	}{
		{config.NameControllerManager, image("karmada/controller:latest"), fault.Fatal, "does not say which release"},
		{config.NameControllerManager, image("karmada/controller:v1.14.9"), fault.Fatal, "the oldest that karmada-install runs is v1.15"},
		{config.NameKubeControllerManager, withArgs("--cluster-signing-key-file=/elsewhere"), fault.Fatal, "the key of its CA"},
		{config.NameScheduler, func(pod *corev1.PodSpec) { pod.Containers = append(pod.Containers, corev1.Container{Name: "proxy"}) },
			fault.Conflict, "fleet-scheduler has the added container proxy"},
		{config.NameWebhook, func(pod *corev1.PodSpec) { pod.HostNetwork = true }, fault.Conflict, "fleet-webhook sets hostNetwork"},
		{config.NameAPIServer, withArgs("--kubelet-client-key=/etc/karmada/pki/karmada.key"), fault.Conflict, "--kubelet-client-key"},
	} {
		if got := describeEdited(t, test.name, test.edit).Findings; len(got) != 1 || got[0].Severity != test.severity || !strings.Contains(got[0].Cause, test.want) {
			t.Errorf("got %v, want %q", got, test.want)
		}
	}
}

func TestStorageThatMayBeLostIsARiskAndIsNotKept(t *testing.T) {
	onNode := corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}}
	for _, test := range []struct {
		source corev1.VolumeSource
		nodes  map[string]string
		want   string
	}{
		{corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}, nil, "emptyDir"},
		{onNode, map[string]string{corev1.LabelOSStable: "linux"}, "tied to no node"},
		{onNode, map[string]string{"karmada.io/etcd": ""}, ""},
	} {
		k := describeEdited(t, config.NameEtcd, func(pod *corev1.PodSpec) { pod.Volumes[1].VolumeSource, pod.NodeSelector = test.source, test.nodes })
		if got, local := strings.Join(k.Risks, ""), k.Record.Config.Etcd.Local; !strings.Contains(got, test.want) || (got == "") != (test.want == "") ||
			local.StorageMode != config.HostPath || local.DataPath != "" {
			t.Errorf("got %q and %+v, want %q", got, local, test.want)
		}
	}
}

func TestOnlyTheRootsAreKeptAndEtcdGetsItsOwn(t *testing.T) {
	k := describeEdited(t, config.NameAPIServer, withArgs("--etcd-cafile=/etc/karmada/pki/ca.crt"))
	keys, err := k.LastingKeys()
	if ca := k.Manifests.Keys[pki.CA].Fingerprint(); err != nil || len(keys) != 4 || keys[pki.CA].Fingerprint() != ca || keys[pki.EtcdCA].Fingerprint() == ca {
		t.Errorf("got %v, %v", slices.Collect(maps.Keys(keys)), err)
	}
}

const encryptionConfig = `resources: [{resources: [secrets], providers: [{aesgcm: {keys: [{name: one, secret: MDEyMzQ1Njc4OWFiY2RlZg==}]}}, {identity: {}}]}]`

func TestEncryptedValuesAreRead(t *testing.T) {
	k := describeEdited(t, config.NameAPIServer, withArgs("--encryption-provider-config=/etc/karmada/pki/encryption"))
	block, _ := aes.NewCipher([]byte("0123456789abcdef"))
	gcm, _ := aestransformer.NewGCMTransformer(block)
	const key = "/registry/secrets/a/b"
	encrypted, _ := gcm.TransformToStorage(t.Context(), []byte("token"), value.DefaultContext(key))
	page := []*etcdapi.Entry{{Key: []byte(key), Value: append([]byte("k8s:enc:aesgcm:v1:one:"), encrypted...)}, {Value: []byte("plain")}}
	if err := k.Decrypt(t.Context(), page); err != nil || string(page[0].Value)+string(page[1].Value) != "tokenplain" || !k.Record.Config.Components.APIServer.EncryptSecrets {
		t.Errorf("got %v, %v", page, err)
	}
	if err := k.Decrypt(t.Context(), []*etcdapi.Entry{{Value: []byte("k8s:enc:kms:v2:vault:")}}); err == nil {
		t.Error("a value that cannot be read was passed on")
	}
}
