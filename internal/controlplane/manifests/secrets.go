package manifests

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// file is one entry of a Secret. The ending of its name says whether it holds the certificate or the key.
// One that is from no pair is one of securityFiles.
type file struct {
	name string
	from pki.Name
}

func certOnly(name pki.Name) file { return file{string(name) + ".crt", name} }

func certAndKey(base string, from pki.Name) []file {
	return []file{{base + ".crt", from}, {base + ".key", from}}
}

// SharedSecret is what the estimators and karmadactl's addons mount.
const SharedSecret = "karmada-cert"

// EstimatorSecret names both the Secret and the key with the kubeconfig of a member's estimator, as every tool does.
func EstimatorSecret(member string) string { return member + "-kubeconfig" }

const signer = "signer"

var serviceAccountKey = file{"service-account.key", pki.ServiceAccount}

func (b Builder) certSecretName(name config.Name) string { return b.NameOf(name) + "-cert" }

func configSecretName(name config.Name) string { return string(name) + "-config" }

// files lists what a component mounts: no more than it needs.
func (b Builder) files(name config.Name) []file {
	files := certAndKey("tls", pki.Name(name))
	if name != config.NameEtcd {
		files = append(files, certOnly(pki.CA))
	}
	if more := components[name].files; more != nil {
		files = append(files, more(b)...)
	}
	return files
}

func (Builder) etcdFiles() []file {
	return append(certAndKey(string(etcdPeer), etcdPeer), certOnly(pki.EtcdCA))
}

func (b Builder) etcdClientFiles() []file {
	external := b.Config.Etcd.External
	if !b.Config.Etcd.IsExternal() {
		return append(certAndKey(string(EtcdClient), EtcdClient), certOnly(pki.EtcdCA))
	}
	// The paths are known only on the run that gave them; the keys are stored.
	var files []file
	if external.CertFile != "" || b.Keys[pki.ExternalEtcdClient].Cert != nil {
		files = certAndKey(string(EtcdClient), pki.ExternalEtcdClient)
	}
	if external.CAFile != "" || b.Keys[pki.ExternalEtcdCA].Cert != nil {
		files = append(files, file{"etcd-ca.crt", pki.ExternalEtcdCA})
	}
	return files
}

func (Builder) extensionFiles() []file { return []file{certOnly(pki.FrontProxyCA)} }

func (b Builder) etcdExtensionFiles() []file {
	return slices.Concat(b.extensionFiles(), b.etcdClientFiles())
}

func (b Builder) apiServerFiles() []file {
	files := slices.Concat(b.etcdExtensionFiles(), certAndKey(string(frontProxyClient), frontProxyClient), []file{serviceAccountKey})
	for _, name := range slices.Sorted(maps.Keys(b.securityFiles())) {
		files = append(files, file{name: name})
	}
	return files
}

// kubeControllerFiles has the only CA key that is ever mounted: it signs the certificates of pull-mode members.
func (b Builder) kubeControllerFiles() []file {
	return slices.Concat(b.extensionFiles(), certAndKey(signer, pki.CA), []file{serviceAccountKey})
}

// content has both roots during a rotation. The one that signs is first, which is the key that a signer takes from a file.
func (b Builder) content(f file) (content []byte) {
	if f.from == "" && b.Keys != nil {
		return []byte(b.securityFiles()[f.name])
	}
	pairs := b.Keys.Trusted(f.from)
	if strings.HasPrefix(f.name, signer) { // it takes only one certificate
		pairs = pairs[:1]
	}
	for _, pair := range pairs {
		switch {
		case strings.HasSuffix(f.name, ".key"):
			content = append(content, pair.Key...)
		// A user's CA may come with its chain. Servers that trusted that too would accept any client certificate under the same root.
		case f.from == pki.CA:
			content = append(content, pair.WithoutChain()...)
		default:
			content = append(content, pair.Cert...)
		}
	}
	return content
}

func (b Builder) secret(name string, owner config.Name, files []file) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: b.meta(name, owner), Data: map[string][]byte{}}
	for _, f := range files {
		secret.Data[f.name] = append([]byte{}, b.content(f)...)
	}
	return secret
}

func (b Builder) sharedFiles() []file {
	return slices.Concat([]file{certOnly(pki.CA)}, certAndKey(string(addonLeaf), addonLeaf), b.etcdClientFiles())
}

// SharedCertificate is SharedSecret with its content.
func (b Builder) SharedCertificate() *corev1.Secret {
	return b.secret(SharedSecret, config.NameAPIServer, b.sharedFiles())
}

// SharedChecksum changes with SharedSecret.
func (b Builder) SharedChecksum() string { return b.checksum(b.sharedFiles()...) }

// Secrets lists the Secrets that pods mount, including those of karmadactl's addons.
func (b Builder) Secrets() []kube.Object {
	secrets := []kube.Object{b.SharedCertificate()}
	for _, name := range b.Config.Enabled() {
		secrets = append(secrets, b.secret(b.certSecretName(name), name, b.files(name)))
	}
	for _, name := range config.ComponentNames {
		if isClient(name) {
			secret := b.secret(configSecretName(name), name, nil)
			secret.Data[kubeconfigKey] = b.kubeconfig(b.InternalEndpoint(), pki.Name(name))
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

func (b Builder) checksum(files ...file) string {
	sum := sha256.New()
	for _, f := range files {
		sum.Write(b.content(f))
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

// AdminKubeconfig is the file that users reach Karmada with.
func (b Builder) AdminKubeconfig() []byte { return b.kubeconfig(b.Endpoint(), pki.Admin) }

func (b Builder) kubeconfig(server string, user pki.Name) []byte {
	if b.Keys == nil {
		return []byte{}
	}
	const name = string(config.NameAPIServer) // the context that Karmada's docs use
	authInfo := "karmada-" + strings.TrimPrefix(string(user), "karmada-")
	return mustWrite(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, TLSServerName: b.TLSName(server), CertificateAuthorityData: b.Keys.Bundle(pki.CA)}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{authInfo: {ClientCertificateData: b.Keys[user].Cert, ClientKeyData: b.Keys[user].Key}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: authInfo}},
		CurrentContext: name,
	})
}

func mustWrite(kubeconfig clientcmdapi.Config) []byte {
	text, err := clientcmd.Write(kubeconfig)
	if err != nil {
		panic(err) // only extensions can fail to encode, and there are none
	}
	return text
}
