package member

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (u *Unjoin) skipWithoutMember() error {
	if u.Unreached != "" {
		return engine.Skip("the member cannot be reached")
	}
	return engine.Skip("an earlier run did it")
}

// Revoke takes away the rights with which Karmada, or its agent, writes to the member.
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

// Release deletes the objects that were listed to go, and takes Karmada's labels and annotations off the rest.
func (u *Unjoin) Release(ctx context.Context, progress *engine.Progress) error {
	if u.member == nil {
		return u.skipWithoutMember()
	}
	if err := kube.Parallel(ctx, u.placed, func(ctx context.Context, placed *placement) error {
		if err := placed.release(ctx); err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("cannot release %s on the member: %w", placed, err)
		}
		return nil
	}); err != nil {
		return err
	}
	doomed := slices.DeleteFunc(slices.Clone(u.placed), func(placed *placement) bool { return !placed.doomed || u.Force })
	for gone, placed := range doomed {
		progress.Report(engine.Status{
			Ready: gone, Desired: len(doomed), Detail: fmt.Sprintf("%s is still being deleted on the member", placed),
			Hint: "See to its finalizers there, or pass --force not to wait for it.",
		})
		if err := kube.AwaitGone(ctx, placed.client, placed.live); err != nil {
			return err
		}
	}
	return nil
}

func (p *placement) release(ctx context.Context) error {
	if p.doomed {
		return p.client.Delete(ctx, p.name, metav1.DeleteOptions{
			Preconditions: metav1.NewUIDPreconditions(string(p.live.UID)), PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	}
	marks := func(entries map[string]string) map[string]*string {
		removals := map[string]*string{}
		for key := range entries {
			if IsMark(key) {
				removals[key] = nil
			}
		}
		return removals
	}
	_, err := p.client.Patch(ctx, p.name, types.MergePatchType,
		kube.Metadata{Labels: marks(p.live.Labels), Annotations: marks(p.live.Annotations)}.Patch(), metav1.PatchOptions{})
	return err
}
