package state

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// lastBackupAnnotation is beside the record and not in it, because a backup takes no lock.
const lastBackupAnnotation = "install.karmada.io/last-backup"

// RecordBackup notes when a backup was taken.
func RecordBackup(ctx context.Context, host *kube.Cluster, namespace string, taken time.Time) error {
	patch := kube.Annotated(lastBackupAnnotation, taken.UTC().Format(time.RFC3339)).Patch()
	_, err := host.CoreV1().ConfigMaps(namespace).Patch(ctx, Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// LastBackup is the zero time if none is known. installed is when the install began.
func LastBackup(ctx context.Context, host *kube.Cluster, namespace string) (taken, installed time.Time) {
	if stored, err := host.CoreV1().ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{}); err == nil {
		taken, _ = time.Parse(time.RFC3339, stored.Annotations[lastBackupAnnotation])
		installed = stored.CreationTimestamp.Time
	}
	return taken, installed
}
