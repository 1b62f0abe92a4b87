package state

import (
	"context"
	"maps"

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
		keys.AddFiles(secret.Data)
	}
	return keys, nil
}

// SaveKeys stores the keys. The roots go first, so that no leaf is ever stored without its issuer.
func SaveKeys(ctx context.Context, lock *Lock, namespace string, keys pki.Keys) error {
	for _, name := range []string{RootsSecret, LeavesSecret} {
		part := maps.Clone(keys)
		maps.DeleteFunc(part, func(key pki.Name, _ pki.Pair) bool { return key.IsRoot() != (name == RootsSecret) })
		if err := lock.apply(ctx, &corev1.Secret{ObjectMeta: manifests.Meta(namespace, name), Data: part.Files()}); err != nil {
			return err
		}
	}
	return nil
}
