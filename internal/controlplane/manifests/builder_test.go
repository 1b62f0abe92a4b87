package manifests

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const allAddons = "--addons=descheduler,search,metrics-adapter"

func ok[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func builderOf(t *testing.T, words ...string) Builder {
	t.Helper()
	c := config.Default()
	if err := c.Flags().Parse(words); err != nil {
		t.Fatal(err)
	}
	if err := c.Validate(); err != nil {
		t.Fatal(err)
	}
	return Builder{Config: &c}
}

func withKeys(b Builder) Builder {
	b.Keys = ok(ok(b.Keys.WithRoots(time.Hour, time.Now())).WithLeaves(b.Leaves(), false, time.Hour, time.Now()))
	return b
}

func secretsOf(b Builder) map[string]map[string][]byte {
	secrets := map[string]map[string][]byte{}
	for _, object := range b.Secrets() {
		secrets[object.GetName()] = object.(*corev1.Secret).Data
	}
	return secrets
}

func TestEveryComponentTakesItsSettings(t *testing.T) {
	for _, name := range config.ComponentNames {
		b := builderOf(t, allAddons)
		b.Facts = Facts{EtcdNodes: []string{"node1"}, ControlPlaneOnly: true}
		given := b.Config.Component(name)
		given.Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("3Gi")}
		given.NodeSelector = map[string]string{"pool": "mine"}
		given.Tolerations = []corev1.Toleration{{Key: "dedicated"}}
		given.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution:  onNodes("node1", "node2"),
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 7}},
		}}
		given.PriorityClass, given.Repository, given.Replicas = "mine", "mine:1", 3
		given.ExtraArgs = []config.Arg{{Name: "v", Value: "4"}}

		pod := b.Pod(name).Spec
		container, affinity := pod.Containers[0], pod.Affinity.NodeAffinity
		for what, holds := range map[string]bool{
			"resources":      reflect.DeepEqual(container.Resources, given.Resources),
			"nodeSelector":   pod.NodeSelector["pool"] == "mine",
			"tolerations":    pod.Tolerations[0].Key == "dedicated",
			"affinity":       len(affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchExpressions[0].Values) == 2,
			"preference":     len(affinity.PreferredDuringSchedulingIgnoredDuringExecution) == 1,
			"priority class": pod.PriorityClassName == "mine",
			"image":          container.Image == "mine:1",
			"extra argument": slices.Contains(container.Command, "--v=4"),
			"replicas":       bytes.Contains(ok(json.Marshal(b.Workload(name))), []byte(`"replicas":3`)),
			"budget":         len(b.Budgets()) == 1 && b.Budgets()[0].GetName() == string(name),
		} {
			if !holds {
				t.Errorf("%s: %s had no effect", name, what)
			}
		}
	}
}

func TestEtcdStaysWithItsDataWhateverTheAffinity(t *testing.T) {
	b := builderOf(t)
	b.Facts.EtcdNodes = []string{"b"}
	either := &corev1.NodeSelector{NodeSelectorTerms: slices.Concat(onNodes("a").NodeSelectorTerms, onNodes("b").NodeSelectorTerms)}
	b.Config.Etcd.Local.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: either}}
	for _, pod := range []corev1.PodSpec{b.Pod(config.NameEtcd).Spec, b.PrepareJob(0).Spec.Template.Spec} {
		for _, term := range pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchExpressions) != 2 || !slices.Equal(term.MatchExpressions[1].Values, b.Facts.EtcdNodes) {
				t.Errorf("the term %v lets it leave", term)
			}
		}
	}
}

func TestAnExtraArgumentReplacesTheDefaultAndMayRepeat(t *testing.T) {
	command := builderOf(t, "--karmada-apiserver-extra-args=--tls-min-version=VersionTLS12,--sni=a,--sni=b,--runtime-config=").command(config.NameAPIServer)
	want := []string{"--tls-min-version=VersionTLS12", "--sni=a", "--sni=b", "--runtime-config="}
	if !slices.Equal(command[len(command)-4:], want) || slices.Contains(command, "--tls-min-version=VersionTLS13") {
		t.Errorf("got %q", command)
	}
}

func TestTheEndpointIsInTheCertificate(t *testing.T) {
	const kind, address = "--karmada-apiserver-service-type=", " --karmada-apiserver-advertise-address="
	for words, want := range map[string]string{
		"":                    "https://[2001:db8::1]:32443",
		"--port=31000":        "https://[2001:db8::1]:31000",
		address + "K.example": "https://K.example:32443",
		kind + "ClusterIP":    "https://karmada-apiserver.karmada-system.svc:5443",
		kind + "LoadBalancer": "https://lb.example:5443",
		kind + "LoadBalancer" + address + "192.0.2.9":        "https://192.0.2.9:5443",
		"--karmada-apiserver-advertise-url=nat.example:8443": "https://nat.example:8443",
	} {
		b := builderOf(t, strings.Fields(words)...)
		b.Facts = Facts{NodeAddresses: []string{"2001:db8::1", "192.0.2.1"}, NodePort: 32443, LoadBalancer: "lb.example"}
		host := strings.TrimPrefix(want[:strings.LastIndex(want, ":")], "https://")
		if err := ok(withKeys(b).Keys[pki.Name(config.NameAPIServer)].Certificate()).VerifyHostname(host); b.Endpoint() != want || err != nil {
			t.Errorf("%s: got %s, want %s; %v", words, b.Endpoint(), want, err)
		}
	}
}

func TestAPreReleaseTagIsVerbatim(t *testing.T) {
	const tag = "v1.19.0-rc.0"
	b, ours := builderOf(t, allAddons, "--karmada-version", tag), 0
	for _, image := range append(b.Images(), b.Config.Image(config.NameAgent)) {
		if strings.Contains(image, "karmada") && strings.HasSuffix(image, ":"+tag) {
			ours++
		}
	}
	if ours != 8 || len(b.Images()) != 10 || !strings.Contains(b.Config.CRDSource(), "/"+tag+"/") {
		t.Errorf("got %v and %s", b.Images(), b.Config.CRDSource())
	}
}

func TestImagesInStartOrder(t *testing.T) {
	for mode, first := range map[string]config.Name{"hostPath": config.NameWebhook, "emptyDir": config.NameEtcd} {
		b := builderOf(t, allAddons, "--etcd-storage-mode", mode)
		images := b.ImagesInStartOrder()
		// The Job that inspects etcd's directory runs in the webhook's image.
		if images[0] != b.Config.Image(first) {
			t.Errorf("with %s, the image of %s is not the first of %v", mode, first, images)
		}
		if !slices.Equal(slices.Sorted(slices.Values(images)), slices.Sorted(slices.Values(b.Images()))) {
			t.Errorf("%v are not the images of the install, %v", images, b.Images())
		}
	}
}

func TestKeysAreKeptApart(t *testing.T) {
	b := withKeys(builderOf(t, allAddons))
	holders := map[pki.Name][]string{}
	seen := sets.New[string]()
	for name, pair := range b.Keys {
		if seen.Has(string(pair.Key)) {
			t.Errorf("%s shares its key", name)
		}
		seen.Insert(string(pair.Key))
		for secret, files := range secretsOf(b) {
			encoded := bytes.Trim(ok(json.Marshal(pair.Key)), `"`) // as in a kubeconfig
			if all := bytes.Join(slices.Collect(maps.Values(files)), nil); bytes.Contains(all, pair.Key) || bytes.Contains(all, encoded) {
				holders[name] = append(holders[name], secret)
			}
		}
	}
	for name, want := range map[pki.Name]string{
		pki.CA: "kube-controller-manager-cert", pki.EtcdCA: "", pki.FrontProxyCA: "", pki.Admin: "",
		pki.ServiceAccount:  "karmada-apiserver-cert kube-controller-manager-cert",
		frontProxyClient:    "karmada-apiserver-cert",
		etcdPeer:            "etcd-cert",
		"karmada-scheduler": "karmada-scheduler-cert karmada-scheduler-config",
	} {
		if got := strings.Join(slices.Sorted(slices.Values(holders[name])), " "); got != want {
			t.Errorf("the key of %s is in %q, want %q", name, got, want)
		}
	}
}

func TestServersTrustTheCAAndNotItsIssuers(t *testing.T) {
	b := withKeys(builderOf(t))
	own := b.Keys[pki.CA]
	b.Keys[pki.CA] = pki.Pair{Cert: slices.Concat(own.Cert, b.Keys[pki.EtcdCA].Cert), Key: own.Key}
	for secret, files := range secretsOf(b) {
		for _, name := range []string{"ca.crt", "signer.crt"} {
			if content, has := files[name]; has && !bytes.Equal(content, own.Cert) {
				t.Errorf("%s of %s has the chain", name, secret)
			}
		}
	}
}

func TestEtcdsCertificateFitsEveryNameThatIsDialled(t *testing.T) {
	b := builderOf(t, "--etcd-replicas=3")
	b.Facts.Domain = "corp.example"
	served := ok(withKeys(b).Keys[pki.Name(config.NameEtcd)].Certificate())
	for _, host := range []string{"etcd-0.karmada-system.svc", "etcd-2.karmada-system.svc", "etcd-1.etcd.karmada-system.svc.corp.example"} {
		if err := served.VerifyHostname(host); err != nil || !slices.Contains(served.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
			t.Error(host, err)
		}
	}
}

func TestUserTextIsNeverInterpreted(t *testing.T) {
	const hostile = "a\"'; reboot #\n---\n{{.x}} `id` $(POD_IP)"
	b := builderOf(t, "--etcd-data=/"+hostile, "--karmada-apiserver-service-annotations=note="+hostile, "--karmada-webhook-extra-args=--note="+hostile)
	b.Facts.EtcdNodes = []string{"node1"}
	job := b.PrepareJob(0).Spec.Template.Spec
	if job.Containers[0].Command[2] != prepareScript || job.Volumes[0].HostPath.Path != "/"+hostile || !strings.Contains(job.Containers[0].Env[1].Value, "$$(POD_IP)") {
		t.Errorf("the Job is %+v", job)
	}
	if !slices.Contains(b.command(config.NameWebhook), "--note="+hostile) {
		t.Errorf("the command is %q", b.command(config.NameWebhook))
	}
	var service corev1.Service
	text := ok(yaml.Marshal(ok(kube.Manifest(b.Service(config.NameAPIServer)))))
	if err := yaml.UnmarshalStrict(text, &service); err != nil || service.Annotations["note"] != hostile || bytes.Contains(text, []byte("\n---")) {
		t.Errorf("%v:\n%s", err, text)
	}
	if flags := builderOf(t, "--external-etcd-servers=e:1", "--external-etcd-key-prefix=$(POD_IP)").storageFlags(); !slices.Contains(flags, "--etcd-prefix=$$(POD_IP)") {
		t.Errorf("the kubelet would expand %q", flags)
	}
}

func TestAnySettingsGiveCompleteAndRepeatableObjects(t *testing.T) {
	choices := [][]string{
		{"--addons=", allAddons, "--addons=search"},
		{"--etcd-replicas=1", "--etcd-replicas=3"},
		{"--etcd-storage-mode=hostPath", "--etcd-storage-mode=PVC", "--etcd-storage-mode=emptyDir", "--external-etcd-servers=http://e:1"},
		{"--karmada-apiserver-service-type=NodePort", "--karmada-apiserver-service-type=LoadBalancer"},
		{"--karmada-version=v1.15.0", "--karmada-version=v1.18.2"},
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 25 {
		var words []string
		for _, choice := range choices {
			words = append(words, choice[random.IntN(len(choice))])
		}
		b := builderOf(t, words...)
		b.Facts = Facts{EtcdNodes: []string{"a", "b", "c"}[:b.EtcdMembers()], ControlPlaneOnly: random.IntN(2) == 0}
		before, first := b.Config.Clone(), ok(json.Marshal(b.HostObjects()))
		if !bytes.Equal(first, ok(json.Marshal(b.HostObjects()))) || len(config.Diff(before, *b.Config)) > 0 {
			t.Fatalf("%v: planning twice differs", words)
		}
		for secret, files := range secretsOf(b) {
			if len(bytes.Join(slices.Collect(maps.Values(files)), nil)) > 0 {
				t.Errorf("%v: %s has values though the builder has no keys", words, secret)
			}
		}
		b = withKeys(b)
		for _, name := range b.Config.Enabled() {
			if err := checkPod(b.Pod(name).Spec, secretsOf(b)); err != nil {
				t.Errorf("%v: %s: %v", words, name, err)
			}
		}
	}
}

// checkPod wants no privilege, and every file that the command names.
func checkPod(pod corev1.PodSpec, secrets map[string]map[string][]byte) error {
	container := pod.Containers[0]
	if !*pod.SecurityContext.RunAsNonRoot || *container.SecurityContext.AllowPrivilegeEscalation || container.Resources.Requests.Memory().IsZero() {
		return fmt.Errorf("it is privileged or requests nothing")
	}
	files := map[string][]byte{}
	for i, volume := range pod.Volumes {
		if volume.Secret != nil {
			for name, content := range secrets[volume.Secret.SecretName] {
				files[container.VolumeMounts[i].MountPath+name] = content
			}
		}
	}
	for _, flag := range container.Command {
		if path := config.ParseArg(flag).Value; strings.HasPrefix(path, "/etc/karmada/") && path != pkiDir && len(files[path]) == 0 {
			return fmt.Errorf("%s names a file that is not mounted", flag)
		}
	}
	return nil
}

func TestWebhooksAreThoseOfKarmadasSource(t *testing.T) {
	module := ok(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/karmada-io/karmada").Output())
	source := ok(os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "artifacts/deploy/webhook-configuration.yaml")))
	describe := func(documents ...[]byte) sets.Set[string] {
		hooks := sets.New[string]()
		for _, document := range documents {
			var parsed admissionv1.ValidatingWebhookConfiguration // a mutating one has the same fields
			if err := yaml.Unmarshal(document, &parsed); err != nil {
				t.Fatal(err)
			}
			for _, w := range parsed.Webhooks {
				rule := w.Rules[0]
				hooks.Insert(fmt.Sprint(parsed.Name, *w.ClientConfig.URL, rule.Operations, rule.APIGroups, rule.Resources, *w.FailurePolicy, *w.SideEffects, w.ObjectSelector))
			}
		}
		return hooks
	}
	planned := builderOf(t).WebhookConfigurations()
	ours := describe(ok(json.Marshal(planned[0])), ok(json.Marshal(planned[1])))
	theirs := describe(bytes.Split(bytes.ReplaceAll(source, []byte("{{caBundle}}"), nil), []byte("\n---\n"))...)
	if len(theirs) < 22 || !ours.Equal(theirs) {
		t.Errorf("of %d, only ours: %v\nonly theirs: %v", len(theirs), ours.Difference(theirs), theirs.Difference(ours))
	}
}
