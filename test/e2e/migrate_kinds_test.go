//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// notPromotable are the kinds that Karmada ignores, or that describe one cluster.
var notPromotable = []string{
	"events", "events.events.k8s.io", "leases.coordination.k8s.io", "nodes", "csinodes.storage.k8s.io", "volumeattachments.storage.k8s.io",
	"csistoragecapacities.storage.k8s.io", "resourceslices.resource.k8s.io", "ipaddresses.networking.k8s.io", "servicecidrs.networking.k8s.io",
	"certificatesigningrequests.certificates.k8s.io",
}

func migrateEveryKind(e *env, namespace string) {
	text, err := os.ReadFile("testdata/kinds.yaml")
	must(e.t, err)
	file := e.writeFile(namespace+".yaml", strings.NewReplacer("NAMESPACE", namespace, "IMAGE", lab.AlpineImage).Replace(string(text)))
	e.apply(member1, namespaceYAML(namespace))
	e.awaitField(member1, namespace, "serviceaccount/default", "{.metadata.name}", "default")
	objects := strings.Fields(e.kubectl(member1, "create", "-f", file, "-o", "name"))

	// Namespaces come with their objects, and another case has a CRD.
	covered := slices.Concat(notPromotable, []string{"namespaces", "customresourcedefinitions.apiextensions.k8s.io"})
	for _, object := range strings.Fields(e.kubectl(member1, "get", "-f", file, "-o", "jsonpath={range .items[*]}{.apiVersion}/{.kind} {end}")) {
		cut := strings.LastIndex(object, "/")
		resource, _ := meta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(object[:cut], object[cut+1:]))
		covered = append(covered, resource.GroupResource().String())
	}
	for _, resource := range strings.Fields(e.kubectl(member1, "api-resources", "--verbs=create,update", "-o", "name")) {
		if !slices.Contains(covered, resource) && !strings.HasSuffix(resource, ".example.com") {
			e.t.Errorf("testdata/kinds.yaml has no %s", resource)
		}
	}
	pods := e.podsOf(member1, namespace, 1)
	e.awaitField(member1, "", "pv/"+namespace, "{.status.phase}", "Available")
	state := func() string {
		return e.kubectl(member1, "get", "-f", file, "-o",
			`jsonpath={range .items[*]}{.kind} {.metadata.uid}{.metadata.deletionTimestamp} {.metadata.labels} {.metadata.annotations} {.spec}{.data}{.rules}{.webhooks}{"\n"}{end}`)
	}
	before := state()

	promote := slices.Concat([]string{"promote"}, objects, []string{"-n", namespace, "-C", member1, "-d", noTimeout})
	refused := e.try(promote...).wantCode(3)
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration", "ValidatingAdmissionPolicyBinding", "FlowSchema", "ClusterRoleBinding"} {
		refused.wantText(kind + " " + namespace + " would also act in the control plane")
	}
	e.run(append(promote, "--overwrite")...)
	e.wantSame("the objects that Karmada manages", strconv.Itoa(len(objects)), strconv.Itoa(strings.Count(state(), `"karmada.io/managed":"true"`)))

	e.run(slices.Concat(demoteArgs(namespace, "-d"), objects)...)
	e.wantNothingInKarmada(namespace)
	e.wantSame("the templates", "", e.kubectl(karmada, "get", "-f", file, "--ignore-not-found", "-o", "name"))
	e.wantSame("the objects", before, state())
	e.wantSame("the pod", pods, e.podsOf(member1, namespace, 1))
}

// idleDeploymentYAML has no replicas, but requests resources.
func idleDeploymentYAML(namespace string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: idle}, spec: {replicas: 0, selector: {matchLabels: {app: idle}},
  template: {metadata: {labels: {app: idle}}, spec: {containers: [{name: main, image: none, resources: {requests: {cpu: 5m}}}]}}}}`, namespace)
}

func refuseInThePlan(e *env, namespace string) {
	longName := strings.Repeat("b", 250)
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, longName, "one")+configMapYAML(namespace, "fine", "one")+strings.ReplaceAll(`
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: NS, name: "team::reader"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: NS, name: "Dev_Team@corp"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: NS, name: "a:b"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {namespace: NS, name: "a.b"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: NS}}]}}
---
{apiVersion: v1, kind: Secret, metadata: {namespace: NS, name: issued, annotations: {cert-manager.io/certificate-name: web}}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: NS, name: leader}}
---
`, "NS", namespace)+idleDeploymentYAML(namespace))
	for cause, objects := range map[string][]string{
		"would have 260 characters":           {"cm", "fine", longName},
		`would be "team..reader-role"`:        {"role/team::reader"},
		`would be "dev_team@corp-role"`:       {"role/Dev_Team@corp"},
		"would give one binding":              {"role", "a:b", "a.b"},
		"its aggregationRule keeps it":        {"clusterrole", namespace},
		"cert-manager keeps it":               {"secret", "issued"},
		"would place it on no member":         {"deploy", "idle"},
		"Karmada never propagates this kind":  {"lease", "leader"},
		"it describes one cluster only":       {"node", member1 + "-node"},
		"every cluster creates its own":       {"clusterrole", "cluster-admin"},
		"Karmada cannot propagate ConfigMap ": {"--all"},
	} {
		e.try(slices.Concat([]string{"promote", "-n", namespace, "-C", member1, "-d", "--overwrite"}, objects)...).wantCode(3).wantText(cause)
	}
	e.wantNothingInKarmada(namespace)
}

// The control plane refuses the object's binding, which no plan can know.
func showKarmadasOwnFailure(e *env, namespace string) {
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "unbound", "one"))
	e.apply(karmada, fmt.Sprintf(`apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [work.karmada.io], apiVersions: ["*"], resources: [resourcebindings], operations: [CREATE]}]}
  validations: [{expression: "object.metadata.name != 'unbound-configmap'", message: no binding for this one}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, namespace))
	probe := e.writeFile(namespace+".yaml", "{apiVersion: work.karmada.io/v1alpha2, kind: ResourceBinding, metadata: {namespace: default, name: unbound-configmap}, spec: {resource: {apiVersion: v1, kind: ConfigMap, name: unbound}}}")
	e.eventually("the admission policy takes effect", func() error {
		if out := e.tryKubectl(karmada, "create", "--dry-run=server", "-f", probe); !strings.Contains(out.stderr, "no binding for this one") {
			return fmt.Errorf("%s", out)
		}
		return nil
	})

	running := e.start(promoteArgs("cm", "unbound", namespace, "-d")...)
	shown := waitEvent(running, func(step event.Step) bool { return strings.Contains(step.Detail, "no binding for this one") })
	if !strings.Contains(shown.Detail, "ApplyPolicyFailed") || shown.Hint == "" {
		e.t.Errorf("the step shows %+v", shown)
	}
	e.kubectl(karmada, "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", namespace)
	running.wait().wantCode(0)
}

// The member's Services are all IPv6. The install refuses other objects, until the command in the hint has changed it.
func TestMigrationNeedsOtherSettings(t *testing.T) {
	e := newLab(t, lab.Options{IPv6: true, Members: 1, MemberNodes: 1})
	e.install("--karmada-apiserver-extra-args=--service-node-port-range=30000-32000", "--karmada-apiserver-extra-args=--event-ttl=2h")
	e.run(e.joinArgs(member1)...)
	e.kubectl(member1, "create", "service", "clusterip", "plain", "--tcp=80")
	e.kubectl(member1, "create", "service", "clusterip", "headless", "--clusterip=None")
	e.kubectl(member1, "create", "service", "nodeport", "high", "--tcp=80", "--node-port=32700")
	before := e.contentOf(member1, "default")

	promote := []string{"promote", "service", "plain", "headless", "high", "-n", "default", "-C", member1, noTimeout}
	refused := e.try(promote...).wantCode(3).wantText("node port 32700 of Service default/high is outside", "--service-node-port-range=30000-32700", "--event-ttl=2h")
	e.paste(commandIn(t, refused.result().Error.Hint)).wantCode(0)
	e.run(promote...)
	e.wantManaged("default", "service/plain", "service/headless", "service/high")
	e.wantSame("the Services", before, e.contentOf(member1, "default"))

	e.apply(member1, idleDeploymentYAML("default"))
	e.run(promoteAllArgs("default", member1)...).wantText("Deployment default/idle stays with the member")
	promote = promoteArgs("deploy", "idle", "default")
	e.paste(commandIn(t, e.try(promote...).wantCode(3).result().Error.Hint)).wantCode(0)
	e.run(promote...)
	e.wantManaged("default", "deployment/idle")
}
