package objects

import (
	"fmt"
	"testing"

	"github.com/karmada-install/karmada-install/internal/fleet/objects/objectstest"
)

func TestClasses(t *testing.T) {
	const pod = "template: {spec: {containers: [{name: main}], volumes: [%s]}}"
	for object, want := range map[string]Class{
		`apiVersion: v1, kind: ConfigMap`:             Kept,
		`apiVersion: v1, kind: PersistentVolumeClaim`: Pinned,
		`apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {properties: {claimName: {}}}`: Kept,
		`apiVersion: apps/v1, kind: Deployment`: Movable,
		`apiVersion: apps/v1, kind: Deployment, spec: {` + fmt.Sprintf(pod, "{persistentVolumeClaim: {claimName: data}}") + `}`:    Pinned,
		`apiVersion: apps/v1, kind: Deployment, spec: {` + fmt.Sprintf(pod, "{hostPath: {path: /data}}") + `}`:                     Pinned,
		`apiVersion: apps/v1, kind: Deployment, spec: {` + fmt.Sprintf(pod, "{ephemeral: {spec: {storageClassName: fast}}}") + `}`: Movable,
		`apiVersion: apps/v1, kind: DaemonSet, spec: {` + fmt.Sprintf(pod, "{hostPath: {path: /var/log}}") + `}`:                   Movable,
		`apiVersion: apps/v1, kind: StatefulSet`: Pinned,
		`apiVersion: batch/v1, kind: CronJob`:    Pinned,
		`apiVersion: batch/v1, kind: Job`:        Pinned,
		`apiVersion: argoproj.io/v1alpha1, kind: Rollout, spec: {replicas: 2, ` + fmt.Sprintf(pod, "") + `}`: Movable,
		`apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {storage: {storageClass: fast}}`:            Pinned,
		`apiVersion: flink.apache.org/v1beta1, kind: FlinkDeployment`:                                        Pinned,
		`apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, spec: {selector: {}}`:                   Kept,
	} {
		if got, why := BuiltInInterpreter().ClassOf(objectstest.FromYAML(t, "{"+object+"}")); got != want || (why != "") != (want == Pinned) {
			t.Errorf("%s is %s, because %q", object, got, why)
		}
	}
}
