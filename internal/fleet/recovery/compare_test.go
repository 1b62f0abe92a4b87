package recovery

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

func thing(t *testing.T, metadata, spec string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(`{apiVersion: example.com/v1, kind: Thing, metadata: {name: a, `+metadata+`}, spec: {`+spec+`}}`), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func pairOf(t *testing.T, manifest, live *unstructured.Unstructured) pair {
	t.Helper()
	p, err := newPair(objects.BuiltInInterpreter(), manifest, live)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestEffectOfAWork(t *testing.T) {
	const managed, overwrites = `labels: {karmada.io/managed: "true"}`, `annotations: {work.karmada.io/conflict-resolution: overwrite}`
	for want, c := range map[string]struct {
		manifest, live *unstructured.Unstructured
		failed         bool
	}{
		"created again []":                 {manifest: thing(t, "", "")},
		"unchanged []":                     {thing(t, "", "a: 1"), thing(t, "", "a: 2"), true},
		"rolled back [spec.a]":             {thing(t, "", "a: 1"), thing(t, managed, "a: 2"), false},
		"taken over [spec.a]":              {thing(t, overwrites, "a: 1"), thing(t, "", "a: 2"), false},
		"created again if ever deleted []": {thing(t, "", "a: 1"), thing(t, "", "a: 1"), false},
		"rolled back [metadata.labels.added metadata.labels.edited metadata.labels.removed]": {
			thing(t, `labels: {same: a, edited: a, removed: a}`, ""),
			thing(t, `labels: {karmada.io/managed: "true", same: a, edited: b, added: a, the-members-own: a},
  annotations: {resourcetemplate.karmada.io/managed-labels: "same,edited,added"}`, ""), false,
		},
	} {
		if got := fmt.Sprint(pairOf(t, c.manifest, c.live).effect(c.failed)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyChangesOfEveryMemberThatNoOverrideSetsGoIntoTheTemplate(t *testing.T) {
	for name, c := range map[string]struct{ template, sent, first, second, want string }{
		"changed and removed":     {"a: 1, b: 1", "a: 1, b: 1", "a: 2", "a: 2", "/spec/a /spec/b"},
		"beside an override":      {"a: 1, b: 1", "a: 1, b: 7", "a: 2, b: 8", "a: 2, b: 8", "/spec/a"},
		"inside an override":      {"a: [1]", "a: [1, 7]", "a: [2, 7]", "a: [2, 7]", ""},
		"beside one member's own": {"a: 1, b: 1", "a: 1, b: 1", "a: 2, b: 1", "a: 2, b: 2", "/spec/a"},
	} {
		sent := thing(t, "", c.sent)
		var paths []string
		for _, change := range commonChanges(thing(t, "", c.template), []pair{pairOf(t, sent, thing(t, "", c.first)), pairOf(t, sent, thing(t, "", c.second))}) {
			paths = append(paths, change.Path)
		}
		if got := strings.Join(paths, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRemediesRunOutWhateverTheyLeadTo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		tried, used := map[remedy]int{}, 0
		for range 1000 {
			s := situation{holders: make([]string, random.IntN(2)), surplus: random.IntN(2) == 0, missing: random.IntN(2) == 0, hasTemplate: random.IntN(2) == 0}
			s.moving = random.IntN(2) == 0
			next := s.next(tried)
			if next == removeTemplate && len(s.holders) > 0 {
				t.Fatal("the template of an object that a member runs would be deleted")
			}
			if next != noRemedy {
				tried[next]++
				used++
			}
		}
		if used > 11 {
			t.Fatalf("one object got %d remedies", used)
		}
	}
}
