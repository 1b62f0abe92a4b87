package promote

import (
	"fmt"
	"testing"

	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestOverridesLeaveOutWhatTheMemberKeeps(t *testing.T) {
	p := &Plan{Set: graph.Set[*item]{Graph: &graph.Graph{Interpreter: objects.BuiltInInterpreter(), Members: make([]*objects.Cluster, 2)}}}
	const claim = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: x, annotations: {kubectl.kubernetes.io/last-applied-configuration: %[1]s, %[2]s}},
  spec: {volumeName: %[1]s, storageClassName: %[1]s}}`
	for _, bound := range []string{"pv.kubernetes.io/bound-by-controller: 'yes'", "by: hand"} {
		east, west := objectstest.FromYAML(t, fmt.Sprintf(claim, "east", bound)), objectstest.FromYAML(t, fmt.Sprintf(claim, "west", bound))
		i := &item{Item: &graph.Item{Ref: objects.RefOf(east), Live: east}}
		template := p.templateFor(i)
		changes, err := p.overridesFor(i, template, west)
		const want = `[{"path":"/spec/storageClassName","operator":"replace","value":"west"}]`
		if err != nil || objects.HasField(template, "spec", "volumeName") != (bound == "by: hand") || string(objects.AsJSON(objects.Plaintext(changes))) != want {
			t.Errorf("%s: the template is %v, and the changes are %v: %v", bound, template, changes, err)
		}
	}
}
