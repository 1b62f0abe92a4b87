package objects

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestInterpretersAnswerInKarmadasOrder(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var exchange configv1alpha1.ResourceInterpreterContext
		if err := json.NewDecoder(r.Body).Decode(&exchange); err != nil {
			t.Error(err)
			return
		}
		exchange.Response = &configv1alpha1.ResourceInterpreterResponse{UID: exchange.Request.UID, Successful: true,
			Dependencies: []configv1alpha1.DependentObjectReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "from-webhook"}}}
		_ = json.NewEncoder(w).Encode(exchange)
	}))
	defer server.Close()
	hooks := []configv1alpha1.ResourceInterpreterWebhookConfiguration{{Webhooks: []configv1alpha1.ResourceInterpreterWebhook{{
		InterpreterContextVersions: []string{"v1alpha1"},
		Rules: []configv1alpha1.RuleWithOperations{{
			Operations: []configv1alpha1.InterpreterOperation{configv1alpha1.InterpreterOperationAll},
			Rule:       configv1alpha1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Kinds: []string{"*"}},
		}},
	}}}}
	client := &hooks[0].Webhooks[0].ClientConfig
	client.URL, client.CABundle = &server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})

	for _, kind := range []configv1alpha1.CustomizationTarget{{APIVersion: "apps.kruise.io/v1alpha1", Kind: "CloneSet"}, {APIVersion: "apps/v1", Kind: "Deployment"}} {
		workload := objectstest.FromYAML(t, `{apiVersion: `+kind.APIVersion+`, kind: `+kind.Kind+`, metadata: {name: x, namespace: shop}, spec: {template: {spec: {volumes: [{name: v, configMap: {name: built-in}}]}}}}`)
		scripts := []configv1alpha1.ResourceInterpreterCustomization{{Spec: configv1alpha1.ResourceInterpreterCustomizationSpec{
			Target: kind,
			Customizations: configv1alpha1.CustomizationRules{DependencyInterpretation: &configv1alpha1.DependencyInterpretation{
				LuaScript: `function GetDependencies(o) return {{apiVersion = "v1", kind = "ConfigMap", name = "from-lua"}} end`,
			}},
		}}}
		plane := &karmada.ControlPlane{}
		for want, in := range map[string]*Interpreter{
			"from-lua":     newInterpreter(scripts, newWebhooks(plane, hooks)),
			"from-webhook": newInterpreter(nil, newWebhooks(plane, hooks)),
			"built-in":     newInterpreter(nil, newWebhooks(plane, nil)),
		} {
			got, err := in.Dependencies(t.Context(), workload)
			if err != nil || len(got) != 1 || got[0].Name != want {
				t.Errorf("%s: got %v, %v; want %s", kind.Kind, got, err, want)
			}
		}
	}
}

// Karmada's retention rules add empty fields, which are no change.
func TestAnObjectDoesNotDifferFromItself(t *testing.T) {
	for _, text := range []string{
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, secrets: [{name: a-token-x}], imagePullSecrets: [{name: registry}]}`,
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.1, ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/service-account-token}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce]}}`,
		`{apiVersion: v1, kind: PersistentVolume, metadata: {name: a}, spec: {accessModes: [ReadWriteOnce]}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: main, image: a}]}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {spec: {containers: [{name: main, image: a}]}}}}`,
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1}}`,
	} {
		object := objectstest.FromYAML(t, text)
		overwrite, err := BuiltInInterpreter().Overwrite(object, object.DeepCopy())
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if paths := overwrite.Paths(); len(paths) > 0 {
			t.Errorf("%s differs in %v", text, paths)
		}
	}
}
