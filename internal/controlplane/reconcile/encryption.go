package reconcile

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RollOutAPIServer rolls it out twice when the encryption of Secrets is turned on: no pod may encrypt one while another cannot read it.
func RollOutAPIServer(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if err := run.RollOutStorage(ctx, config.NameAPIServer, progress); err != nil || !run.Config.Components.APIServer.EncryptSecrets || run.State().Facts.CopiesKeyKnown {
		return err
	}
	progress.Emit.Infof("The API server restarts once more, to encrypt Secrets, Works and override policies.")
	if err := run.Observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress); err != nil {
		return err
	}
	if err := run.UpdateState(ctx, func(record *state.State) { record.Facts.KnowEncryptionKey(run.Config) }); err != nil {
		return err
	}
	if err := run.Client.ApplyAll(ctx, run.Manifests().Secrets()...); err != nil {
		return err
	}
	return run.RollOutStorage(ctx, config.NameAPIServer, progress)
}

// EncryptSecrets has each Secret, and each object that may hold a copy of one, stored again. It then frees etcd of the plain values.
func EncryptSecrets(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if run.State().Facts.SecretsEncrypted {
		return engine.Skip("already encrypted")
	}
	run.MarkChanged()
	if err := run.Observer.AwaitOldPods(ctx, string(config.NameAPIServer), progress); err != nil {
		return err
	}
	if err := Verify(verify.Webhook)(ctx, run, progress); err != nil {
		return err
	}
	type storedObject struct {
		resource schema.GroupVersionResource
		cache.ObjectName
	}
	var objects []storedObject
	for _, resource := range manifests.EncryptedResources {
		err := karmada.EachMetadata(ctx, resource, "", func(object *metav1.PartialObjectMetadata) {
			objects = append(objects, storedObject{resource, cache.MetaObjectToName(object)})
		})
		if err != nil {
			return fmt.Errorf("cannot list the %s: %w", resource.Resource, err)
		}
	}
	err := kube.ParallelWithCount(ctx, progress, objects, func(ctx context.Context, object storedObject) error {
		// The API server stores an object for a write that changes nothing, if it would now store it otherwise.
		client := karmada.Dynamic.Resource(object.resource).Namespace(object.Namespace)
		if _, err := client.Patch(ctx, object.Name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{}); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot encrypt %s %s: %w", object.resource.Resource, object.ObjectName, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := dropPlainValues(ctx, run, progress); err != nil {
		return fmt.Errorf("cannot remove the plain values from etcd: %w", err)
	}
	return run.UpdateState(ctx, func(record *state.State) { record.Facts.SecretsEncrypted = true })
}

// dropPlainValues compacts etcd, and has each member write its database anew. Compaction alone leaves the old bytes in the file.
func dropPlainValues(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if run.Config.Etcd.IsExternal() {
		if run.HoldsData() {
			progress.Emit(fault.Warning.Findingf("The files of your external etcd still hold the earlier, plain values.").
				WithHint("Compact it and defragment each member, with etcdctl.").Notice())
		}
		return nil
	}
	if err := etcd.Compact(ctx, run, progress); err != nil {
		return err
	}
	for _, member := range run.Manifests().AllEtcdMembers() {
		if err := etcd.DefragmentMember(member)(ctx, run, progress); err != nil {
			return err
		}
	}
	return nil
}
