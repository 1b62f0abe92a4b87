package promote

import (
	"math/rand/v2"
	"testing"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestIsOptional(t *testing.T) {
	pod := objectstest.FromYAML(t, `{apiVersion: example.com/v1, kind: Wrapper, spec: {deep: [{template: {spec: {
  imagePullSecrets: [{name: pull}],
  volumes: [{configMap: {name: soft, optional: true}}, {secret: {secretName: soft}}, {configMap: {name: mixed, optional: true}}, {projected: {sources: [{secret: {name: projected, optional: true}}]}}],
  containers: [{name: unmentioned, env: [{valueFrom: {configMapKeyRef: {name: mixed}}}]}]}}}]}}`)
	for ref, want := range map[objects.Ref]bool{
		{GroupKind: objects.ConfigMapKind, Name: "soft"}:        true,
		{GroupKind: objects.SecretKind, Name: "pull"}:           true,
		{GroupKind: objects.SecretKind, Name: "projected"}:      true,
		{GroupKind: objects.SecretKind, Name: "soft"}:           false,
		{GroupKind: objects.ConfigMapKind, Name: "mixed"}:       false,
		{GroupKind: objects.ConfigMapKind, Name: "unmentioned"}: false,
		{GroupKind: objects.ClaimKind, Name: "soft"}:            false,
	} {
		if got := isOptional(pod.Object, ref); got != want {
			t.Errorf("%s: got %t", ref, got)
		}
	}
}

func TestPolicyNamesAreValidAndDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string, longest int) string {
		text := make([]byte, 1+random.IntN(longest))
		for i := range text {
			text[i] = letters[random.IntN(len(letters))]
		}
		return string(text)
	}
	taken := map[string]string{}
	for range 3000 {
		ref := objects.Ref{GroupKind: schema.GroupKind{Group: word("ab", 1), Kind: word("AB", 2)}, Namespace: word("ab", 1), Name: word("a:.-Z", []int{2, 253}[random.IntN(2)])}
		member := word("ab", 1)
		key, readable := applicationKey(Request{Selection: graph.Selection{Objects: []graph.Name{{}}, Members: []string{member}}}, []*item{{Item: &graph.Item{Ref: ref}}})
		name := hashedName(readable, key)
		if problems := validation.IsDNS1123Label(name + "-deps"); len(problems) > 0 {
			t.Fatalf("%s gives %q: %v", key, name, problems)
		}
		if other, found := taken[name]; found && other != key {
			t.Fatalf("%s and %s are both %s", key, other, name)
		}
		taken[name] = key
	}
}

func TestApplicationNames(t *testing.T) {
	named := func(name string) *item {
		return &item{Item: &graph.Item{Ref: objects.Ref{GroupKind: objects.DeploymentKind, Namespace: "shop", Name: name}, Selected: true, Named: true}}
	}
	web, api := named("web"), named("api")
	name := func(selection graph.Selection, existing map[string]string, items ...*item) *Plan {
		selection.Members, selection.Objects = []string{"east"}, make([]graph.Name, len(items))
		p := &Plan{request: Request{Selection: selection}, Set: graph.Set[*item]{Items: items, Graph: &graph.Graph{Related: &objects.Related{}}}}
		for policy, key := range existing {
			p.Related.Policies = append(p.Related.Policies, &policyv1alpha1.PropagationPolicy{ObjectMeta: metav1.ObjectMeta{Name: policy, Annotations: map[string]string{objects.PromotionAnnotation: key}}})
		}
		p.nameApplication()
		return p
	}
	shop := graph.Selection{Namespaces: []string{"shop"}}
	const released = "web-deployment-a7919f5e"
	for want, got := range map[string]*Plan{
		"shop":           name(shop, nil),
		"shop-east":      name(shop, map[string]string{"shop": ""}),
		"shop-cache-web": name(graph.Selection{Namespaces: shop.Namespaces, Labels: "app=web,tier=cache"}, nil),
		"shop-api-web":   name(graph.Selection{}, nil, web, api),
		"web-deployment": name(graph.Selection{}, nil, web),
		released:         name(graph.Selection{}, map[string]string{released + "-deps": "east/Deployment.apps/shop/web"}, web),
	} {
		if got.name != want {
			t.Errorf("got %s, want %s", got.name, want)
		}
	}
	if again := name(shop, map[string]string{"shop-east": name(shop, nil).key}); again.name != "shop-east" {
		t.Errorf("a rerun chooses %s, now that the first name is free", again.name)
	}
	if name(graph.Selection{}, nil, web, api).key != name(graph.Selection{}, nil, api, web).key {
		t.Error("the order of the objects changes the key")
	}
}
