//go:build e2e && linux

package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/report"
)

const installNamespace = config.DefaultNamespace

// podIdentities maps each component to its living pods and their restart counts.
// Two equal results mean that nothing was replaced or restarted in between.
func (e *env) podIdentities() map[string]string {
	e.t.Helper()
	identities := map[string]string{}
	for _, pod := range e.pods(host, installNamespace) {
		if name := pod.Labels[manifests.ComponentLabel]; pod.DeletionTimestamp == nil && slices.Contains(config.ComponentNames, config.Name(name)) {
			identities[name] += fmt.Sprintf("%s (%s) restarts=%d; ", pod.Name, pod.UID, pod.Status.ContainerStatuses[0].RestartCount)
		}
	}
	return identities
}

// wantRolled fails unless exactly these components have other pods than before.
func (e *env) wantRolled(before map[string]string, want ...config.Name) {
	e.t.Helper()
	after := e.podIdentities()
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if rolled := after[name] != before[name]; rolled != slices.Contains(want, config.Name(name)) {
			e.t.Errorf("%s: rolled is %t\nbefore: %s\nafter:  %s", name, rolled, before[name], after[name])
		}
	}
}

func (e *env) status() report.Status {
	e.t.Helper()
	return reportOf(e, func(s report.Status) bool { return !s.Healthy }, "status")
}

func (e *env) wantHealthy() report.Status {
	e.t.Helper()
	found := e.status()
	if !found.Healthy {
		e.t.Fatalf("the install is not healthy: %s", strings.Join(found.Problems, "; "))
	}
	return found
}

const propagatedWorkload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: sample}
spec:
  replicas: %d
  selector: {matchLabels: {app: sample}}
  template:
    metadata: {labels: {app: sample}}
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: sleep, image: busybox, command: [sleep, "86400"]}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: sample}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: sample}]
  placement: {clusterAffinity: {clusterNames: [member1]}}
`

// stockJoin joins member1 with karmadactl.
func (e *env) stockJoin() {
	e.t.Helper()
	e.karmadactl(karmada, "join", member1, "--cluster-kubeconfig", e.kubeconfig(member1))
	e.kubectl(karmada, "wait", "--for=condition=Ready", "cluster/"+member1, "--timeout=4m")
}

// propagateSample has Karmada put a Deployment on member1, and returns its UID there.
func (e *env) propagateSample(replicas int) (uid string) {
	e.t.Helper()
	e.apply(karmada, fmt.Sprintf(propagatedWorkload, replicas))
	e.eventually("the Deployment is on the member", func() error {
		out := e.tryKubectl(member1, "get", "deployment", "sample", "-o", "jsonpath={.spec.replicas} {.metadata.uid}")
		var found bool
		if uid, found = strings.CutPrefix(out.stdout, fmt.Sprint(replicas, " ")); !found {
			return fmt.Errorf("%s", out)
		}
		return nil
	})
	return uid
}
