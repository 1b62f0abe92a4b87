package objects

import (
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func randomValue(random *rand.Rand, depth int) any {
	switch kind := random.IntN(5); {
	case kind < 2 && depth > 0:
		fields := map[string]any{}
		for range random.IntN(4) {
			fields[[]string{"a", "b/c", "~0", "0", "-"}[random.IntN(5)]] = randomValue(random, depth-1)
		}
		return fields
	case kind == 2 && depth > 0:
		list := []any{}
		for range random.IntN(3) {
			list = append(list, randomValue(random, depth-1))
		}
		return list
	}
	return []any{"", "$(text)", int64(0), int64(1) << 60, true, false}[random.IntN(6)]
}

func TestOverridesTurnAnyCopyIntoAnother(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		from, to := objectstest.FromYAML(t, `{apiVersion: v1, kind: Thing, metadata: {name: x}}`), objectstest.FromYAML(t, `{apiVersion: v1, kind: Thing, metadata: {name: x, labels: {a/b: c}}}`)
		from.Object["spec"], to.Object["spec"] = randomValue(random, 4), randomValue(random, 4)
		got, err := Overridden(from, ChangesBetween(WithMetadataMaps(from), WithMetadataMaps(to)))
		if err != nil || !reflect.DeepEqual(got.Object, WithMetadataMaps(to)) {
			t.Fatalf("from %v to %v gives %v: %v", from, to, got, err)
		}
	}
}

func TestChangesToOneValueHaveTheSameResult(t *testing.T) {
	change := func(from, to string) Change {
		return ChangesBetween(map[string]any{"key": from}, map[string]any{"key": to})[0]
	}
	if !change("a", "c").HasSameResult(change("b", "c")) || change("a", "b").HasSameResult(change("a", "c")) {
		t.Error("only the new value should count")
	}
}
