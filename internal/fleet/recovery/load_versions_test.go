package recovery

import (
	"bytes"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
)

func TestABindingGetsTheNewVersionOfItsTemplate(t *testing.T) {
	var builtIn bytes.Buffer
	configMap := &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{UID: "built-in"}}
	if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(configMap, &builtIn); err != nil {
		t.Fatal(err)
	}
	binding := func(uid, version string) string {
		return `{"spec":{"replicas":3,"resource":{"resourceVersion":"` + version + `","uid":"` + uid + `"},"unknown":9007199254740993}}`
	}
	const namespaced, clusterScoped = "work.karmada.io/resourcebindings/shop/", "work.karmada.io/clusterresourcebindings/"
	custom := `{"apiVersion":"example.com/v1","kind":"Release","metadata":{"uid":"custom"}}`
	entry := func(key, value string) *etcdapi.Entry { return &etcdapi.Entry{Key: []byte(key), Value: []byte(value)} }

	versions, revision, stored := loadedVersions{}, int64(0), map[string]string{}
	for _, page := range [][]*etcdapi.Entry{
		{entry("configmaps/shop/a", builtIn.String()), entry("other", "no object")},
		{entry(clusterScoped+"b", binding("custom", "9")), entry(namespaced+"a", binding("built-in", "9")), entry(namespaced+"c", binding("gone", "9")), entry("z/releases/b", custom)},
	} {
		if err := versions.put(page, func(entries []*etcdapi.Entry) error {
			for _, entry := range entries {
				revision++
				entry.ModRevision, stored[string(entry.Key)] = revision, string(entry.Value)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	for key, want := range map[string]string{
		"configmaps/shop/a": builtIn.String(), "other": "no object", "z/releases/b": custom,
		namespaced + "a": binding("built-in", "1"), clusterScoped + "b": binding("custom", "3"), namespaced + "c": binding("gone", "9"),
	} {
		if stored[key] != want {
			t.Errorf("%s is %s, not %s", key, stored[key], want)
		}
	}
}
