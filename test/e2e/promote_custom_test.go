//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"

	configv1alpha1 "github.com/karmada-io/karmada/pkg/apis/config/v1alpha1"
	"k8s.io/client-go/util/cert"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// define gives member1 a kind that takes any fields. No controller runs for it.
func (e *env) define(group, version, kind, scope string) (crd string) {
	e.t.Helper()
	plural := strings.ToLower(kind) + "s"
	e.apply(member1, fmt.Sprintf(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: %[5]s
  names: {plural: %[1]s, kind: %[4]s}
  versions: [{name: %[3]s, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, plural, group, version, kind, scope))
	e.awaitEstablished(member1, plural+"."+group)
	return plural + "." + group
}

func (e *env) wantManaged(namespace string, objects ...string) {
	e.t.Helper()
	for _, object := range objects {
		e.wantSame("Karmada's label on "+object, "true", e.fieldOf(member1, namespace, object, `{.metadata.labels.karmada\.io/managed}`))
	}
}

func promoteCloneSet(e *env, namespace string) {
	crd := e.define("apps.kruise.io", "v1alpha1", "CloneSet", "Namespaced")
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+fmt.Sprintf(`apiVersion: apps.kruise.io/v1alpha1
kind: CloneSet
metadata: {namespace: %s, name: web}
spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: %s}
`, namespace, podTemplateYAML("web", "settings")))
	const identity = "{.metadata.uid} {.metadata.generation}"
	before := e.fieldOf(member1, namespace, "cloneset/web", identity)

	e.try(promoteArgs("cloneset", "web", namespace)...).wantCode(3).wantText("CustomResourceDefinition " + crd + " is not in the control plane")
	e.run(promoteArgs("cloneset", "web", namespace, "-d")...)
	e.wantManaged(namespace, "cloneset/web", "configmap/settings", "crd/"+crd, "namespace/"+namespace)
	e.wantSame("the CloneSet", before, e.fieldOf(member1, namespace, "cloneset/web", identity))
	e.wantSame("the other member's CRD", "", e.fieldOf(member2, "", "crd/"+crd, "{.metadata.name}"))
	e.wantSame("the other member's namespace", "", e.fieldOf(member2, "", "namespace/"+namespace, "{.metadata.name}"))

	e.kubectl(karmada, "-n", namespace, "patch", "cloneset", "web", "--type=merge", "-p", `{"spec":{"replicas":3}}`)
	e.awaitField(member1, namespace, "cloneset/web", "{.spec.replicas}", "3")
}

// Two Widgets need each other across namespaces, and each needs the ConfigMaps with a label.
func promoteWithLua(e *env, namespace string) {
	e.define("lua.example.com", "v1", "Widget", "Namespaced")
	elsewhere := namespace + "-too"
	widget := func(namespace, name, peerNamespace, peer string) string {
		return fmt.Sprintf("apiVersion: lua.example.com/v1\nkind: Widget\nmetadata: {namespace: %s, name: %s}\nspec: {peerNamespace: %s, peer: %s}\n---\n", namespace, name, peerNamespace, peer)
	}
	e.apply(member1, namespaceYAML(namespace)+namespaceYAML(elsewhere)+widget(namespace, "near", elsewhere, "far")+widget(elsewhere, "far", namespace, "near")+
		configMapYAML(namespace, "chosen", "one")+configMapYAML(namespace, "ignored", "one")+configMapYAML(elsewhere, "chosen", "two"))
	for _, where := range []string{namespace, elsewhere} {
		e.kubectl(member1, "-n", where, "label", "configmap", "chosen", "for=widgets")
	}
	e.apply(karmada, `apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterCustomization
metadata: {name: widget}
spec:
  target: {apiVersion: lua.example.com/v1, kind: Widget}
  customizations:
    dependencyInterpretation:
      luaScript: |
        function GetDependencies(widget)
          return {
            {apiVersion = "lua.example.com/v1", kind = "Widget", namespace = widget.spec.peerNamespace, name = widget.spec.peer},
            {apiVersion = "v1", kind = "ConfigMap", namespace = widget.metadata.namespace, labelSelector = {matchLabels = {["for"] = "widgets"}}},
          }
        end
`)
	e.run(promoteArgs("widget", "near", namespace, "-d", "--preserve-resources-on-deletion=false")...).wantText("Widget " + namespace + "/near: see above")
	e.wantManaged(namespace, "widget/near", "configmap/chosen")
	e.wantManaged(elsewhere, "widget/far", "configmap/chosen", "namespace/"+elsewhere)
	e.wantSame("the ConfigMap without the label", "", e.fieldOf(karmada, namespace, "configmap/ignored", "{.metadata.name}"))

	// The control plane's garbage collector learns of a new kind a little later than Karmada, so the binding is deleted here too.
	e.kubectl(karmada, "-n", namespace, "delete", "widget/near", "resourcebinding/near-widget", "--ignore-not-found")
	e.awaitGone(member1, namespace, "widget/near")
	e.wantAlive(member1, elsewhere, "widget/far", "configmap/chosen")
	e.wantAlive(member1, namespace, "configmap/chosen")
}

// The webhook has a name that resolves only inside the host: a pod there relays to this test.
func promoteWithWebhook(e *env, namespace string) {
	e.define("hook.example.com", "v1", "Gadget", "Namespaced")
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "for-one", "one")+
		fmt.Sprintf("apiVersion: hook.example.com/v1\nkind: Gadget\nmetadata: {namespace: %s, name: one}\nspec: {size: 1}\n", namespace))

	certificate, key, err := cert.GenerateSelfSignedCertKey("interpreter."+namespace+".svc", nil, nil)
	must(e.t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	must(e.t, err)
	server := e.newServer(http.HandlerFunc(interpretGadget))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	address, port, err := net.SplitHostPort(server.Listener.Addr().String())
	must(e.t, err)

	e.apply(host, namespaceYAML(namespace)+fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {namespace: %[1]s, name: interpreter, labels: {app: interpreter}}
spec:
  containers:
  - {name: relay, image: %[2]q, command: [nc, -lk, -p, "8443", -e, nc, %[3]q, %[4]q], ports: [{name: https, containerPort: 8443}]}
---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: interpreter}
spec: {selector: {app: interpreter}, ports: [{port: 443, targetPort: https}]}
`, namespace, lab.AlpineImage, address, port))
	e.eventually("the webhook has an endpoint", func() error {
		if ready := e.kubectl(host, "-n", namespace, "get", "endpointslices", "-o", "jsonpath={.items[*].endpoints[*].conditions.ready}"); ready != "true" {
			return fmt.Errorf("ready is %q", ready)
		}
		return nil
	})
	e.apply(karmada, fmt.Sprintf(`apiVersion: config.karmada.io/v1alpha1
kind: ResourceInterpreterWebhookConfiguration
metadata: {name: gadget}
webhooks:
- name: gadgets.hook.example.com
  interpreterContextVersions: [v1alpha1]
  rules: [{operations: [InterpretDependency], apiGroups: [hook.example.com], apiVersions: [v1], kinds: [Gadget]}]
  clientConfig: {caBundle: %s, service: {namespace: %s, name: interpreter, path: /interpret}}
`, base64.StdEncoding.EncodeToString(certificate), namespace))

	e.try(promoteArgs("gadget", "one", namespace, "-d", "--kubeconfig", e.kubeconfig(karmada))...).wantCode(3).wantText("gadgets.hook.example.com", "host's kubeconfig")
	e.run(promoteArgs("gadget", "one", namespace, "-d")...)
	e.wantManaged(namespace, "gadget/one", "configmap/for-one")
}

func interpretGadget(w http.ResponseWriter, r *http.Request) {
	var exchange configv1alpha1.ResourceInterpreterContext
	if err := json.NewDecoder(r.Body).Decode(&exchange); err != nil || exchange.Request == nil || r.URL.Path != "/interpret" {
		http.Error(w, "not a request to interpret", http.StatusBadRequest)
		return
	}
	exchange.Response = &configv1alpha1.ResourceInterpreterResponse{
		UID: exchange.Request.UID, Successful: true,
		Dependencies: []configv1alpha1.DependentObjectReference{{APIVersion: "v1", Kind: "ConfigMap", Namespace: exchange.Request.Namespace, Name: "for-" + exchange.Request.Name}},
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(exchange)
}
