package discover

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// readKeys follows the flags of the pods to the Secrets, so it needs no tool's names for them.
func (k *Karmada) readKeys() error {
	o, server := k.Objects, config.NameAPIServer
	keys := pki.Keys{
		pki.CA:             {Cert: o.fileOf(server, "client-ca-file"), Key: o.fileOf(config.NameKubeControllerManager, "cluster-signing-key-file")},
		pki.ServiceAccount: {Key: o.fileOf(server, "service-account-signing-key-file")},
		pki.Name(server):   {Cert: o.fileOf(server, "tls-cert-file")},
		pki.Admin:          adminOf(o.fileOf(config.NameControllerManager, "kubeconfig")),
		// These two are only for the dates of their certificates.
		"front-proxy-client":      {Cert: o.fileOf(server, "proxy-client-cert-file")},
		pki.Name(config.NameEtcd): {Cert: o.fileOf(config.NameEtcd, "cert-file")},
	}
	w, _ := o.workload(server)
	frontProxy := w.flag("requestheader-client-ca-file")
	keys[pki.FrontProxyCA] = pki.Pair{Cert: o.file(server, frontProxy), Key: o.file(server, strings.TrimSuffix(frontProxy, ".crt")+".key")}
	etcdCA, etcdClient := pki.EtcdCA, manifests.EtcdClient
	if o.Etcd == nil {
		etcdCA, etcdClient = pki.ExternalEtcdCA, pki.ExternalEtcdClient
	}
	keys[etcdCA], keys[etcdClient] = pki.Pair{Cert: o.fileOf(server, "etcd-cafile")}, pki.Pair{Cert: o.fileOf(server, "etcd-certfile"), Key: o.fileOf(server, "etcd-keyfile")}
	maps.DeleteFunc(keys, func(_ pki.Name, pair pki.Pair) bool { return len(pair.Cert)+len(pair.Key) == 0 })
	k.Manifests.Keys = keys

	serving, err := keys[pki.Name(server)].Certificate()
	if err != nil || keys[pki.CA].Cert == nil || !matches(keys[pki.Admin]) {
		return fault.Refusef("the Karmada of %s has its CA, its API's certificate or its controllers' kubeconfig in no Secret that its pods mount", k.Owner).
			Hintf("Commands for members and applications also work with Karmada's own --kubeconfig.")
	}
	if !matches(keys[pki.CA]) || keys[pki.ServiceAccount].Key == nil {
		k.report(fault.Fatal, "the key of its CA or of its tokens is in no Secret that its pods mount")
	}
	k.readNames(serving)
	return nil
}

func matches(pair pki.Pair) bool {
	_, err := tls.X509KeyPair(pair.Cert, pair.Key)
	return err == nil
}

// adminOf reads a controller's kubeconfig. Each of the tools gives it the admin's certificate.
func adminOf(kubeconfig []byte) pki.Pair {
	loaded, err := clientcmd.Load(kubeconfig)
	if err != nil || clientcmdapi.MinifyConfig(loaded) != nil {
		return pki.Pair{}
	}
	for _, user := range loaded.AuthInfos {
		return pki.Pair{Cert: user.ClientCertificateData, Key: user.ClientKeyData}
	}
	return pki.Pair{}
}

// LastingKeys are those that a backup holds, and that an adoption keeps. A local etcd gets a CA of its own:
// the chart's trusts every certificate of Karmada's CA, an agent's too.
func (k *Karmada) LastingKeys() (pki.Keys, error) {
	if !k.IsForeign() {
		return k.Manifests.Keys, nil
	}
	if !matches(k.Manifests.Keys[pki.CA]) {
		return nil, fault.Refusef("the key of the CA is in no Secret that the pods of %s mount, and a restore needs it", k.Owner)
	}
	keys := maps.Clone(k.Manifests.Keys)
	maps.DeleteFunc(keys, func(name pki.Name, pair pki.Pair) bool {
		isKept := slices.Contains([]pki.Name{pki.CA, pki.ServiceAccount, pki.ExternalEtcdCA, pki.ExternalEtcdClient}, name)
		return !isKept && (name != pki.FrontProxyCA || !matches(pair))
	})
	return keys.WithRoots(k.Record.Config.Certificates.ValidityPeriod.Duration, time.Now())
}

// readNames keeps every name and address that a client outside the host may use.
func (k *Karmada) readNames(serving *x509.Certificate) {
	c := &k.Record.Config
	builtIn := []string{"", "localhost", "kubernetes", "kubernetes.default", "karmada-apiserver", "karmada-webhook", "karmada-aggregated-apiserver"}
	for _, name := range serving.DNSNames {
		if _, domain, inHost := strings.Cut(name+".", ".svc."); inHost {
			if strings.Contains(name, "."+c.Namespace()+".svc") {
				k.Record.Facts.Domain = cmp.Or(k.Record.Facts.Domain, strings.TrimSuffix(domain, "."))
			}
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
