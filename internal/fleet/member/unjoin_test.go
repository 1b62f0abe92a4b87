package member

import (
	"testing"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestOnlyAnotherControllersFinalizerIsAbnormal(t *testing.T) {
	for finalizer, want := range map[string]bool{"karmada.io/execution-controller": false, "example.com/hold": true} {
		work := &workv1alpha1.Work{ObjectMeta: metav1.ObjectMeta{Name: "web", Finalizers: []string{finalizer}}}
		if status := new(Unjoin).deletionStatus(&clusterv1alpha1.Cluster{}, []*workv1alpha1.Work{work}); status.Abnormal != want {
			t.Errorf("%s: %+v", finalizer, status)
		}
	}
}
