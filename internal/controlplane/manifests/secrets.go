package manifests

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// file is one entry of a Secret. The ending of its name says which half of the pair it holds.
type file struct {
	name string
	from pki.Name
}

func certOnly(name pki.Name) file { return file{string(name) + ".crt", name} }

func bothHalves(base string, from pki.Name) []file {
	return []file{{base + ".crt", from}, {base + ".key", from}}
}

// SharedSecret is what the estimators and karmadactl's addons mount.
const SharedSecret = "karmada-cert"

var serviceAccountKey = file{"service-account.key", pki.ServiceAccount}

func certSecretName(name config.Name) string   { return string(name) + "-cert" }
func configSecretName(name config.Name) string { return string(name) + "-config" }

// files lists what a component mounts: no more than it needs.
func (p Builder) files(name config.Name) []file {
	files := bothHalves("tls", pki.Name(name))
	if name != config.NameEtcd {
		files = append(files, certOnly(pki.CA))
	}
	if more := components[name].files; more != nil {
		files = append(files, more(p)...)
	}
	return files
}

func (Builder) etcdFiles() []file {
	return append(bothHalves(string(etcdPeer), etcdPeer), certOnly(pki.EtcdCA))
}

func (p Builder) etcdClientFiles() []file {
	external := p.Config.Etcd.External
	if !p.Config.Etcd.IsExternal() {
		return append(bothHalves(string(etcdClient), etcdClient), certOnly(pki.EtcdCA))
	}
	// The paths are known only on the run that gave them; the keys are stored.
	var files []file
	if external.CertFile != "" || p.Keys[pki.ExternalEtcdClient].Cert != nil {
		files = bothHalves(string(etcdClient), pki.ExternalEtcdClient)
	}
	if external.CAFile != "" || p.Keys[pki.ExternalEtcdCA].Cert != nil {
		files = append(files, file{"etcd-ca.crt", pki.ExternalEtcdCA})
	}
	return files
}

func (Builder) extensionFiles() []file { return []file{certOnly(pki.FrontProxyCA)} }

func (p Builder) storingExtensionFiles() []file {
	return slices.Concat(p.extensionFiles(), p.etcdClientFiles())
}

func (p Builder) apiServerFiles() []file {
	return slices.Concat(p.storingExtensionFiles(), bothHalves(string(frontProxyClient), frontProxyClient), []file{serviceAccountKey})
}

// kubeControllerFiles has the only CA key that is ever mounted: it signs the certificates of pull-mode members.
func (p Builder) kubeControllerFiles() []file {
	return slices.Concat(p.extensionFiles(), bothHalves("signer", pki.CA), []file{serviceAccountKey})
}

func (p Builder) content(f file) []byte {
	if strings.HasSuffix(f.name, ".key") {
		return p.Keys[f.from].Key
	}
	// A user's CA may come with its chain. Servers that trusted that too would take
	// a login from anyone under the same root, and the signer takes only one certificate.
	if f.from == pki.CA {
		return p.Keys[f.from].Unchained()
	}
	return p.Keys[f.from].Cert
}

func (p Builder) secret(name string, owner config.Name, files []file) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: p.meta(name, owner), Data: map[string][]byte{}}
	for _, f := range files {
		secret.Data[f.name] = append([]byte{}, p.content(f)...)
	}
	return secret
}

// Secrets lists the Secrets that pods mount: ours, and those of karmadactl's addons.
func (p Builder) Secrets() []kube.Object {
	shared := slices.Concat([]file{certOnly(pki.CA)}, bothHalves(string(addonLeaf), addonLeaf), p.etcdClientFiles())
	secrets := []kube.Object{p.secret(SharedSecret, config.NameAPIServer, shared)}
	for _, name := range p.Config.Enabled() {
		secrets = append(secrets, p.secret(certSecretName(name), name, p.files(name)))
	}
	for _, name := range config.ComponentNames {
		if isClient(name) {
			secret := p.secret(configSecretName(name), name, nil)
			secret.Data[kubeconfigKey] = p.kubeconfig(p.InternalEndpoint(), pki.Name(name))
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// secretsChecksum covers the kubeconfig too, which is made of the same files.
func (p Builder) secretsChecksum(name config.Name) string {
	sum := sha256.New()
	for _, f := range p.files(name) {
		sum.Write(p.content(f))
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// AdminKubeconfig is the file that users reach Karmada with.
func (p Builder) AdminKubeconfig() []byte { return p.kubeconfig(p.Endpoint(), pki.Admin) }

func (p Builder) kubeconfig(server string, user pki.Name) []byte {
	if p.Keys == nil {
		return []byte{}
	}
	const name = string(config.NameAPIServer) // the context that Karmada's docs use
	login := "karmada-" + strings.TrimPrefix(string(user), "karmada-")
	return mustWrite(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: p.Keys[pki.CA].Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{login: {ClientCertificateData: p.Keys[user].Cert, ClientKeyData: p.Keys[user].Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: login}},
		CurrentContext: name,
	})
}

func mustWrite(kubeconfig clientcmdapi.Config) []byte {
	text, err := clientcmd.Write(kubeconfig)
	if err != nil {
		panic(err) // only extensions can fail to encode, and we set none
	}
	return text
}
