package preflight

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func subjectOn(objects ...runtime.Object) Subject {
	return Subject{
		Cluster:   &kube.Cluster{Interface: fake.NewSimpleClientset(objects...)},
		Host:      &Host{Namespace: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: config.DefaultNamespace}}},
		Manifests: manifests.Builder{Config: new(config.Default())},
	}
}

// wantFindings takes "" for none.
func wantFindings(t *testing.T, name string, findings []fault.Finding, want string) {
	t.Helper()
	if (len(findings) == 0) != (want == "") || !strings.Contains(fmt.Sprint(findings), want) {
		t.Errorf("%s: got %v, want %q", name, findings, want)
	}
}

func TestNodePort(t *testing.T) {
	service := func(meta metav1.ObjectMeta, port int32) runtime.Object {
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{NodePort: port}}}}
	}
	foreign, sibling := metav1.ObjectMeta{Namespace: "web", Name: "shop"}, manifests.Meta("other", "karmada-apiserver")
	apiServer := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "api", Labels: map[string]string{"component": "kube-apiserver"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Command: []string{"kube-apiserver", "--service-node-port-range=80-9000"}}}},
	}
	for name, c := range map[string]struct {
		port   int32
		object runtime.Object
		want   string
	}{
		"a foreign has the default":   {0, service(foreign, config.DefaultPort), "taken by Service web/shop"},
		"another install has it":      {0, service(sibling, config.DefaultPort), ""},
		"and it was asked for":        {config.DefaultPort, service(sibling, config.DefaultPort), "taken by Service other/"},
		"our own":                     {31000, service(manifests.Meta(config.DefaultNamespace, "karmada-apiserver"), 31000), ""},
		"a port in use widens it":     {8443, service(foreign, 443), ""},
		"within the stated range":     {8443, apiServer, ""},
		"outside of the stated range": {31000, apiServer, "80-9000"},
	} {
		s := subjectOn(c.object)
		s.Manifests.Config.Components.APIServer.Networking.Port = c.port
		wantFindings(t, name, s.nodePort(t.Context()), c.want)
	}
}

func TestQuotaCountsOnlyWhatIsToCome(t *testing.T) {
	namespace := config.DefaultNamespace
	seven := corev1.ResourceList{corev1.ResourcePods: resource.MustParse("7")}
	objects := []runtime.Object{&corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "full"},
		Spec:       corev1.ResourceQuotaSpec{Hard: seven}, Status: corev1.ResourceQuotaStatus{Used: seven},
	}}
	wantFindings(t, "first install", subjectOn(objects...).quota(t.Context()), "pods (7 needed, 0 left)")

	for i := range 7 {
		objects = append(objects, &corev1.Pod{ObjectMeta: manifests.Meta(namespace, fmt.Sprint("ours-", i))})
	}
	s := subjectOn(objects...)
	s.Stored = &state.State{}
	wantFindings(t, "rerun", s.quota(t.Context()), "")
	s.Manifests.Config.Components.Scheduler.Replicas = 3
	wantFindings(t, "more replicas", s.quota(t.Context()), "pods (2 needed, 0 left)")
}

func TestStorageIsFixedOnceItHoldsData(t *testing.T) {
	s := subjectOn()
	s.Stored = &state.State{Config: config.Default()}
	s.Manifests.Config.Etcd.Local.DataPath = "/elsewhere"
	wantFindings(t, "empty", s.fixedSettings(t.Context()), "")
	s.Stored.HoldsData = true
	wantFindings(t, "in use", s.fixedSettings(t.Context()), "cannot change to 1 member on hostPath /elsewhere")
}

func TestImageTags(t *testing.T) {
	for tag, want := range map[string]string{
		"v1.14.2": "karmada-scheduler:v1.14.2", "v1.20.0-rc.0": "karmada-scheduler:v1.20.0-rc.0",
		"v1.19.0": "", "latest": "", "v0.0.0-master": "",
	} {
		s := subjectOn()
		s.Manifests.Config.Components.Scheduler.Tag, s.Manifests.Config.Images.KubeTag = tag, "v1.30.0"
		wantFindings(t, tag, s.imageTags(t.Context()), want)
	}
}

func TestArgumentsThatFailAProbe(t *testing.T) {
	for flag, want := range map[string]string{
		"--karmada-apiserver-extra-args=--anonymous-auth=false":                          "--anonymous-auth=false, and would never become ready",
		"--karmada-apiserver-extra-args=--anonymous-auth=true":                           "",
		"--karmada-apiserver-extra-args=--secure-port=6443":                              "on port 5443",
		"--karmada-kube-controller-manager-extra-args=--bind-address=127.0.0.1":          "at its pod's address",
		"--karmada-scheduler-extra-args=--health-probe-bind-address=$(POD_IP):10351":     "",
		"--karmada-controller-manager-extra-args=--health-probe-bind-address=0.0.0.0:80": "on port 10357",
	} {
		s := subjectOn()
		if err := s.Manifests.Config.Flags().Parse([]string{flag}); err != nil {
			t.Fatal(err)
		}
		wantFindings(t, flag, s.probes(t.Context()), want)
	}
}

func TestAStoredSettingThatIsNoLongerValidIsNamed(t *testing.T) {
	s := subjectOn()
	s.Stored = &state.State{}
	wantFindings(t, "the defaults", s.storedSettings(t.Context()), "")
	s.Manifests.Config.Components.APIServer.Audit.Policy = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None, nonResourceUrls: [/a]}]"
	wantFindings(t, "an audit policy", s.storedSettings(t.Context()), "nonResourceUrls")
}
