package controlplane

import (
	"context"
	"fmt"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RollOutAPIServer rolls it out twice when the encryption of Secrets is turned on: no pod may encrypt one while another cannot read it.
func (in *Installation) RollOutAPIServer(ctx context.Context, progress *engine.Progress) error {
	rollOut := in.rollOutStorage(config.NameAPIServer)
	if err := rollOut(ctx, progress); err != nil || !in.Config.Components.APIServer.EncryptSecrets || in.State().Facts.EncryptionKeyKnown {
		return err
	}
	if err := in.observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress); err != nil {
		return err
	}
	if err := in.updateState(ctx, func(record *state.State) { record.Facts.EncryptionKeyKnown = true }); err != nil {
		return err
	}
	if err := in.client.ApplyAll(ctx, in.Manifests().Secrets()...); err != nil {
		return err
	}
	return rollOut(ctx, progress)
}

// EncryptSecrets has each Secret stored again. The API server does that for a write that changes nothing, if it would now store it otherwise.
func (in *Installation) EncryptSecrets(ctx context.Context, karmada *kube.Cluster, progress *engine.Progress) error {
	if in.State().Facts.SecretsEncrypted {
		return engine.Skip("already encrypted")
	}
	if err := in.observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress); err != nil {
		return err
	}
	secrets, err := karmada.Inventory(ctx, metav1.NamespaceAll, kube.Selector{}, kube.Secrets)
	if err != nil {
		return err
	}
	var done atomic.Int32
	err = kube.Parallel(ctx, secrets, func(ctx context.Context, secret *metav1.PartialObjectMetadata) error {
		_, err := karmada.CoreV1().Secrets(secret.Namespace).Patch(ctx, secret.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot encrypt Secret %s/%s: %w", secret.Namespace, secret.Name, err)
		}
		progress.Report(engine.Status{Ready: int(done.Add(1)), Desired: len(secrets)})
		return nil
	})
	if err != nil {
		return err
	}
	return in.updateState(ctx, func(record *state.State) { record.Facts.SecretsEncrypted = true })
}
