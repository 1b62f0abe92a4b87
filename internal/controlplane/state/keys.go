package state

import (
	"context"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// No pod mounts these two Secrets. Each pod gets a copy of just the files that it needs.
const (
	// RootsSecret holds the CAs and the service-account key.
	RootsSecret = "karmada-install-ca"
	// LeavesSecret holds every other certificate and key.
	LeavesSecret = "karmada-install-certs"
)

// LoadKeys returns the install's keys; there are none before its first run.
func LoadKeys(ctx context.Context, host *kube.Cluster, namespace string) (pki.Keys, error) {
	keys := pki.Keys{}
	for _, name := range []string{RootsSecret, LeavesSecret} {
		secret, err := host.CoreV1().Secrets(namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		for file := range secret.Data {
			base := strings.TrimSuffix(file, path.Ext(file))
			keys[pki.Name(base)] = pki.Pair{Cert: secret.Data[base+".crt"], Key: secret.Data[base+".key"]}
		}
	}
	return keys, nil
}

// SaveKeys stores the keys. The roots go first, so that no leaf is ever stored without its issuer.
func SaveKeys(ctx context.Context, host *kube.Cluster, namespace string, keys pki.Keys) error {
	for _, name := range []string{RootsSecret, LeavesSecret} {
		secret := &corev1.Secret{ObjectMeta: manifests.Meta(namespace, name), Data: map[string][]byte{}}
		for base, pair := range keys {
			if base.IsRoot() != (name == RootsSecret) {
				continue
			}
			if pair.Cert != nil {
				secret.Data[string(base)+".crt"] = pair.Cert
			}
			if pair.Key != nil {
				secret.Data[string(base)+".key"] = pair.Key
			}
		}
		if _, err := host.Apply(ctx, secret); err != nil {
			return err
		}
	}
	return nil
}
