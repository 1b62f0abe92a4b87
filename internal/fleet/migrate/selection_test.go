package migrate

import (
	"fmt"
	"strings"
	"testing"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

func TestParseNames(t *testing.T) {
	for line, want := range map[string]string{
		"":                          "[]",
		"deploy web":                "[{deploy  web}]",
		"deploy web api web":        "[{deploy  web} {deploy  api}]",
		"deploy deploy":             "[{deploy  deploy}]",
		"deploy/web svc/web":        "[{deploy  web} {svc  web}]",
		"clusterrole/system:reader": "[{clusterrole  system:reader}]",
		"deploy":                    "", "deploy/": "", "/web": "", "deploy/web api": "", "deploy web svc/api": "", "deploy/web/api": "",
	} {
		parsed, err := ParseNames(strings.Fields(line))
		if got := fmt.Sprint(parsed); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q gives %s and %v", line, got, err)
		}
	}
}

func TestApplicationNames(t *testing.T) {
	web, api := &item{Ref: objects.Ref{GroupKind: objects.DeploymentKind, Namespace: "shop", Name: "web"}, selected: true, named: true}, &item{Ref: objects.Ref{GroupKind: objects.DeploymentKind, Namespace: "shop", Name: "api"}, selected: true, named: true}
	name := func(selection Selection, existing map[string]string, items ...*item) *Plan {
		selection.Members, selection.Objects = []string{"east"}, make([]Name, len(items))
		p := &Plan{request: Request{Selection: selection}, graph: &graph{items: items, related: &relatedObjects{}}}
		for policy, key := range existing {
			p.related.policies = append(p.related.policies, &policyv1alpha1.PropagationPolicy{ObjectMeta: metav1.ObjectMeta{Name: policy, Annotations: map[string]string{objects.PromotionAnnotation: key}}})
		}
		p.nameApplication()
		return p
	}
	shop := Selection{Namespaces: []string{"shop"}}
	const released = "web-deployment-a7919f5e"
	for want, got := range map[string]*Plan{
		"shop":           name(shop, nil),
		"shop-east":      name(shop, map[string]string{"shop": ""}),
		"shop-cache-web": name(Selection{Namespaces: shop.Namespaces, Labels: "app=web,tier=cache"}, nil),
		"shop-api-web":   name(Selection{}, nil, web, api),
		"web-deployment": name(Selection{}, nil, web),
		released:         name(Selection{}, map[string]string{released + "-deps": "east/Deployment.apps/shop/web"}, web),
	} {
		if got.name != want {
			t.Errorf("got %s, want %s", got.name, want)
		}
	}
	if again := name(shop, map[string]string{"shop-east": name(shop, nil).key}); again.name != "shop-east" {
		t.Errorf("a rerun chooses %s, now that the first name is free", again.name)
	}
	if name(Selection{}, nil, web, api).key != name(Selection{}, nil, api, web).key {
		t.Error("the order of the objects changes the key")
	}
}
