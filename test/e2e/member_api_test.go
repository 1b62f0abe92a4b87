//go:build e2e && linux

package e2e

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// The second member stands in for Karmada's API: it has Karmada's CRDs, and nothing that acts on them.
func TestAPIMembers(t *testing.T) {
	e := newAPILab(t, lab.Options{Members: 2})
	e.karmadaConfig = e.kubeconfig(member2)
	archive, err := crds.Open(e.Cache.CRDs(lab.KarmadaVersion))
	must(t, err)
	var definitions []string
	for _, definition := range archive.Definitions {
		manifest, err := json.Marshal(definition)
		must(t, err)
		definitions = append(definitions, string(manifest))
	}
	e.apply(karmada, strings.Join(definitions, "\n"))
	e.addCRD(karmada, "cluster.karmada.io", "v1alpha1", "Cluster", "clusters")
	e.environ = append(e.environ, "KUBECONFIG="+e.karmadaConfig)
	e.runCases(
		labCase{"a proxy that refuses is named", joinThroughRefusingProxy},
		labCase{"a pull join needs a node", pullJoinWithoutNode},
		labCase{"an agent that cannot be read is not called foreign", pullJoinWithFewPermissions},
		labCase{"a pull join that fails can be undone", undoFailedPullJoin},
		labCase{"joining again clears settings and renews tokens", joinAgain},
		labCase{"promote plans and changes nothing", planPromotion},
	)
}

func joinThroughRefusingProxy(e *env) {
	proxy := e.newServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) }))
	proxy.Start()
	karmadaAddress, err := url.Parse(e.restConfig(karmada).Host)
	must(e.t, err)
	e.environ = append(slices.Clone(e.environ), "HTTPS_PROXY="+proxy.URL, "NO_PROXY="+karmadaAddress.Hostname())
	e.try(e.joinArgs(member1)...).wantCode(3).wantText("proxy "+proxy.Listener.Addr().String(), "NO_PROXY")
}

func pullJoinWithoutNode(e *env) {
	e.try(e.joinArgs(member1, "--mode", "pull")...).wantCode(3).wantText("it has no nodes", "--mode push")
	e.wantSame("Karmada's objects on the member", "", e.listing(member1, "namespaces,clusterroles", "karmada", ""))
}

func pullJoinWithFewPermissions(e *env) {
	kubeconfig := e.behindProxy(member1, func(api http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "/secrets/") {
				w.WriteHeader(http.StatusForbidden)
				return
			}
			api.ServeHTTP(w, r)
		})
	})
	e.try("join", member1, "--mode", "pull", "--cluster-kubeconfig", kubeconfig).wantCode(3).wantText("cannot read the agent's Secret")
}

// With no signer behind this API, the join stops at the agent's certificate.
func undoFailedPullJoin(e *env) {
	e.addNodeObject(member1, "node1", "")
	join := e.start(e.joinArgs(member1, "--mode", "pull", "--pull-via", "none", "--karmada-agent-image", "karmada/karmada-agent:v1.16.3")...)
	join.waitCause("authorize", "sign the agent's certificate")
	join.giveUp().wantText("does not renew its certificate", "v1.16.4")

	e.try("unjoin", member1).wantCode(3).wantText("did not finish", "--cluster-kubeconfig")
	e.try("unjoin", member1, "--cluster-kubeconfig", e.kubeconfig(host)).wantCode(3).wantText("not the one that joined")
	e.run("unjoin", member1, "--cluster-kubeconfig", e.kubeconfig(member1))
	e.awaitNoTrace(member1)
	e.try("unjoin", member1).wantCode(3).wantText("no member named")
}

// joinAsReady runs a push join, and reports the member as Ready in the control plane's place.
func (e *env) joinAsReady(kubeconfig string, args ...string) *outcome {
	e.t.Helper()
	join := e.start(append([]string{"join", member1, "--cluster-kubeconfig", kubeconfig}, args...)...)
	join.waitStep("ready", event.StepRunning)
	e.kubectl(karmada, "patch", "cluster", member1, "--type=merge", "-p",
		`{"status": {"kubernetesVersion": "v1.34.0", "conditions": [{"type": "Ready", "status": "True", "reason": "Test", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}]}}`)
	return join.wait().wantCode(0)
}

func joinAgain(e *env) {
	settings := func() string {
		return e.fieldOf(karmada, "", "cluster/"+member1, "{.spec.insecureSkipTLSVerification}/{.spec.provider}/{.spec.region}/{.spec.zones[*]}/{.spec.taints[*].key}")
	}
	e.joinAsReady(e.editedKubeconfigOf(member1, func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.InsecureSkipTLSVerify, cluster.CertificateAuthority, cluster.CertificateAuthorityData = true, "", nil
	}), "--cluster-provider=acme", "--cluster-region=eu", "--cluster-zones=a,b")
	e.kubectl(karmada, "patch", "cluster", member1, "--type=merge", "-p", `{"spec": {"taints": [{"key": "mine", "effect": "NoSchedule"}]}}`)
	e.wantSame("the settings", "true/acme/eu/a b/mine", settings())

	e.joinAsReady(e.kubeconfig(member1), "--cluster-region=", "--cluster-zones=").wantText("Restart karmada-controller-manager")
	e.wantSame("the settings", "false/acme///mine", settings())

	e.kubectl(member1, "-n", "karmada-cluster", "delete", "serviceaccount", "karmada-"+member1)
	e.awaitGone(member1, "karmada-cluster", "secret/karmada-"+member1)
	e.joinAsReady(e.kubeconfig(member1))
	e.wantSame("the token", e.fieldOf(member1, "karmada-cluster", "secret/karmada-"+member1, "{.data.token}"), e.fieldOf(karmada, "karmada-cluster", "secret/"+member1, "{.data.token}"))
}

func planPromotion(e *env) {
	const namespace = "shop"
	e.joinAsReady(e.kubeconfig(member1))
	e.apply(member1, namespaceYAML(namespace)+configMapYAML(namespace, "settings", "one")+deploymentYAML(namespace, "web", 0, "settings"))
	before := e.onMember(member1, namespace)
	plan := promoteArgs("deploy", "web", namespace, "--dry-run", "--progress=plain", "--cluster-kubeconfig", e.kubeconfig(member1))

	e.try(plan...).wantCode(3).wantText("Namespace " + namespace + " is not in the control plane")
	e.run(append(plan, "-d")...).wantText("└─ ConfigMap " + namespace + "/settings: create")
	e.wantSame("the control plane", "", e.inKarmada(namespace))
	e.wantSame("the member", before, e.onMember(member1, namespace))
}
