//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func promoteAutoscaled(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+deploymentYAML(namespace, "web", 1))
	e.kubectl(member1, "-n", namespace, "autoscale", "deployment", "web", "--min=1", "--max=3")
	e.run(promoteArgs("deploy", "web", namespace, "-d")...).wantText("continues to scale")

	e.kubectl(member1, "-n", namespace, "patch", "hpa", "web", "-p", `{"spec":{"minReplicas":2}}`)
	e.awaitField(member1, namespace, "deployment/web", "{.spec.replicas}", "2")
	e.kubectl(member1, "-n", namespace, "delete", "hpa", "web") // so that nothing would scale it up again
	e.kubectl(karmada, "-n", namespace, "label", "deployment", "web", "edited=yes")
	e.awaitField(member1, namespace, "deployment/web", "{.metadata.labels.edited}", "yes")
	e.wantSame("the replicas", "2", e.fieldOf(member1, namespace, "deployment/web", "{.spec.replicas}"))
}

// All of them are named web, and several have fields that the member filled in.
func promoteBuiltInKinds(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+strings.NewReplacer("NAMESPACE", namespace, "IMAGE", lab.AlpineImage).Replace(`apiVersion: v1
kind: Service
metadata: {namespace: NAMESPACE, name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {namespace: NAMESPACE, name: web}
---
apiVersion: v1
kind: Secret
metadata: {namespace: NAMESPACE, name: web}
stringData: {password: hunter2}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: NAMESPACE, name: web}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: NAMESPACE, name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      serviceAccountName: web
      containers: [{name: main, image: IMAGE, envFrom: [{secretRef: {name: web}}, {configMapRef: {name: absent, optional: true}}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: web}}, {name: ca, configMap: {name: kube-root-ca.crt}}]
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: NAMESPACE, name: web}
spec:
  suspend: true
  ttlSecondsAfterFinished: 60
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: IMAGE}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "NAMESPACE:web"}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
`))
	e.awaitField(member1, namespace, "configmap/kube-root-ca.crt", "{.metadata.name}", "kube-root-ca.crt")
	service := e.fieldOf(member1, namespace, "service/web", "{.spec}")

	out := e.run(promoteArgs("sts", "web", namespace, "-d")...).wantText("absent is optional", "every cluster creates its own")
	if strings.Contains(out.stdout+out.stderr, "aHVudGVyMg") || strings.Contains(out.stdout+out.stderr, "hunter2") {
		e.t.Fatalf("the Secret's value is in the output of %s", out)
	}
	e.run(promoteArgs("svc", "web", namespace, "--cluster-kubeconfig", e.kubeconfig(member1))...)
	e.run(promoteArgs("Job.v1.batch", "web", namespace, "--policy-name", "chosen")...).wantText("loses ttlSecondsAfterFinished", "PropagationPolicy "+namespace+"/chosen")
	e.run("promote", "clusterrole/"+namespace+":web", "-C", member1)
	e.wantManaged(namespace, "statefulset/web", "secret/web", "serviceaccount/web", "pvc/web", "service/web", "job/web", "clusterrole/"+namespace+":web")
	e.wantSame("the Service", service, e.fieldOf(member1, namespace, "service/web", "{.spec}"))

	port := e.fieldOf(member1, namespace, "service/web", "{.spec.ports[0].nodePort}")
	e.kubectl(member2, "create", "service", "nodeport", "rival", "--tcp=80", "--node-port="+port)
	e.try("promote", "svc", "rival", "-n", "default", "-C", member2).wantCode(3).wantText("node port " + port)
}

func promoteWithRisks(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "shared", "one")+configMapYAML(namespace, "free", "one")+
		deploymentYAML(namespace, "broken", 0, "absent")+deploymentYAML(namespace, "web", 0, "shared")+deploymentYAML(namespace, "overridden", 0))
	e.apply(karmada, namespaceYAML(namespace)+deploymentYAML(namespace, "theirs", 0, "shared")+fmt.Sprintf(`apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {namespace: %[1]s, name: theirs}
spec:
  propagateDeps: true
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: theirs}]
  placement: {clusterAffinity: {clusterNames: [%[2]s]}}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {namespace: %[1]s, name: relabel}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: overridden}]
  overrideRules: [{overriders: {labelsOverrider: [{operator: add, value: {changed: "yes"}}]}}]
`, namespace, member2))
	e.eventually("Karmada has recorded the other workload's dependencies", func() error {
		if recorded := e.fieldOf(karmada, namespace, "resourcebinding/theirs-deployment", "{.metadata.annotations}"); !strings.Contains(recorded, "shared") {
			return fmt.Errorf("the annotations are %s", recorded)
		}
		return nil
	})
	before := e.inKarmada(namespace)

	replicaSet := e.kubectl(member1, "-n", namespace, "get", "replicasets", "-l", "app=web", "-o", "jsonpath={.items[0].metadata.name}")
	for cause, args := range map[string][]string{
		"needs ConfigMap " + namespace + "/absent": promoteArgs("deploy", "broken", namespace, "-d"),
		"Deployment " + namespace + "/theirs":      promoteArgs("deploy", "web", namespace, "-d"),
		"OverridePolicy relabel":                   promoteArgs("deploy", "overridden", namespace),
		"already exists, for something else":       promoteArgs("cm", "free", namespace, "--policy-name", "theirs"),
		"Deployment web keeps it up to date":       promoteArgs("rs", replicaSet, namespace),
		"has no Deployment":                        promoteArgs("deploy", "nobody", namespace),
		`has no kind "gizmo"`:                      promoteArgs("gizmo", "web", namespace),
		"is not the one that joined":               promoteArgs("deploy", "web", namespace, "--cluster-kubeconfig", e.kubeconfig(member2)),
		"propagates nothing in namespace":          promoteArgs("cm", "extension-apiserver-authentication", "kube-system"),
	} {
		e.try(args...).wantCode(3).wantText(cause)
	}
	e.wantSame("the control plane", before, e.inKarmada(namespace))

	e.run(promoteArgs("cm", "free", namespace, "--auto-create-policy=false")...).wantText("Create a policy to propagate it")
	e.wantSame("the template's labels", "", e.fieldOf(karmada, namespace, "configmap/free", "{.metadata.labels}"))
	e.run(promoteArgs("cm", "free", namespace)...)
	e.wantManaged(namespace, "configmap/free")
}
