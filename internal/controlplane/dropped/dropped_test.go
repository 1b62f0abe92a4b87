package dropped

import (
	"fmt"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestChangesKeepTheMeaning(t *testing.T) {
	const policy = `{apiVersion: policy.karmada.io/v1alpha1, spec: {failover: {application: {purgeMode: Immediately}}, placement: {clusterTolerations: [
  {key: a, operator: Lt}, {key: b, operator: Exists}, {key: c, operator: Gt}]}}}`
	const binding = `{apiVersion: work.karmada.io/v1alpha2, spec: {placement: {clusterTolerations: [{key: a, operator: Lt}]},
  failover: {application: {purgeMode: Never}}, gracefulEvictionTasks: [{purgeMode: Directly}, {purgeMode: Graciously}]}}`
	const removals = "remove /spec/placement/clusterTolerations/2 ;remove /spec/placement/clusterTolerations/0 ;"
	for _, c := range []struct {
		object string
		minor  uint
		want   string
	}{
		{policy, 17, ""},
		{policy, 18, removals},
		{policy, 19, "replace /spec/failover/application/purgeMode Directly;" + removals},
		{binding, 18, ""},
		{binding, 19, "replace /spec/gracefulEvictionTasks/1/purgeMode Gracefully;"},
	} {
		var s stored
		if err := yaml.Unmarshal([]byte(c.object), &s); err != nil {
			t.Fatal(err)
		}
		var got string
		for _, change := range s.changesFor(c.minor) {
			got += fmt.Sprintf("%s %s %s;", change.Op, change.Path, change.Value)
		}
		if got != c.want {
			t.Errorf("for v1.%d, got %s, want %s", c.minor, got, c.want)
		}
	}
}
