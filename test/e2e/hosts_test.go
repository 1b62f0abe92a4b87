//go:build e2e && linux

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// unhurried keeps a busy machine from failing a test that is not about the clock.
const unhurried = "--wait-component-ready-timeout=6m"

func newCurveKey(t *testing.T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

// The host has its own DNS domain and only a tainted control-plane node. The user has no root and reaches no node.
func TestHostThatIsOutOfReach(t *testing.T) {
	root := newLab(t, lab.Options{ClusterDomain: "corp.example"})
	root.kubectl(host, "taint", "node", "node1", "node-role.kubernetes.io/control-plane:NoSchedule")
	reveal := root.hideNodes()
	e := root.withoutRoot()
	ca := e.newOwnCA("own root", newCurveKey(t), nil)
	nodePort := e.nodeAddress("node1", "32443")
	change := func(e *env, args ...string) *process {
		return e.start(append([]string{"install", "--yes", "-n", "fleet"}, args...)...)
	}

	out := e.install(append(e.ownCAFlags(ca), unhurried, "-n", "fleet", "--cert-external-dns", "Karmada.Example.com", "--cert-external-ip", "192.0.2.7,2001:db8::7")...)
	out.wantText("cannot reach https://"+nodePort, "port-forward")
	if file, err := os.Stat(e.kubeconfig(karmada)); err != nil || file.Mode().Perm() != 0o600 || !strings.HasPrefix(e.kubeconfig(karmada), filepath.Join(e.home, ".karmada")) {
		t.Errorf("the kubeconfig %s is not private to the user: %v, %v", e.kubeconfig(karmada), file, err)
	}
	reveal()

	t.Run("NodePort with more names, the detected domain and the user's CA", func(t *testing.T) {
		e := e.in(t)
		e.wantEndpoint(out, "https://"+nodePort)
		e.wantWorkingAPI()
		served := e.servedCertificate()
		must(t, served.CheckSignatureFrom(ca.certificate))
		for _, name := range []string{"karmada.example.com", "192.0.2.7", "2001:db8::7", "karmada-apiserver.fleet.svc.corp.example"} {
			must(t, served.VerifyHostname(name))
		}
	})

	t.Run("an advertised URL with another port", func(t *testing.T) {
		e := e.in(t)
		e.balance("8443", nodePort)
		url := "https://" + lab.HubIP + ":8443"
		e.wantEndpoint(change(e, "--karmada-apiserver-advertise-url", url).wait().wantCode(0), url)
		e.wantWorkingAPI()
		if info := e.kubectl(karmada, "-n", "kube-public", "get", "configmap", "cluster-info", "-o", "yaml"); !strings.Contains(info, url) {
			t.Errorf("cluster-info sends members elsewhere:\n%s", info)
		}
	})

	t.Run("ClusterIP", func(t *testing.T) {
		e := e.in(t)
		out := change(e, "--karmada-apiserver-service-type=ClusterIP", "--karmada-apiserver-advertise-url=").wait().wantCode(0)
		e.wantEndpoint(out.wantText("port-forward"), "https://karmada-apiserver.fleet.svc:5443")
		if got := e.kubectl(host, "-n", "fleet", "get", "service", "karmada-apiserver", "-o", "jsonpath={.spec.type}{.spec.ports[0].nodePort}"); got != "ClusterIP" {
			t.Errorf("the Service is %s", got)
		}
		// The two commands that the summary gives.
		forward := e.spawn(e.command("kubectl", "port-forward", "-n", "fleet", "service/karmada-apiserver", "5443"))
		defer forward.signal(os.Kill)
		e.eventuallyShows("fleet", karmada, "get", "namespaces", "--server", "https://127.0.0.1:5443")
	})

	t.Run("LoadBalancer", func(t *testing.T) {
		e := e.in(t)
		install := change(e, "--karmada-apiserver-service-type=LoadBalancer", "--port=31443", "--karmada-apiserver-service-annotations=example.com/ports=80,443")
		waitEvent(install, func(step event.Step) bool { return strings.Contains(step.Detail, "no load balancer address") })
		e.balance("5443", e.nodeAddress("node1", "31443"))
		e.kubectl(host, "-n", "fleet", "patch", "service", "karmada-apiserver", "--subresource=status", "-p", fmt.Sprintf(`{"status":{"loadBalancer":{"ingress":[{"ip":%q}]}}}`, lab.HubIP))
		e.wantEndpoint(install.wait().wantCode(0), "https://"+lab.HubIP+":5443")
		e.wantWorkingAPI()
		if got := e.kubectl(host, "-n", "fleet", "get", "service", "karmada-apiserver", "-o", `jsonpath={.metadata.annotations.example\.com/ports}`); got != "80,443" {
			t.Errorf("the annotation is %q", got)
		}
	})
}

func TestHostWithIPv6OnlyAndEtcdOnEmptyDir(t *testing.T) {
	e := newLab(t, lab.Options{IPv6: true})
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	ca := e.newOwnCA("own RSA root", key, nil)

	out := e.install(append(e.ownCAFlags(ca), unhurried, "--etcd-storage-mode", "emptydir")...)
	e.wantEndpoint(out, "https://"+e.nodeAddress("node1", "32443"))
	e.wantWorkingAPI()
	must(t, e.servedCertificate().CheckSignatureFrom(ca.certificate))
	if !slices.ContainsFunc(eventsOf[event.Notice](out), func(n event.Notice) bool {
		return n.Level == event.LevelWarning && strings.Contains(n.Text, "emptyDir")
	}) {
		t.Errorf("no warning about emptyDir: %s", out)
	}
	for _, pod := range e.pods(host, "karmada-system") {
		if pod.Labels["app"] != "" && !strings.Contains(pod.Status.PodIP, ":") {
			t.Errorf("pod %s has the address %q", pod.Name, pod.Status.PodIP)
		}
	}
}

func TestHostWithTwoInstalls(t *testing.T) {
	first := newLab(t, lab.Options{})
	second := first.in(t)
	root := first.newOwnCA("own root", newCurveKey(t), nil)

	// A claim under restricted Pod Security, and an intermediate CA.
	first.apply(host, "{apiVersion: v1, kind: Namespace, metadata: {name: first, labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	first.onNode("node1", "mkdir", "-p", "-m", "777", "/var/lib/volume") // as a provisioner would
	first.staticVolume("/var/lib/volume")
	intermediate := first.newOwnCA("own intermediate", newCurveKey(t), root)
	first.install(append(first.ownCAFlags(intermediate), unhurried, "-n", "first", "--etcd-storage-mode=PVC", "--storage-classes-name=manual")...)
	first.wantWorkingAPI()
	first.onNode("node1", "test", "-d", "/var/lib/volume/member")
	must(t, first.servedCertificate().CheckSignatureFrom(intermediate.certificate))

	t.Run("the intermediate's root gives no login", func(t *testing.T) {
		stranger, err := root.Issue(pki.Request{CommonName: "stranger", Groups: []string{"system:masters"}, Client: true}, time.Hour, time.Now())
		must(t, err)
		config := first.restConfig(karmada)
		config.CertData, config.KeyData = stranger.Cert, stranger.Key
		_, err = kubernetes.NewForConfigOrDie(config).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		if !apierrors.IsUnauthorized(err) && !apierrors.IsForbidden(err) {
			t.Errorf("want a refusal, got %v", err)
		}
	})

	// An external etcd with mutual TLS.
	second.install(append(second.startOwnEtcd(root), unhurried, "-n", "second", "--external-etcd-key-prefix=/second")...)
	second.wantWorkingAPI()
	if sets := second.kubectl(host, "-n", "second", "get", "statefulsets", "-o", "name"); sets != "" {
		t.Errorf("with an external etcd, the install has %s", sets)
	}

	t.Run("they are apart", func(t *testing.T) {
		if first.kubeconfig(karmada) == second.kubeconfig(karmada) || first.restConfig(karmada).Host == second.restConfig(karmada).Host {
			t.Fatalf("both use %s or %s", first.kubeconfig(karmada), first.restConfig(karmada).Host)
		}
		note := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "note"}}
		for _, e := range []*env{first, second} { // a shared store would refuse the second
			_, err := e.client(karmada).CoreV1().ConfigMaps("default").Create(t.Context(), note, metav1.CreateOptions{})
			must(t, err)
		}
	})

	t.Run("a rerun needs none of the files", func(t *testing.T) {
		must(t, os.RemoveAll(filepath.Join(first.home, "etcd")))
		must(t, os.RemoveAll(filepath.Join(first.home, "own")))
		second.in(t).wantQuietRerun("second")
		first.in(t).wantQuietRerun("first")
	})
}
