package promote

import (
	"slices"
	"testing"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestPropagateDepsNeedsAVersionThatKeepsDependencies(t *testing.T) {
	for _, c := range []struct {
		version              string
		unknown, existingHas bool
		want                 bool
	}{
		{version: "v1.15.9"},
		{version: "v1.16.0", want: true},
		{version: config.DefaultVersion, unknown: true},
		{version: config.DefaultVersion, unknown: true, existingHas: true, want: true},
	} {
		settings := config.Default()
		settings.KarmadaVersion = c.version
		plane := &karmada.ControlPlane{Connection: discover.Connection{Install: manifests.Builder{Config: &settings}, SettingsUnknown: c.unknown}}
		planned := &policy{items: []*item{{Item: &graph.Item{Selected: true}}}}
		if c.existingHas {
			planned.existing = &policyv1alpha1.PropagationPolicy{Spec: policyv1alpha1.PropagationSpec{PropagateDeps: true}}
		}
		p := &Plan{Set: graph.Set[*item]{Graph: &graph.Graph{Plane: plane}}, request: Request{Selection: graph.Selection{Dependencies: true}}, policies: []*policy{planned}}
		if p.decidePropagateDeps(); planned.propagateDeps != c.want || (len(p.Findings) == 0) != c.want {
			t.Errorf("%+v: propagateDeps is %t, with %v", c, planned.propagateDeps, p.Findings)
		}
	}
}

func TestTheDryRunComparesEveryField(t *testing.T) {
	live := objectstest.FromYAML(t, `{kind: Service, metadata: {resourceVersion: "1", labels: {a: b}, annotations: {c: d}, finalizers: [e]},
  spec: {clusterIP: 10.0.0.1}, status: {history: [1]}}`)
	updated := objectstest.FromYAML(t, `{kind: Service, metadata: {resourceVersion: "2", generation: 2, labels: {a: c, karmada.io/managed: "true"}},
  spec: {clusterIP: 10.0.0.2}}`)
	want := []string{"metadata.annotations.c", "metadata.finalizers", "metadata.labels.a", "spec.clusterIP", "status.history"}
	if got := everyDifference(live, updated); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
