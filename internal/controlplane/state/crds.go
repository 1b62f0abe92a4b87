package state

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// CRDsConfigMap keeps crds.tar.gz by version, so that a rerun or a rollback needs neither the file nor the internet.
const CRDsConfigMap = "karmada-install-crds"

// maxKeptArchive lets two archives fit a ConfigMap's 1 MiB.
const maxKeptArchive = 480 << 10

// Archives are packed CRD archives by Karmada version.
type Archives map[string][]byte

// LoadArchives returns the archives that the host keeps.
func LoadArchives(ctx context.Context, host *kube.Cluster, namespace string) (Archives, error) {
	stored, err := host.CoreV1().ConfigMaps(namespace).Get(ctx, CRDsConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return Archives{}, nil
	}
	if err != nil {
		return nil, err
	}
	archives := Archives{}
	for version, packed := range stored.BinaryData {
		archives[version] = packed
	}
	return archives, nil
}

// Save keeps the archives of the given versions, and drops the rest.
func (a Archives) Save(ctx context.Context, lock *Lock, namespace string, versions ...string) error {
	kept := map[string][]byte{}
	for _, version := range versions {
		if packed := a[version]; len(packed) > 0 && len(packed) <= maxKeptArchive {
			kept[version] = packed
		}
	}
	return lock.apply(ctx, &corev1.ConfigMap{ObjectMeta: manifests.Meta(namespace, CRDsConfigMap), BinaryData: kept})
}
