//go:build e2e && linux

package e2e

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// newAPILab starts API servers with no kubelets. The host has a Node object, node1, so that checks have one to judge.
func newAPILab(t *testing.T, options lab.Options) *env {
	t.Helper()
	options.NoNodes = true
	e := newLab(t, options)
	e.addNodeObject(host, "node1", "")
	return e
}

// addNodeObject makes a Node that says it is Ready, until the test ends.
func (e *env) addNodeObject(cluster, name, providerID string) {
	e.t.Helper()
	nodes := e.client(cluster).CoreV1().Nodes()
	_, err := nodes.Create(e.t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Spec:       corev1.NodeSpec{ProviderID: providerID},
		Status: corev1.NodeStatus{
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: lab.HubIP}},
		},
	}, metav1.CreateOptions{})
	must(e.t, err)
	e.t.Cleanup(func() { must(e.t, nodes.Delete(context.Background(), name, metav1.DeleteOptions{})) })
	// Admission gives each new node a taint.
	_, err = nodes.Patch(e.t.Context(), name, types.MergePatchType, []byte(`{"spec": {"taints": null}}`), metav1.PatchOptions{})
	must(e.t, err)
}

// A labCase is one of several tests that take turns on a lab.
type labCase struct {
	name string
	run  func(*env)
}

func (e *env) runCases(cases ...labCase) {
	for _, c := range cases {
		e.t.Run(c.name, func(t *testing.T) { c.run(e.in(t)) })
	}
}

// behindProxy puts middleware before a cluster's API server, and returns a kubeconfig that leads through it.
// The middleware sees the token proxyToken; the cluster sees its admin.
func (e *env) behindProxy(cluster string, wrap func(api http.Handler) http.Handler) string {
	e.t.Helper()
	admin := e.restConfig(cluster)
	admin.NextProtos = []string{"http/1.1"} // for port-forwards
	target, err := url.Parse(admin.Host)
	must(e.t, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.Header.Del("Authorization")
	}}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy.Transport, err = rest.TransportFor(admin)
	must(e.t, err)
	server, trusted := e.serveTLS(wrap(proxy)), e.restConfig(host)
	return e.editedKubeconfigOf(cluster, func(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		cluster.Server, *user = server, clientcmdapi.AuthInfo{Token: proxyToken}
		cluster.CertificateAuthority, cluster.CertificateAuthorityData = trusted.CAFile, trusted.CAData
	})
}

const proxyToken = "for-the-proxy"

// editedKubeconfig returns the path of a changed copy of the host's kubeconfig.
func (e *env) editedKubeconfig(edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	e.t.Helper()
	return e.editedKubeconfigOf(host, edit)
}

func (e *env) editedKubeconfigOf(cluster string, edit func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
	e.t.Helper()
	file, err := clientcmd.LoadFromFile(e.kubeconfig(cluster))
	must(e.t, err)
	current := file.Contexts[file.CurrentContext]
	edit(file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo])
	content, err := clientcmd.Write(*file)
	must(e.t, err)
	return e.writeFile("edited-"+cluster+".config", string(content))
}

// actLikeOpenShift makes a cluster serve OpenShift's security group, and treat the pods of a namespace as restricted-v2 does:
// a named user or fsGroup is refused, and so is a hostPath. The others get a user from the namespace's range.
func (e *env) actLikeOpenShift(cluster, namespace string) {
	e.t.Helper()
	webhook := e.serveTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		var pod corev1.Pod
		if json.NewDecoder(r.Body).Decode(&review) != nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{
			Code: http.StatusForbidden, Message: "unable to validate against any security context constraint",
		}}
		hostPath := slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.HostPath != nil })
		if security := pod.Spec.SecurityContext; security.RunAsUser == nil && security.FSGroup == nil && !hostPath {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(
				`[{"op": "add", "path": "/spec/securityContext/runAsUser", "value": 1000660000}, {"op": "add", "path": "/spec/securityContext/fsGroup", "value": 1000660000}]`)}
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	e.addCRD(cluster, kube.OpenShiftSecurityGroup, "v1", "SecurityContextConstraints", "securitycontextconstraints")
	e.mutatePods(cluster, namespace, webhook)
}

// mutatePods sends the new pods of a namespace to a webhook, until the test ends.
func (e *env) mutatePods(cluster, namespace, webhook string) {
	e.t.Helper()
	ca, err := os.ReadFile(e.CAFile())
	must(e.t, err)
	e.apply(cluster, fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: %s}, webhooks: [{
  name: pods.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}},
  rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}]}`, namespace, webhook, base64.StdEncoding.EncodeToString(ca)))
	hooks := e.client(cluster).AdmissionregistrationV1().MutatingWebhookConfigurations()
	e.t.Cleanup(func() { must(e.t, hooks.Delete(context.Background(), namespace, metav1.DeleteOptions{})) })
}

// addCRD makes a cluster serve a cluster-scoped kind with any fields.
func (e *env) addCRD(cluster, group, version, kind, plural string) {
	e.t.Helper()
	e.apply(cluster, fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[4]s.%[1]s}, spec: {
  group: %[1]s, scope: Cluster, names: {kind: %[3]s, plural: %[4]s},
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, group, version, kind, plural))
	e.eventuallyShows(group, cluster, "get", "--raw", "/apis/"+group)
}
