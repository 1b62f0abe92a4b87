package migrate

import (
	"fmt"
	"testing"

	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAMembersChangeIsMergedUnlessAnOverrideSetsIt(t *testing.T) {
	object := func(spec string) *unstructured.Unstructured {
		made := &unstructured.Unstructured{}
		if err := made.UnmarshalJSON([]byte(`{"apiVersion":"example.com/v1","kind":"Thing","metadata":{"name":"a"},"spec":{` + spec + `}}`)); err != nil {
			t.Fatal(err)
		}
		return made
	}
	for name, c := range map[string]struct{ template, sent, live, want string }{
		"changed and removed":   {`"a":1,"b":1`, `"a":1,"b":1`, `"a":2`, `{"a":2,"b":null} 0 false`},
		"beside an override":    {`"a":1,"b":1`, `"a":1,"b":7`, `"a":2,"b":7`, `{"a":2} 0 false`},
		"what an override sets": {`"a":[1]`, `"a":[1,7]`, `"a":[2,7]`, ``},
		"merged before":         {`"a":2`, `"a":1`, `"a":2`, `{"a":2} 0 false`},
		"divided and scaled":    {`"replicas":4`, `"replicas":2`, `"replicas":3`, `null 3 true`},
	} {
		got := ""
		if change := changeBetween(object(c.template), object(c.sent), object(c.sent), object(c.live)); change != nil {
			got = fmt.Sprintf("%s %d %t", asJSON(change.patch["spec"]), change.replicas, change.scaled)
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyKarmadasOwnLabelsCountAsChanged(t *testing.T) {
	manifest, live := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	manifest.SetLabels(map[string]string{"same": "1", "edited": "1", "removed": "1"})
	live.SetLabels(map[string]string{"same": "1", "edited": "2", "added": "1", "the-members-own": "1", util.ManagedByKarmadaLabel: "true"})
	live.SetAnnotations(map[string]string{workv1alpha2.ManagedLabels: "same,edited,added," + util.ManagedByKarmadaLabel})
	if got := string(asJSON(metadataFields[0].changes(manifest, live))); got != `{"added":"1","edited":"2","removed":null}` {
		t.Error(got)
	}
}
