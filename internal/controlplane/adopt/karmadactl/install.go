// Package karmadactl reads a control plane that karmadactl init made, as the record and the keys that karmada-install would have for it.
package karmadactl

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// certSecret holds all of karmadactl's certificates and keys.
const certSecret = manifests.SharedSecret

// Install is a running control plane that karmadactl made.
type Install struct {
	Record state.State
	Keys   pki.Keys
	// Findings name what an adoption leaves out. None is fatal.
	Findings []fault.Finding

	// obstacles are the settings that cannot be carried over.
	obstacles []string
}

func (in *Install) refusef(format string, args ...any) {
	in.obstacles = append(in.obstacles, fmt.Sprintf(format, args...))
}

// Read changes nothing. It refuses an install with anything that an adoption would lose.
func Read(ctx context.Context, host *kube.Cluster, namespace string) (*Install, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	workloads, err := readWorkloads(ctx, host, namespace)
	if err != nil {
		return nil, err
	}
	in := &Install{Record: state.State{Status: state.Unfinished, Operation: state.Adopt, HoldsData: true, Config: config.Default()}}
	c := &in.Record.Config
	c.Components.APIServer.Networking.Namespace = namespace
	in.readSettings(workloads)
	if !c.Etcd.IsExternal() {
		if err := in.readStorage(ctx, host); err != nil {
			return nil, kube.Unreachable(host, err)
		}
	}
	if len(in.obstacles) > 0 {
		return nil, fault.Refusef("this install cannot be adopted: %s", strings.Join(in.obstacles, "; ")).Hintf("Nothing was changed.")
	}
	admin, err := in.readKeys(ctx, host)
	if err != nil {
		return nil, err
	}
	if err := in.readAddress(ctx, host, admin); err != nil {
		return nil, err
	}
	in.Record.Verified = state.VersionsOf(c)
	return in, nil
}

// workload is a Deployment or etcd's StatefulSet.
type workload struct {
	replicas int32
	pod      corev1.PodTemplateSpec
}

func readWorkloads(ctx context.Context, host *kube.Cluster, namespace string) (map[config.Name]workload, error) {
	deployments, err := host.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, kube.Unreachable(host, err)
	}
	workloads, found := map[config.Name]workload{}, false
	for _, d := range deployments.Items {
		if tool := otherTool(&d); tool != "" && strings.HasSuffix(d.Name, "-aggregated-apiserver") {
			return nil, fault.Refusef("the Karmada in namespace %s belongs to %s, which would undo an adoption", namespace, tool).
				Hintf("adopt takes only what karmadactl init made. Install beside it with another --namespace, and move the members over.")
		}
		found = found || d.Name == string(config.NameAPIServer) && manifests.MadeByKarmadactl(&d)
		workloads[config.Name(d.Name)] = workload{*d.Spec.Replicas, d.Spec.Template}
	}
	if !found {
		return nil, fault.Refusef("namespace %s of %s has no Karmada that karmadactl init made", namespace, host.Context).Hintf("Choose its namespace with --namespace.")
	}
	set, err := host.AppsV1().StatefulSets(namespace).Get(ctx, string(config.NameEtcd), metav1.GetOptions{})
	if err == nil {
		workloads[config.NameEtcd] = workload{*set.Spec.Replicas, set.Spec.Template}
	} else if !apierrors.IsNotFound(err) {
		return nil, kube.Unreachable(host, err)
	}
	return workloads, nil
}

func otherTool(d *appsv1.Deployment) string {
	switch manager := d.Labels["app.kubernetes.io/managed-by"]; {
	case manager == "karmada-operator":
		return "Karmada's operator"
	case manager == "Helm" || d.Annotations["meta.helm.sh/release-name"] != "":
		return "Karmada's Helm chart"
	}
	return ""
}

// PodsOf selects the pods of one of karmadactl's workloads.
func PodsOf(name config.Name) string { return "app=" + string(name) }

// readKeys returns the admin's certificate and key.
func (in *Install) readKeys(ctx context.Context, host *kube.Cluster) (pki.Pair, error) {
	c := &in.Record.Config
	secret, err := host.CoreV1().Secrets(c.Namespace()).Get(ctx, certSecret, metav1.GetOptions{})
	if err != nil {
		return pki.Pair{}, fault.Refusef("cannot read the keys in Secret %s: %s", certSecret, fault.Reason(err))
	}
	theirs := pki.Keys{}
	theirs.AddFiles(secret.Data)
	admin := theirs["karmada"]
	// karmadactl signs tokens with the admin's key.
	in.Keys = pki.Keys{pki.ServiceAccount: {Key: admin.Key}}
	authorities := []pki.Name{pki.CA, pki.FrontProxyCA, pki.EtcdCA}
	if c.Etcd.IsExternal() {
		authorities = authorities[:2]
		if ca := theirs[pki.EtcdCA].Cert; len(ca) > 0 {
			in.Keys[pki.ExternalEtcdCA] = pki.Pair{Cert: ca}
		}
		if client := theirs["etcd-client"]; len(client.Cert) > 0 {
			in.Keys[pki.ExternalEtcdClient] = client
		}
	}
	for _, name := range authorities {
		if _, err := tls.X509KeyPair(theirs[name].Cert, theirs[name].Key); err != nil {
			return admin, fault.Refusef("Secret %s has no usable %s.crt and %s.key: %v", certSecret, name, name, err).
				Hintf("Put them back from the directory of karmadactl's --karmada-pki.")
		}
		in.Keys[name] = theirs[name]
	}
	serving, err := certutil.ParseCertsPEM(theirs["apiserver"].Cert)
	if err != nil {
		return admin, fault.Refusef("Secret %s has no usable apiserver.crt: %v", certSecret, err)
	}
	in.readNames(serving[0])
	return admin, nil
}

// readNames keeps every name and address that a client outside the host may use.
func (in *Install) readNames(serving *x509.Certificate) {
	c := &in.Record.Config
	builtIn := []string{"", "localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc", "karmada-apiserver", "karmada-webhook",
		"karmada-aggregated-apiserver"}
	for _, name := range serving.DNSNames {
		if _, domain, inHost := strings.Cut(name, "."+c.Namespace()+".svc"); inHost {
			in.Record.Facts.Domain = cmp.Or(in.Record.Facts.Domain, strings.TrimPrefix(domain, "."))
		} else if !slices.Contains(builtIn, name) && !slices.Contains(c.Certificates.ExternalDNS, name) {
			c.Certificates.ExternalDNS = append(c.Certificates.ExternalDNS, name)
		}
	}
	for _, address := range serving.IPAddresses {
		if !address.IsLoopback() && !slices.Contains(c.Certificates.ExternalIP, address.String()) {
			c.Certificates.ExternalIP = append(c.Certificates.ExternalIP, address.String())
		}
	}
}
