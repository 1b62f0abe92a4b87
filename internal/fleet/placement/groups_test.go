package placement

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
	"github.com/karmada-install/karmada-install/internal/kube"
)

var members = []string{"a", "b", "c"}

// store stands in for a control plane in which every plan is carried out at once.
type store struct {
	templates []*unstructured.Unstructured
	policies  []*policyv1alpha1.PropagationPolicy
	// claims has the name of each template's policy, and copies its members.
	claims map[string]string
	copies map[string]objects.Counts
}

// promotedEarlier has one policy for all, as an earlier release made it.
func promotedEarlier(t *testing.T) *store {
	s := &store{claims: map[string]string{}, copies: map[string]objects.Counts{}}
	policy := objects.NewPolicy(objects.PolicyID{Name: "shop"}, []string{"a"})
	policy.Annotations, policy.Spec.ConflictResolution = map[string]string{objects.PromotionAnnotation: "a/1"}, policyv1alpha1.ConflictOverwrite
	for _, text := range []string{
		"apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: web}, spec: {replicas: 4}",
		"apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: api}, spec: {replicas: 1}",
		"apiVersion: apps/v1, kind: Deployment, metadata: {namespace: shop, name: worker}, spec: {replicas: 2}",
		"apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: shop, name: db}, spec: {replicas: 1}",
		"apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data}",
		"apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: settings}",
	} {
		template := objectstest.FromYAML(t, "{"+text+"}")
		replicas, _, _ := unstructured.NestedInt64(template.Object, "spec", "replicas")
		s.templates, s.claims[template.GetName()], s.copies[template.GetName()] = append(s.templates, template), "shop", objects.Counts{"a": int32(replicas)}
		policy.Spec.ResourceSelectors = append(policy.Spec.ResourceSelectors, itemOf(template).Selector())
	}
	s.policies = append(s.policies, policy)
	return s
}

func itemOf(template *unstructured.Unstructured) *graph.Item {
	resource, _ := meta.UnsafeGuessKindToResource(template.GroupVersionKind())
	return &graph.Item{Ref: objects.RefOf(template), Resource: resource, Existing: template}
}

// plan places the named templates, or with no name the whole namespace.
func (s *store) plan(to destination, names ...string) *Plan {
	related := &objects.Related{Policies: s.policies, Bindings: map[cache.ObjectName]*workv1alpha2.ResourceBinding{}}
	plane := &karmada.ControlPlane{Connection: discover.Connection{API: &kube.Cluster{}, Install: manifests.Builder{Config: new(config.Default())}}}
	p := &Plan{records: map[string]*clusterv1alpha1.Cluster{}, touched: s.policies}
	p.Set = graph.Set[*item]{Graph: &graph.Graph{Related: related, Interpreter: objects.BuiltInInterpreter(), Plane: plane}, Known: map[objects.Ref]*item{}}
	for _, name := range members {
		p.records[name] = &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	for _, template := range s.templates {
		of, name := itemOf(template.DeepCopy()), template.GetName()
		of.Selected = len(names) == 0 || slices.Contains(names, name)
		of.Existing.SetLabels(map[string]string{policyv1alpha1.ClusterPropagationPolicyPermanentIDLabel: "1"})
		of.Existing.SetAnnotations(map[string]string{policyv1alpha1.ClusterPropagationPolicyAnnotation: s.claims[name]})
		replicas, _, _ := unstructured.NestedInt64(template.Object, "spec", "replicas")
		related.Bindings[of.BindingName()] = &workv1alpha2.ResourceBinding{Spec: workv1alpha2.ResourceBindingSpec{
			Resource: workv1alpha2.ObjectReference{APIVersion: template.GetAPIVersion(), Kind: of.Kind, Namespace: "shop", Name: name},
			Replicas: int32(replicas), Clusters: s.copies[name].Targets(), Placement: &related.Policy(objects.PolicyID{Name: s.claims[name]}).Spec.Placement,
		}}
		p.Known[of.Ref] = p.newItem(of)
		p.Items = append(p.Items, p.Known[of.Ref])
	}
	p.collectEntries()
	request := Request{Selection: graph.Selection{Members: to.members}}
	if len(names) == 0 {
		request.Namespaces = []string{"shop"}
	}
	p.decidePlace(request, to)
	p.dropSettled()
	return p
}

func (s *store) apply(p *Plan) {
	s.policies = nil
	for _, g := range p.groups {
		s.policies = append(s.policies, g.manifest())
	}
	for _, i := range p.Items {
		s.claims[i.Name], s.copies[i.Name] = i.entry.group.Name, i.after
	}
}

func (s *store) String() string {
	var lines []string
	for _, template := range s.templates {
		lines = append(lines, fmt.Sprint(template.GetName(), " ", s.claims[template.GetName()], " ", s.copies[template.GetName()]))
	}
	return strings.ReplaceAll(strings.Join(lines, ", "), "map", "")
}

func TestAnEarlierPromotionIsConvertedAndMoved(t *testing.T) {
	s := promotedEarlier(t)
	const others = ", db shop-pinned [a:1], data shop-pinned [a:0], settings shop-kept "
	for _, c := range []struct {
		to    destination
		names []string
		want  string
	}{
		{destination{members: []string{"b"}}, nil, "web shop [b:4], api shop [b:1], worker shop [b:2]" + others + "[a:0 b:0]"},
		{destination{members: []string{"b", "c"}, weights: objects.Counts{"b": 3, "c": 1}}, []string{"web"},
			"web shop-web [b:3 c:1], api shop [b:1], worker shop [b:2]" + others + "[a:0 b:0 c:0]"},
		{destination{members: []string{"b"}}, []string{"web"}, "web shop [b:4], api shop [b:1], worker shop [b:2]" + others + "[a:0 b:0 c:0]"},
		{destination{members: []string{"a"}, standby: []string{"b"}, failoverAfter: time.Minute}, nil,
			"web shop-failover [a:4], api shop-failover [a:1], worker shop-failover [a:2]" + others + "[a:0 b:0 c:0]"},
	} {
		if s.apply(s.plan(c.to, c.names...)); s.String() != c.want {
			t.Fatalf("after %+v for %v:\n got %s\nwant %s", c.to, c.names, s, c.want)
		}
	}
}

func TestAnySequenceOfPlacementsKeepsTheRules(t *testing.T) {
	for seed := range uint64(200) {
		random, s := rand.New(rand.NewPCG(seed, 0)), promotedEarlier(t)
		some := func(all ...string) []string {
			return slices.DeleteFunc(slices.Clone(all), func(string) bool { return random.IntN(2) == 0 })
		}
		for range 6 {
			to, names := destination{members: some(members...)}, some("web", "api", "db")
			if len(to.members) == 0 {
				continue
			}
			if random.IntN(2) == 0 {
				to.weights, to.failoverAfter = objects.Counts{}, time.Duration(random.IntN(2))*time.Minute
				for _, name := range to.members {
					to.weights[name] = 1 + random.Int32N(3)
				}
			}
			p := s.plan(to, names...)
			checkRules(t, p)
			s.apply(p)
			if again := s.plan(to, names...); len(again.describePolicies())+len(again.movers()) > 0 {
				t.Errorf("a second run changes %v", again.describePolicies())
			}
			if t.Failed() {
				t.Fatalf("seed %d, %+v for %v: %s", seed, to, names, s)
			}
		}
	}
}

func checkRules(t *testing.T, p *Plan) {
	t.Helper()
	for _, i := range p.Items {
		policy := i.entry.group.manifest()
		switch lost := i.before.Without(i.after.Has); {
		case !util.ResourceMatchSelectors(i.Existing, policy.Spec.ResourceSelectors...), policy.Annotations[karmadaapi.ClassAnnotation] != string(i.class):
			t.Errorf("%s does not belong under %+v", i.Ref, policy)
		case (i.class != objects.Movable || !i.Selected) && len(lost) > 0, i.class == objects.Pinned && len(i.after) != 1:
			t.Errorf("%s goes from %v to %v", i.Ref, i.before, i.after)
		case i.class == objects.Movable && !i.moves && !equality.Semantic.DeepEqual(i.placement().ClusterAffinity, i.binding.Spec.Placement.ClusterAffinity):
			t.Errorf("%s gets other members, and is not retained", i.Ref)
		}
	}
	for _, g := range p.groups {
		spec := g.manifest().Spec
		selectsLater := slices.ContainsFunc(spec.ResourceSelectors, func(selector policyv1alpha1.ResourceSelector) bool { return selector.Name == "" })
		switch overwrites := spec.ConflictResolution == policyv1alpha1.ConflictOverwrite; {
		case !*spec.PreserveResourcesOnDeletion, len(spec.Placement.ClusterAffinity.ClusterNames) == 0:
			t.Errorf("%s has %+v", g, spec)
		case overwrites && (selectsLater || !failover.IsOn(spec.Placement)):
			t.Errorf("%s overwrites", g)
		case g.changesSpec() && len(g.incoming()) > 0 && len(p.outgoing(g, g.existing)) > 0:
			t.Errorf("%s is edited while objects both come and go", g)
		}
	}
}

func TestBadRequests(t *testing.T) {
	on := graph.Selection{Members: []string{"a", "b"}}
	for want, request := range map[string]Request{
		"no member":             {},
		"one or the other":      {Selection: on, Split: true, Weights: map[string]int{"a": 1, "b": 1}},
		"one weight":            {Selection: on, Weights: map[string]int{"a": 1}},
		"from 1 to 1000":        {Selection: on, Weights: map[string]int{"a": 1, "b": 0}},
		"needs --failover":      {Selection: on, Standby: []string{"c"}},
		"name each member once": {Selection: on, Failover: true, Standby: []string{"a"}},
	} {
		err := request.Validate()
		if err == nil || !strings.Contains(err.Error()+fault.From(err).Hint, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
