package member

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (u *Unjoin) skipWithoutMember() error {
	if u.unreachableReason != "" {
		return engine.Skip("the member cannot be reached")
	}
	return engine.Skip("an earlier run did this")
}

// Revoke removes the permissions with which Karmada, or its agent, writes to the member.
func (u *Unjoin) Revoke(ctx context.Context, _ *engine.Progress) error {
	if u.member == nil {
		return u.skipWithoutMember()
	}
	if u.record.Spec.SyncMode == Pull {
		if err := u.member.Delete(ctx, agentAccount(u.agentNamespace).binding()); err != nil {
			return err
		}
	}
	return u.member.Delete(ctx, pushAccount(u.Name).binding())
}

// Release deletes the objects that the plan lists, and removes Karmada's labels and annotations from the rest.
func (u *Unjoin) Release(ctx context.Context, progress *engine.Progress) error {
	if u.member == nil {
		return u.skipWithoutMember()
	}
	if err := kube.Parallel(ctx, u.placed, func(ctx context.Context, placed *propagatedObject) error {
		if err := placed.release(ctx); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot release %s on the member: %w", placed, err)
		}
		return nil
	}); err != nil {
		return err
	}
	var released []metav1.Object
	for _, placed := range u.placed {
		released = append(released, placed.live)
	}
	if err := CleanRevisions(ctx, u.member, released, objects.IsManagedKey); err != nil {
		return err
	}
	toDelete := slices.DeleteFunc(slices.Clone(u.placed), func(placed *propagatedObject) bool { return !placed.toDelete || u.Force })
	for gone, placed := range toDelete {
		progress.Report(engine.Status{
			Ready: gone, Desired: len(toDelete), Detail: fmt.Sprintf("waiting for %s to be deleted on the member", placed),
			Hint: "Check its finalizers on the member, or pass --force to continue without waiting.",
		})
		if err := kube.AwaitGone(ctx, placed.client, placed.live); err != nil {
			return err
		}
	}
	return nil
}

func (p *propagatedObject) release(ctx context.Context) error {
	if p.toDelete {
		return p.client.Delete(ctx, p.Name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(p.live.UID)), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	_, err := p.client.Patch(ctx, p.Name, types.MergePatchType,
		kube.Metadata{Labels: Removals(p.live.Labels, objects.IsManagedKey), Annotations: Removals(p.live.Annotations,
			objects.IsManagedKey)}.Patch(), metav1.PatchOptions{})
	return err
}
