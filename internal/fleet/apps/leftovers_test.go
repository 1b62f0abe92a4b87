package apps

import (
	"strings"
	"testing"
)

func TestStoppingALeftoverCopyKeepsThePlacement(t *testing.T) {
	const weighted = `replicaScheduling: {replicaSchedulingType: Divided, weightPreference: {staticWeightList: [
  {targetCluster: {clusterNames: [east]}, weight: 2}, {targetCluster: {clusterNames: [west]}, weight: 1}, {targetCluster: {clusterNames: [south]}, weight: 1}]}}`
	for scheduling, want := range map[string]string{
		"":       "place deployment/web -n shop -C east,west",
		weighted: "place deployment/web -n shop -C east,west --weights east=2,west=1",
	} {
		w := newWorld(t)
		w.addPolicy(`{metadata: {namespace: shop, name: web, annotations: {install.karmada.io/promotion: shop}},
  spec: {placement: {clusterAffinity: {clusterNames: [east, west, south]}, ` + scheduling + `}}}`)
		if got := w.placeHint(w.web, "north"); !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
		w.fitsNowhere()
		if got := w.placeHint(w.web, "north"); got != "" {
			t.Errorf("with no member, got %q", got)
		}
	}
}
