package manifests

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
)

func TestKarmadasGatesReachOnlyItsComponents(t *testing.T) {
	b := builderOf(t, "--feature-gates=MultiClusterService=true,Failover=true")
	b.Config.Components.Scheduler.FeatureGates = map[string]bool{"Failover": false}
	for name, want := range map[config.Name]string{
		config.NameWebhook:   "--feature-gates=Failover=true,MultiClusterService=true",
		config.NameScheduler: "--feature-gates=Failover=false,MultiClusterService=true",
		config.NameAPIServer: "", config.NameKubeControllerManager: "", config.NameEtcd: "",
	} {
		gates := slices.DeleteFunc(b.command(name), func(word string) bool { return !strings.HasPrefix(word, "--feature-gates") })
		if got := strings.Join(gates, " "); got != want {
			t.Errorf("%s gets %q, want %q", name, got, want)
		}
	}
}

func TestAFileArgumentNeedsAVolumeThatHoldsIt(t *testing.T) {
	for arg, missing := range map[string]bool{
		"--audit-policy-file=/etc/audit.yaml": true, "--audit-policy-file=/etc/karmada/pki/audit.yaml": true, "--audit-policy-file=/own-not/a": true,
		"--audit-policy-file=/own/audit.yaml": false, "--oidc-ca-file=/etc/karmada/pki/ca.crt": false, "--audit-log-path=/var/log/audit": false,
	} {
		b := builderOf(t, "--karmada-apiserver-extra-args="+arg)
		b.Config.Components.APIServer.ExtraVolumeMounts = []corev1.VolumeMount{{Name: "own", MountPath: "/own"}}
		if got := b.MissingFiles(config.NameAPIServer); len(got) > 0 != missing {
			t.Errorf("%s: missing are %v", arg, got)
		}
	}
}

func TestSecretsAreEncryptedOnlyOnceEveryServerHasTheKey(t *testing.T) {
	for _, test := range []struct {
		wanted, known bool
		writer        string
	}{{true, false, "identity"}, {true, true, "secretbox"}, {false, true, "identity"}} {
		b := builderOf(t)
		b.Keys, b.Config.Components.APIServer.EncryptSecrets, b.Facts.EncryptionKeyKnown = pki.Keys{}.WithEncryptionKey(), test.wanted, test.known
		if text := b.encryptionConfiguration(); !strings.Contains(text, "providers: [{"+test.writer) || !strings.Contains(text, "secretbox") {
			t.Errorf("%+v: got %s", test, text)
		}
	}
}

func TestPatches(t *testing.T) {
	patched := func(kind, name, patch string) Builder {
		b := builderOf(t)
		b.Config.Patches = []config.Patch{{Target: config.PatchTarget{Kind: kind, Name: name}, Patch: []byte(patch)}}
		return b
	}
	b := patched("Deployment", "", `{"spec":{"template":{"spec":{"containers":[{"name":"sidecar","image":"example.com/sidecar:1"}]}}}}`)
	if err := b.CheckPatches(); err != nil {
		t.Fatal(err)
	}
	if containers := b.Pod(config.NameScheduler).Spec.Containers; len(containers) != 2 || containers[1].Name != "sidecar" || !slices.Contains(b.Images(), containers[1].Image) {
		t.Errorf("the sidecar is not the second container, or is not pulled: %v", b.Images())
	}
	for want, b := range map[string]Builder{
		"matches nothing":        patched("Deployment", "karmada-search", `{}`),
		"none of that kind":      patched("PodDisruptionBudget", "", `{}`),
		`unknown field "spec.x"`: patched("Service", "karmada-webhook", `{"spec":{"x":1}}`),
		"changes its selector":   patched("Deployment", "karmada-webhook", `{"spec":{"selector":{"matchLabels":{"a":"b"}}}}`),
		"changes etcd's storage": patched("StatefulSet", "etcd", `{"spec":{"template":{"spec":{"volumes":[{"name":"etcd-data","hostPath":{"path":"/tmp"}}]}}}}`),
		"changes its replicas":   patched("StatefulSet", "etcd", `[{"op":"replace","path":"/spec/replicas","value":3}]`),
		"removes the container":  patched("Deployment", "karmada-webhook", `[{"op":"remove","path":"/spec/template/spec/containers/0"}]`),
	} {
		if err := b.CheckPatches(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNoSettingLetsAHeldControllerManagerApplyWorks(t *testing.T) {
	for own, want := range map[string]string{"": "-execution,-workStatus,*", "execution,binding": "-execution,-workStatus execution,binding"} {
		c := config.Default()
		if own != "" {
			c.Component(config.NameControllerManager).ExtraArgs = []config.Arg{{Name: "controllers", Value: own}}
		}
		var given []string
		for _, word := range (Builder{Config: &c, Held: true}).Pod(config.NameControllerManager).Spec.Containers[0].Command {
			if value, found := strings.CutPrefix(word, "--controllers="); found {
				given = append(given, value)
			}
		}
		if got := strings.Join(given, " "); got != want {
			t.Errorf("with %q the controllers are %q", own, got)
		}
	}
}

func TestCopiesOfSecretsAreEncryptedOnceEveryServerReadsThem(t *testing.T) {
	const copies = "works.work.karmada.io, overridepolicies.policy.karmada.io, clusteroverridepolicies.policy.karmada.io], providers: [{"
	b := builderOf(t)
	b.Keys, b.Facts.EncryptionKeyKnown = pki.Keys{}.WithEncryptionKey(), true
	if text := b.encryptionConfiguration(); strings.Contains(text, "works") {
		t.Errorf("an install that has turned encryption off would restart for %s", text)
	}
	b.Config.Components.APIServer.EncryptSecrets = true
	if text := b.encryptionConfiguration(); !strings.Contains(text, "[secrets], providers: [{secretbox") || !strings.Contains(text, copies+"identity") {
		t.Errorf("at first, got %s", text)
	}
	b.Facts.KnowEncryptionKey(b.Config)
	if text := b.encryptionConfiguration(); !strings.Contains(text, copies+"secretbox") {
		t.Errorf("then, got %s", text)
	}
}

func TestTheIPFamiliesPolicyUsesTheAPIThatKubernetesHas(t *testing.T) {
	for _, c := range []struct {
		kubernetes string
		defaults   int
		want       string
	}{{"v1.33.5", 3, ""}, {"v1.34.1", 2, ""}, {"v1.35.2", 3, "v1beta1"}, {"v1.36.2", 2, "v1"}, {"latest", 3, ""}} {
		b := builderOf(t)
		b.Config.Images.KubeTag, b.Facts.Defaults = c.kubernetes, c.defaults
		b.Config.Components.APIServer.ExtraArgs = []config.Arg{{Name: "runtime-config", Value: "a/b=true"}}
		var got string
		for _, object := range b.IPFamiliesPolicy() {
			got = object.GetObjectKind().GroupVersionKind().Version
		}
		turnedOn := slices.Contains(b.command(config.NameAPIServer), "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
		if got != c.want || turnedOn != (c.want == "v1beta1") {
			t.Errorf("%+v: got %q, and the beta API is turned on: %t", c, got, turnedOn)
		}
	}
}
