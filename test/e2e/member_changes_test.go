//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreMembersKeepWhatTheyHave(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1})
	e.install(unhurried)
	e.run(e.joinArgs(member1, "--cluster-region=eu")...)
	e.runCases(
		labCase{"promote judges each object", promoteJudgesEachObject},
		labCase{"promote erases no status", promoteErasesNoStatus},
		labCase{"demote leaves no annotation on a revision", demoteCleansRevisions},
		labCase{"a PreferDualStack Service arrives", dualStackServiceArrives},
		labCase{"propagateDeps needs a known version", propagateDepsNeedsAKnownVersion},
		labCase{"a second join lists what it would roll back", rejoinListsConflicts},
		labCase{"an export has the members, and diff outlasts one that is down", exportHasJoinedMembers},
	)
}

func promoteJudgesEachObject(e *env) {
	e.apply(member1, namespaceYAML("judged")+strings.ReplaceAll(`
{apiVersion: batch/v1, kind: Job, metadata: {NS, name: migrate}, spec: {activeDeadlineSeconds: 1, backoffLimit: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {NS, name: watcher}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: watcher}, rules: [{apiGroups: [""], resources: [secrets], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: watcher},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: watcher}, subjects: [{kind: ServiceAccount, NS, name: watcher}]}
---
{apiVersion: v1, kind: Service, metadata: {NS, name: database}, spec: {ports: [{port: 5432}]}}
---
{apiVersion: v1, kind: Endpoints, metadata: {NS, name: database}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}
---
{apiVersion: v1, kind: Service, metadata: {NS, name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`, "NS", "namespace: judged"))
	e.kubectl(member1, "-n", "judged", "wait", "--for=condition=Failed", "job/migrate", "--timeout=3m")
	e.awaitField(member1, "judged", "endpoints/web", "{.metadata.name}", "web")
	e.run(promoteAllArgs("judged", member1, "--dry-run", "--progress=plain")...).wantText("plan to promote 5 objects")
	promoted := e.run(promoteAllArgs("judged", member1)...).wantText(
		"Job (1): finished", "Endpoints judged/database: create", "Karmada now manages 5 objects",
		"ClusterRoleBinding watcher, which gives permissions to ServiceAccount judged/watcher: stays with member1",
		"ClusterRole watcher, which is the role of ClusterRoleBinding watcher")
	e.wantSame("the count in the outputs", "5", promoted.result().Outputs["objects"])
	e.wantSame("what Karmada has of the rest", "", e.kubectl(karmada, "-n", "judged", "get", "job/migrate", "endpoints/web", "--ignore-not-found", "-o", "name"))
	e.try("promote", "clusterrolebinding", "watcher", "-C", member1).wantCode(3).wantText("would also act in the control plane")
}

func promoteErasesNoStatus(e *env) {
	e.addCRD(member1, "status.example.com", "v1", "Release", "releases")
	e.apply(member1, `{apiVersion: status.example.com/v1, kind: Release, metadata: {name: shop}, spec: {version: "2"}, status: {history: [one]}}`)
	promote := []string{"promote", "release", "shop", "-d", "-C", member1, noTimeout}
	e.try(promote...).wantCode(3).wantText("would erase its status", "retention rule")

	e.apply(karmada, `{apiVersion: config.karmada.io/v1alpha1, kind: ResourceInterpreterCustomization, metadata: {name: releases}, spec: {
  target: {apiVersion: status.example.com/v1, kind: Release},
  customizations: {retention: {luaScript: "function Retain(desired, observed) desired.status = observed.status; return desired end"}}}}`)
	e.run(promote...)
	e.wantSame("the member's object", `true ["one"]`, e.fieldOf(member1, "", "release/shop", `{.metadata.labels.karmada\.io/managed} {.status.history}`))
}

// revisionMarks counts the annotations of Karmada's that a namespace's ReplicaSets and ControllerRevisions have.
func (e *env) revisionMarks(namespace string) int {
	return strings.Count(e.kubectl(member1, "-n", namespace, "get", "replicasets,controllerrevisions", "-o", "jsonpath={..metadata.annotations}"), "karmada.io/")
}

func (e *env) awaitRevisionMarks(namespace string) {
	e.t.Helper()
	e.eventuallyShows("karmada.io/", member1, "-n", namespace, "get", "replicasets", "-o", "jsonpath={..metadata.annotations}")
}

func demoteCleansRevisions(e *env) {
	e.apply(member1, namespaceYAML("marks")+deploymentYAML("marks", "web", 0)+
		"{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: marks, name: logs}, spec: {selector: {matchLabels: {app: logs}}, template: "+podTemplateYAML("logs")+"}}")
	e.run(promoteAllArgs("marks", member1)...)
	e.kubectl(karmada, "-n", "marks", "set", "env", "daemonset/logs", "REVISION=2")
	e.eventuallyShows("karmada.io/", member1, "-n", "marks", "get", "controllerrevisions", "-o", "jsonpath={..metadata.annotations}")
	e.awaitRevisionMarks("marks")
	e.issue("ada", "--role=view") // her RoleBinding must not keep the Namespace in Karmada
	e.run(demoteArgs("marks", "--all")...)
	e.wantNothingInKarmada("marks")
	if left := e.revisionMarks("marks"); left > 0 {
		e.t.Errorf("%d annotations are left", left)
	}
}

func dualStackServiceArrives(e *env) {
	e.apply(karmada, `{apiVersion: v1, kind: Service, metadata: {namespace: default, name: dual}, spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}}
---
{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: default, name: dual},
  spec: {resourceSelectors: [{apiVersion: v1, kind: Service, name: dual}], placement: {}}}`)
	e.awaitField(karmada, "default", "resourcebinding/dual-service", "{.status.conditions[?(@.type=='FullyApplied')].type}", "FullyApplied")
	e.wantSame("the families in the Work", "", e.kubectl(karmada, "get", "works", "-A", "-o", "jsonpath={..manifests[?(@.metadata.name=='dual')].spec.ipFamilies}"))
	e.awaitField(member1, "default", "service/dual", "{.spec.ipFamilyPolicy} {.spec.ipFamilies}", `PreferDualStack ["IPv4"]`)
	e.kubectl(karmada, "-n", "default", "patch", "service", "dual", "--type=merge", "-p", `{"spec":{"ports":[{"port":81}]}}`)
	e.awaitField(member1, "default", "service/dual", "{.spec.ports[0].port}", "81")
}

func propagateDepsNeedsAKnownVersion(e *env) {
	e.apply(member1, namespaceYAML("deps")+configMapYAML("deps", "settings", "one")+deploymentYAML("deps", "web", 0, "settings"))
	follows := func() string {
		out := e.run(promoteArgs("deploy", "web", "deps", "-d", "-o", "yaml", "--progress=plain", "--kubeconfig", e.kubeconfig(karmada))...)
		return strconv.FormatBool(strings.Contains(out.stdout, "propagateDeps: true"))
	}
	e.wantSame("propagateDeps with the published version", "true", follows())
	e.kubectl(karmada, "-n", "kube-system", "delete", "configmap", "karmada-install-settings", "--ignore-not-found")
	e.wantSame("propagateDeps on a Karmada that publishes none", "false", follows())
}

func rejoinListsConflicts(e *env) {
	e.apply(member1, namespaceYAML("rejoin")+configMapYAML("rejoin", "changed", "old")+configMapYAML("rejoin", "deleted", "old")+
		configMapYAML("rejoin", "overridden", "old")+deploymentYAML("rejoin", "web", 0))
	e.run(promoteAllArgs("rejoin", member1)...)
	e.apply(karmada, `{apiVersion: policy.karmada.io/v1alpha1, kind: OverridePolicy, metadata: {namespace: rejoin, name: own}, spec: {
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: overridden}],
  overrideRules: [{targetCluster: {clusterNames: [member1]}, overriders: {plaintext: [{operator: replace, path: /data/key, value: own}]}}]}}`)
	e.awaitField(member1, "rejoin", "configmap/overridden", "{.data.key}", "own")
	e.awaitRevisionMarks("rejoin")
	join, unjoin := e.joinArgs(member1, "--cluster-region=eu"), []string{"unjoin", member1, "--yes", noTimeout}
	e.run(unjoin...)
	if left := e.revisionMarks("rejoin"); left > 0 {
		e.t.Errorf("unjoin leaves %d annotations on revisions", left)
	}
	e.run(append(join, "--dry-run", "--progress=plain")...).wantText("Would give back to Karmada", "Deployment rejoin/web") // nothing differs yet

	managed := func() string {
		return e.kubectl(member1, "-n", "rejoin", "get", "configmaps,deployments", "-l", "karmada.io/managed", "-o", "name")
	}
	noCluster := e.interceptWrites("rejoin", func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/clusters") })
	e.try(append(join, "--kubeconfig", noCluster)...).wantCode(1).wantText("cannot register cluster")
	e.wantSame("what a failed join has labelled", "configmap/changed\nconfigmap/deleted\nconfigmap/overridden\ndeployment.apps/web", managed())
	e.run(append(unjoin, "--cluster-kubeconfig", e.kubeconfig(member1), "--remove-workloads")...)
	e.wantSame("what still has Karmada's label", "", managed())

	e.kubectl(member1, "-n", "rejoin", "patch", "configmap", "changed", "-p", `{"data":{"key":"new"}}`)
	e.kubectl(member1, "-n", "rejoin", "delete", "configmap", "deleted")
	conflicts := []string{"ConfigMap rejoin/changed would be overwritten in data.key", "ConfigMap rejoin/deleted would be created again", "change 2 objects"}
	e.try(append(join, "--dry-run")...).wantCode(3).wantText(conflicts...)
	e.try(append(join, "--yes")...).wantCode(3).wantText(conflicts...).wantText("--overwrite")
	listed := e.writeFile("listed.yaml", settingsHeader+fmt.Sprintf("  members: [{name: member1, kubeconfig: %q}]", e.kubeconfig(member1)))
	e.tryDiff(e.flags(unhurried, "--config", listed)...).wantCode(3).wantText(conflicts[0])
	e.wantSame("the members", "", e.kubectl(karmada, "get", "clusters", "-o", "name"))
	e.wantSame("the member's value", "new", e.fieldOf(member1, "rejoin", "configmap/changed", "{.data.key}"))

	e.run(append(join, "--overwrite")...).wantText(conflicts[0])
	e.awaitField(member1, "rejoin", "configmap/changed", "{.data.key}", "old")
	e.kubectl(karmada, "-n", "rejoin", "set", "env", "deployment/web", "JOIN=second")
	e.awaitField(member1, "rejoin", "deployment/web", "{..env[0].value}", "second")
}

func exportHasJoinedMembers(e *env) {
	e.kubectl(karmada, "label", "cluster", member1, "tier=gold")
	exported := e.run("config", "export", "--progress=plain").wantText("name: member1", "region: eu", "tier: gold").stdout
	withKubeconfig := func(path string) []string {
		return []string{"--config", e.writeFile("exported.yaml", strings.Replace(exported, "context: member1", "kubeconfig: "+path, 1))}
	}
	e.run("install", "--yes") // it adds the new namespaces to the role of an earlier case
	e.tryDiff(withKubeconfig(e.kubeconfig(member1))...).wantCode(0)
	closed := e.listen("0")
	must(e.t, closed.Close())
	down := e.editedKubeconfigOf(member1, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server = "https://" + closed.Addr().String()
	})
	e.tryDiff(withKubeconfig(down)...).wantCode(0).wantText("Only the labels of member1 were compared")
}
