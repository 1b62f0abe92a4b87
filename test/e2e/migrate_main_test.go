//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestMigration(t *testing.T) {
	runMigrationCases(t,
		promoteCase{"shop", migrateShop},
		promoteCase{"every-kind", migrateEveryKind},
		promoteCase{"differing", migrateFromTwoMembers},
		promoteCase{"several", migrateByNameAndLabel},
		promoteCase{"shared", demoteUnderSharedPolicy},
		promoteCase{"suspended", demoteSuspended},
		promoteCase{"killed-on-two", killWithTwoMembers},
		promoteCase{"dual-stack", spreadDualStackService},
		promoteCase{"custom", migrateCustomKind},
		promoteCase{"foreseen", refuseInThePlan},
		promoteCase{"late", showKarmadasOwnFailure},
	)
}

const shopPods = 5

func migrateShop(e *env, namespace string) {
	e.apply(member1, e.shopYAML(namespace, 30080)+"---\n"+shopVolumeYAML(namespace))
	pods, content, marks := e.podsOf(member1, namespace, shopPods), e.contentOf(member1, namespace), e.marksOf(member1, namespace)

	e.run("promote", "namespace", namespace, "-C", member1, "--dry-run", "--progress=plain").wantText("none of the objects in it", "promote --all -n "+namespace)
	promoted := e.run(promoteAllArgs(namespace, member1)...).wantText("Karmada now manages 21 objects of namespace "+namespace, "use place",
		"Helm release shop has 17 objects on member member1", "Secret (1): Helm's record", "PersistentVolumeClaim (1): made from a StatefulSet's templates", "Pod (5)")
	e.wantSame("the policies", fmt.Sprintf("%[1]s, %[1]s-kept, %[1]s-pinned", "ClusterPropagationPolicy "+namespace),
		strings.Join(e.policiesFor(propagationKinds+","+overrideKinds, namespace), ", "))
	e.wantManaged(namespace, "pdb/web", "hpa/web", "cronjob/report", "configmap/features", "rolebinding/api", "namespace/"+namespace)
	e.wantSame("the derived objects in the control plane", "", e.kubectl(karmada, "-n", namespace, "get", "pods,replicasets,pvc,endpointslices", "-o", "name"))
	e.run(promoteAllArgs(namespace, member1)...).wantText("already promoted")
	e.wantSame("the objects after the promotion", content, e.contentOf(member1, namespace))

	e.paste(strings.Replace(promoted.result().Next[0], "MEMBER", member2, 1) + " --yes").wantCode(0)
	e.awaitField(member2, "", "namespace/"+namespace, "{.metadata.name}", namespace)
	spreadPods := e.podsOf(member2, namespace, shopPods-1) // the StatefulSet stays with its data
	e.eventually("every object but that and the CronJob is on "+member2, func() error {
		if applied := e.kubectl(karmada, "-n", namespace, "get", "resourcebindings", "-o", "jsonpath={.items[*].status.aggregatedStatus[*].applied}"); strings.Count(applied, "true") != 20+18 {
			return fmt.Errorf("applied are %s", applied)
		}
		return nil
	})
	spreadContent := e.contentOf(member2, namespace)

	e.try("demote", "--all", "-n", namespace).wantCode(2).wantText("--yes")
	e.run(demoteArgs(namespace, "--all", "-C", member1)...).wantText("take member1 out of its placement")
	e.wantSame("the labels and annotations", marks, e.marksOf(member1, namespace))
	e.wantSame("the Works for "+member1, "", strings.Join(e.worksIn(member1, namespace), ""))
	e.kubectl(karmada, "-n", namespace, "label", "configmap", "features", "edited=yes")
	e.awaitField(member2, namespace, "configmap/features", "{.metadata.labels.edited}", "yes")

	e.run(demoteArgs(namespace, "--all")...).wantText("no longer manages 19 objects") // the two pinned ones left with member1
	e.run(demoteArgs(namespace, "--all")...).wantText("Nothing is left to demote")
	e.wantNothingInKarmada(namespace)
	e.wantNoMarks(member2, namespace)
	e.wantSame("the labels and annotations", marks, e.marksOf(member1, namespace))
	e.wantSame("the objects", content+spreadContent, e.contentOf(member1, namespace)+e.contentOf(member2, namespace))
	e.wantSame("the pods", pods+spreadPods, e.podsOf(member1, namespace, shopPods)+e.podsOf(member2, namespace, shopPods-1))
}

func migrateFromTwoMembers(e *env, namespace string) {
	shop := e.shopYAML(namespace, 30081) + "---\n" + shopVolumeYAML(namespace) + "\n---\n"
	e.apply(member1, shop+configMapYAML(namespace, "first-only", "one"))
	e.apply(member2, strings.NewReplacer(
		"LOG_LEVEL: info", "LOG_LEVEL: debug, GREETING: $(X)", "example-only", "another-example", "nodePort: 30081", "nodePort: 30082",
		"enforce: baseline", "enforce: baseline, region: west", "replicas: 2", "replicas: 3", "minReplicas: 2", "minReplicas: 3",
		"serviceAccountName: api", "serviceAccountName: api\n      tolerations: [{key: west, operator: Exists}]",
		"data: {checkout: 'on'}", "", "SingleStack", "PreferDualStack",
	).Replace(shop)+configMapYAML(namespace, "second-only", "two"))
	state := func() string {
		return e.podsOf(member1, namespace, shopPods) + e.podsOf(member2, namespace, shopPods+1) + e.contentOf(member1, namespace) + e.contentOf(member2, namespace)
	}
	before, marks := state(), e.marksOf(member1, namespace)+e.marksOf(member2, namespace)

	promote := promoteAllArgs(namespace, member1+","+member2)
	plan := e.run(append(promote, "--dry-run", "--progress=plain")...).wantText(
		"OverridePolicy "+namespace+"/settings-configmap-per-member: create", `on member2, /data/LOG_LEVEL = "debug"`, "/data/PASSWORD has another value",
		"/spec/ports/0/nodePort = 30082", "/metadata/labels/region", "/data is removed", "second-only: create, for member2 only", "holds secret values")
	if strings.Contains(plan.stdout, "YW5vdGhlci1leGFtcGxl") || strings.Contains(plan.stdout, "/spec/replicas") {
		e.t.Fatalf("the plan has a Secret's value, or overrides replicas that the member's autoscaler sets: %s", plan)
	}
	e.run(promote...)
	e.run(promote...).wantText("already promoted")
	e.wantSame("the members after the promotion", before, state())
	e.wantSame("the policies", fmt.Sprintf("%[1]s, %[1]s-kept, %[1]s-kept-only-on-member1, %[1]s-kept-only-on-member2, %[1]s-pinned", "ClusterPropagationPolicy "+namespace),
		strings.Join(e.policiesFor(propagationKinds, namespace), ", "))

	e.kubectl(karmada, "-n", namespace, "annotate", "configmap", "settings", "edited=yes")
	e.awaitField(member2, namespace, "configmap/settings", "{.metadata.annotations.edited} {.data.LOG_LEVEL}", "yes debug")
	e.kubectl(karmada, "-n", namespace, "annotate", "configmap", "settings", "edited-")
	for _, member := range []string{member1, member2} {
		e.awaitField(member, namespace, "configmap/settings", "{.metadata.annotations.edited}", "")
	}

	e.run(demoteArgs(namespace, "--all")...)
	e.wantNothingInKarmada(namespace)
	e.wantSame("the members", before, state())
	e.wantSame("the labels and annotations", marks, e.marksOf(member1, namespace)+e.marksOf(member2, namespace))
}

func migrateByNameAndLabel(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "common", "one")+configMapYAML(namespace, "own", "one")+configMapYAML(namespace, "labelled", "one")+
		configMapYAML(namespace, "other", "one")+deploymentYAML(namespace, "web", 0, "common", "own")+deploymentYAML(namespace, "api", 0, "common"))
	e.kubectl(member1, "-n", namespace, "label", "configmap", "labelled", "tier=cache")
	before := e.contentOf(member1, namespace)
	inKarmada := func() string {
		return strings.Join(strings.Fields(e.kubectl(karmada, "-n", namespace, "get", "configmaps,deployments", "-o", "jsonpath={.items[*].metadata.name}")), " ")
	}

	e.try("promote", "deploy", "web", "nobody", "-n", namespace, "-C", member1, "-d").wantCode(3).wantText("has no Deployment " + namespace + "/nobody")
	e.wantSame("the control plane", "", e.inKarmada(namespace))
	e.run("promote", "deploy", "web", "api", "-n", namespace, "-C", member1, "-d", "--preserve-resources-on-deletion=false", noTimeout)
	e.run("promote", "deploy/api", "deployments.apps/web", "-n", namespace, "-C", member1, "-d", "--preserve-resources-on-deletion=false", noTimeout).wantText("-api-web: reuse")
	e.run(promoteAllArgs(namespace, member1, "-l", "tier=cache")...).wantText("ClusterPropagationPolicy " + namespace + "-cache-kept: create")
	e.wantSame("the templates", "common labelled own api web", inKarmada())

	e.try(demoteArgs(namespace, "cm", "common")...).wantCode(3).wantText("has Karmada send ConfigMap " + namespace + "/common")
	e.try(demoteArgs(namespace, "namespace", namespace)...).wantCode(3).wantText("it still holds", "--all")
	e.try(demoteArgs(namespace, "deploy", "nobody")...).wantCode(3).wantText("has no Deployment")
	e.run(demoteArgs(namespace, "deploy", "web", "-d", "--dry-run")...).wantText("own: hand back", "common: skip, something that stays")
	e.run(demoteArgs(namespace, "deploy", "web", "-d")...)
	e.run(demoteArgs(namespace, "deploy", "web", "-d")...).wantText("Nothing is left")
	e.wantSame("the templates", "common labelled api", inKarmada())
	e.run(demoteArgs(namespace, "deploy/api")...)
	e.wantSame("the templates", "common labelled", inKarmada())
	e.run(demoteArgs(namespace, "--all", "-l", "tier=cache")...)
	e.wantSame("the templates", "common", inKarmada())
	e.run(demoteArgs(namespace, "--all")...)
	e.wantNothingInKarmada(namespace)
	e.wantNoMarks(member1, namespace)
	e.wantSame("the objects", before, e.contentOf(member1, namespace))
}

// The control plane gives the Service both IP families, and the members have one.
func spreadDualStackService(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: web}, spec: {ipFamilyPolicy: PreferDualStack, selector: {app: web}, ports: [{port: 80}]}}", namespace))
	before := e.contentOf(member1, namespace)
	promoted := e.run(promoteArgs("service", "web", namespace, "-d")...)
	e.paste(strings.Replace(promoted.result().Next[0], "MEMBER", member2, 1) + " --yes").wantCode(0)
	e.awaitField(member2, namespace, "service/web", "{.spec.ipFamilies}", `["IPv4"]`)
	e.wantSame("the first member's objects", before, e.contentOf(member1, namespace))
}

func migrateCustomKind(e *env, namespace string) {
	crd := e.define("custom.example.com", "v1", "Thing", "Namespaced")
	e.apply(member1, namespaceYAML(namespace)+fmt.Sprintf("{apiVersion: custom.example.com/v1, kind: Thing, metadata: {namespace: %s, name: one}, spec: {size: 1}}", namespace))
	identity := func() string {
		const fields = "{.metadata.uid}{.metadata.deletionTimestamp} {.metadata.labels} {.metadata.annotations} "
		return e.fieldOf(member1, namespace, "thing/one", fields+"{.spec}") + e.fieldOf(member1, "", "crd/"+crd, fields)
	}
	before := identity()

	e.run(promoteAllArgs(namespace, member1)...)
	e.wantManaged(namespace, "thing/one", "crd/"+crd)
	e.demoteAroundAnother(namespace, []string{"thing", "one", "-d"}, "namespace/"+namespace, "crd/"+crd)
	e.run(demoteArgs(namespace, "thing", "one", "-d")...).wantText("Nothing is left")
	e.wantNothingInKarmada(namespace)
	e.wantSame("the control plane's CRD", "", e.fieldOf(karmada, "", "crd/"+crd, "{.metadata.name}"))
	e.wantSame("the object and its CRD", before, identity())
}
