//go:build e2e && linux

package e2e

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/keyutil"

	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// nodeAddress is a node's IP address with a port.
func (e *env) nodeAddress(name, port string) string {
	e.t.Helper()
	node, err := e.Node(name)
	must(e.t, err)
	return net.JoinHostPort(node.IP.String(), port)
}

// balance stands in for a load balancer or NAT: it passes each connection to the first backend that takes it.
func (e *env) balance(port string, backends ...string) {
	e.t.Helper()
	listener := e.listen(port)
	pass := func(client net.Conn) {
		defer client.Close()
		for _, backend := range backends {
			if server, err := e.Dial(e.t.Context(), "tcp", backend); err == nil {
				go func() { _, _ = io.Copy(server, client); server.Close() }()
				_, _ = io.Copy(client, server)
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go pass(client)
		}
	}()
}

// wantEndpoint checks the address in the result and in the kubeconfig.
func (e *env) wantEndpoint(out *outcome, want string) {
	e.t.Helper()
	if reported, written := out.result().Outputs["endpoint"], e.restConfig(karmada).Host; reported != want || written != want {
		e.t.Fatalf("the result names %s and the kubeconfig %s, want %s", reported, written, want)
	}
}

// wantWorkingAPI goes through the kubeconfig's own address to the API server and the aggregated one.
func (e *env) wantWorkingAPI() {
	e.t.Helper()
	e.eventually("the kubeconfig works", func() error {
		return e.client(karmada).RESTClient().Get().AbsPath("/apis/cluster.karmada.io/v1alpha1/clusters").Timeout(20 * time.Second).Do(e.t.Context()).Error()
	})
}

// servedCertificate is what the kubeconfig's address presents, unverified.
func (e *env) servedCertificate() *x509.Certificate {
	e.t.Helper()
	address, err := url.Parse(e.restConfig(karmada).Host)
	must(e.t, err)
	conn, err := e.Dial(e.t.Context(), "tcp", address.Host)
	must(e.t, err)
	client := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
	defer client.Close()
	must(e.t, client.HandshakeContext(e.t.Context()))
	return client.ConnectionState().PeerCertificates[0]
}

// hostFingerprint changes when any object of an install is edited or any of its pods is replaced.
func (e *env) hostFingerprint(namespace string) string {
	e.t.Helper()
	list := func(kinds, field string) string {
		return e.kubectl(host, "-n", namespace, "get", kinds, "-o", `jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.`+field+`}{"\n"}{end}`)
	}
	return strings.Join([]string{list("deployments,statefulsets,pdb", "generation"), list("secrets,services,configmaps,pvc", "resourceVersion"), list("pods", "uid")}, "\n")
}

// wantQuietRerun runs the install with no settings, so that it has only what the host stored.
func (e *env) wantQuietRerun(namespace string) {
	e.t.Helper()
	e.eventually("the helper pods are gone", func() error {
		for _, pod := range e.pods(host, namespace) {
			if pod.DeletionTimestamp != nil || pod.Labels["app"] == "" {
				return fmt.Errorf("pod %s remains", pod.Name)
			}
		}
		return nil
	})
	before := e.hostFingerprint(namespace)
	out := e.run("install", "--yes", "--namespace", namespace)
	after := strings.Split(e.hostFingerprint(namespace), "\n")
	for line := range strings.SplitSeq(before, "\n") {
		if !slices.Contains(after, line) {
			e.t.Errorf("the rerun changed %s", line)
		}
	}
	for _, notice := range eventsOf[event.Notice](out) {
		if strings.HasPrefix(notice.Text, "Changing ") {
			e.t.Errorf("the rerun says: %s", notice.Text)
		}
	}
}

// An ownCA is a certificate authority of the user's.
type ownCA struct {
	pki.Pair
	certificate *x509.Certificate
	key         crypto.Signer
}

// newOwnCA makes a root, or with a parent an intermediate whose Cert holds the whole chain.
func (e *env) newOwnCA(name string, key crypto.Signer, parent *ownCA) *ownCA {
	e.t.Helper()
	ca := &ownCA{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(48 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	if parent == nil {
		parent = ca
	}
	der, err := x509.CreateCertificate(rand.Reader, ca.certificate, parent.certificate, key.Public(), parent.key)
	must(e.t, err)
	ca.certificate, err = x509.ParseCertificate(der)
	must(e.t, err)
	ca.Cert = append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), parent.Cert...)
	ca.Key, err = keyutil.MarshalPrivateKeyToPEM(key)
	must(e.t, err)
	return ca
}

// ownCAFlags names the files as people do: one under ~ and one by a relative path.
func (e *env) ownCAFlags(ca *ownCA) []string {
	e.t.Helper()
	e.writeFile("own/ca.crt", string(ca.Cert))
	e.writeFile("own/ca.key", string(ca.Key))
	return []string{"--ca-cert-file=~/own/ca.crt", "--ca-key-file", "own/ca.key"}
}

// staticVolume offers a node's directory as a volume of the class "manual".
func (e *env) staticVolume(directory string) {
	e.t.Helper()
	e.apply(host, fmt.Sprintf(`
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: manual}
provisioner: kubernetes.io/no-provisioner
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: manual}
spec:
  storageClassName: manual
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: %q, type: DirectoryOrCreate}
`, directory))
}

// startOwnEtcd runs an etcd that demands client certificates, and returns the flags that lead to it.
func (e *env) startOwnEtcd(ca *ownCA) []string {
	e.t.Helper()
	address := e.nodeAddress("node1", "12379")
	ip, _, _ := net.SplitHostPort(address)
	server, err := ca.Issue(pki.Request{CommonName: "own-etcd", Hosts: []string{ip}, Client: true}, time.Hour, time.Now())
	must(e.t, err)
	client, err := ca.Issue(pki.Request{CommonName: "karmada", Client: true}, time.Hour, time.Now())
	must(e.t, err)
	e.apply(host, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: own-etcd, namespace: default}
stringData: {ca.crt: %q, tls.crt: %q, tls.key: %q}
---
apiVersion: v1
kind: Pod
metadata: {name: own-etcd, namespace: default}
spec:
  hostNetwork: true
  containers:
  - name: etcd
    image: %s
    command: [/usr/local/bin/etcd, --data-dir=/data, --client-cert-auth, --trusted-ca-file=/tls/ca.crt, --cert-file=/tls/tls.crt, --key-file=/tls/tls.key]
    args: ["--listen-client-urls=https://%[5]s", "--advertise-client-urls=https://%[5]s"]
    volumeMounts: [{name: tls, mountPath: /tls}, {name: data, mountPath: /data}]
  volumes: [{name: tls, secret: {secretName: own-etcd}}, {name: data, emptyDir: {}}]
`, ca.Cert, server.Cert, server.Key, lab.EtcdImage, address))
	e.kubectl(host, "-n", "default", "wait", "pod/own-etcd", "--for=condition=Ready", "--timeout=4m")
	return []string{
		"--external-etcd-servers", "https://" + address,
		"--external-etcd-ca-cert-path", e.writeFile("etcd/ca.crt", string(ca.Cert)),
		"--external-etcd-client-cert-path", e.writeFile("etcd/client.crt", string(client.Cert)),
		"--external-etcd-client-key-path", e.writeFile("etcd/client.key", string(client.Key)),
	}
}

// eventuallyShows repeats a kubectl command until its output has the text.
func (e *env) eventuallyShows(text, cluster string, args ...string) {
	e.t.Helper()
	e.eventually("kubectl shows "+text, func() error {
		if out := e.tryKubectl(cluster, args...); !strings.Contains(out.stdout, text) {
			time.Sleep(2 * time.Second) // kubectl is costly to start
			return fmt.Errorf("%s", out)
		}
		return nil
	})
}
