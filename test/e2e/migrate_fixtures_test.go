//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// runMigrationCases has a push member and a pull member.
func runMigrationCases(t *testing.T, cases ...promoteCase) {
	runOnTwoMembers(t, "pull", cases)
}

// shopYAML is a whole application. Each node port can be in the control plane once.
func (e *env) shopYAML(namespace string, nodePort int) string {
	e.t.Helper()
	text, err := os.ReadFile("testdata/shop.yaml")
	must(e.t, err)
	return strings.NewReplacer("NAMESPACE", namespace, "IMAGE", lab.AlpineImage, "NODE_PORT", strconv.Itoa(nodePort)).Replace(string(text))
}

// shopVolumeYAML is what a provisioner would make for the application's database.
func shopVolumeYAML(namespace string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {storageClassName: %[1]s, capacity: {storage: 1Gi},
  accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/%[1]s, type: DirectoryOrCreate}}}`, namespace)
}

// podsOf waits until a namespace has that many pods, all running, and returns their UIDs and restarts.
func (e *env) podsOf(member, namespace string, count int) (pods string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%s runs %d pods in %s", member, count, namespace), func() error {
		pods = e.kubectl(member, "-n", namespace, "get", "pods", "-o",
			`jsonpath={range .items[*]}{.metadata.name} {.metadata.uid} {.status.phase}{.metadata.deletionTimestamp} {.status.containerStatuses[0].restartCount};{end}`)
		if strings.Count(pods, " Running ") != count || strings.Count(pods, ";") != count {
			return fmt.Errorf("it has %s", pods)
		}
		return nil
	})
	return pods
}

const applicationKinds = "configmaps,secrets,serviceaccounts,roles,rolebindings,deployments,statefulsets,services,ingresses,hpa,pdb,cronjobs,networkpolicies,pvc"

// contentOf has a line for each object of a namespace and for the Namespace: its identity and all that a user has set.
func (e *env) contentOf(member, namespace string) string {
	e.t.Helper()
	return e.describeObjects(member, namespace, "{.metadata.uid}{.metadata.deletionTimestamp} {.spec}{.data}{.rules}{.subjects}")
}

// marksOf is the same for labels and annotations.
func (e *env) marksOf(member, namespace string) string {
	e.t.Helper()
	return e.describeObjects(member, namespace, "{.metadata.labels} {.metadata.annotations}")
}

func (e *env) describeObjects(member, namespace, fields string) string {
	e.t.Helper()
	e.awaitField(member, namespace, "configmap/kube-root-ca.crt", "{.metadata.name}", "kube-root-ca.crt")
	e.awaitField(member, namespace, "serviceaccount/default", "{.metadata.name}", "default")
	return e.fieldOf(member, "", "namespace/"+namespace, fields) + "\n" +
		e.kubectl(member, "-n", namespace, "get", applicationKinds, "-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name} `+fields+`{"\n"}{end}`)
}

func (e *env) wantNoMarks(member, namespace string) {
	e.t.Helper()
	for line := range strings.Lines(e.marksOf(member, namespace)) {
		if strings.Contains(line, "karmada") {
			e.t.Fatalf("%s still has a mark of Karmada's on %s", member, line)
		}
	}
}

// worksIn lists the Works for a namespace and its objects, in the execution namespace of one member or, with "", of all.
func (e *env) worksIn(member, namespace string) (found []string) {
	e.t.Helper()
	const manifest = "{.spec.workload.manifests[0].metadata"
	for line := range strings.Lines(e.listing(karmada, "works", " karmada-es-"+member, manifest+".namespace}/"+manifest+".name}")) {
		if _, object, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(line, "Work ")), " "); object == "/"+namespace || strings.HasPrefix(object, namespace+"/") {
			found = append(found, line)
		}
	}
	return found
}

// policiesFor lists the policies that karmada-install made, and that select something of a namespace.
func (e *env) policiesFor(kinds, namespace string) (found []string) {
	e.t.Helper()
	for line := range strings.Lines(e.listing(karmada, kinds, "/", `made={.metadata.annotations.install\.karmada\.io/promotion} {.spec.resourceSelectors}`)) {
		// Another case's policy may select an object that has this namespace's name.
		selects := strings.Contains(line, `"namespace":`+strconv.Quote(namespace)) || strings.Contains(line, `"kind":"Namespace","name":`+strconv.Quote(namespace))
		if fields := strings.Fields(line); fields[2] != "made=" && selects {
			found = append(found, fields[0]+" "+strings.TrimPrefix(fields[1], "/"))
		}
	}
	return found
}

const (
	propagationKinds = "clusterpropagationpolicies,propagationpolicies"
	overrideKinds    = "clusteroverridepolicies,overridepolicies"
)

// wantNothingInKarmada fails if the control plane has the Namespace, or a Work, binding or policy of karmada-install's for it.
func (e *env) wantNothingInKarmada(namespace string) {
	e.t.Helper()
	e.wantSame("what the control plane has of "+namespace, "", strings.Join(slices.Concat(e.worksIn("", namespace), e.policiesFor(propagationKinds+","+overrideKinds, namespace)), "\n")+
		e.fieldOf(karmada, "", "namespace/"+namespace, "{.metadata.name}")+e.fieldOf(karmada, "", "clusterresourcebinding/"+namespace+"-namespace", "{.metadata.name}"))
}

func promoteAllArgs(namespace, members string, more ...string) []string {
	return append([]string{"promote", "--all", "-n", namespace, "-C", members, noTimeout}, more...)
}

func demoteArgs(namespace string, more ...string) []string {
	return append([]string{"demote", "-n", namespace, "--yes", noTimeout}, more...)
}
