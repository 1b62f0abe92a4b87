package controlplane

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/removal"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// PurgeData deletes etcd's data, and warns of any that it cannot delete.
func (u *Uninstall) PurgeData(ctx context.Context, progress *engine.Progress) error {
	m := u.Manifests()
	left := make([]string, m.EtcdMembers())
	if u.Config.Etcd.IsExternal() {
		left = append(left, "your external etcd")
	}
	if u.record.Prepared {
		err := u.forEachEtcdMember(ctx, func(ctx context.Context, member int) (err error) {
			left[member], err = u.purgeMember(ctx, member, progress)
			return err
		})
		if err != nil {
			return err
		}
	}
	u.dataLeft = slices.DeleteFunc(left, func(where string) bool { return where == "" })
	for _, where := range u.dataLeft {
		progress.Emit.Warnf("Karmada's data is not deleted from %s.", where)
	}
	err := u.updateState(ctx, func(record *state.State) {
		record.Prepared, record.HoldsData = false, false
		record.ForgetData()
	})
	if err != nil {
		return err
	}
	if err := u.remove(ctx, removal.Data); err != nil {
		return err
	}
	if err := deleteAll(ctx, u.client, m.EtcdVolumes()); err != nil {
		return err
	}
	return u.awaitNoPods(ctx, progress)
}

// purgeMember empties a member's directory. If the data will remain, it says where and why.
func (u *Uninstall) purgeMember(ctx context.Context, member int, progress *engine.Progress) (left string, err error) {
	m := u.Manifests()
	if m.EtcdOnHostPath() && member < len(m.Facts.EtcdNodes) {
		where := fmt.Sprintf("%s on node %s", u.Config.EtcdDataPath(), m.Facts.EtcdNodes[member])
		if u.survey.Lacks(m.Facts.EtcdNodes[member]) {
			return where + ", which is no longer in the cluster", nil
		}
		if !u.inNodeDirectory(ctx, member) {
			return where + ", whose claim is gone", nil
		}
	} else if !u.inNodeDirectory(ctx, member) {
		return u.retainedVolume(ctx, member), nil
	}
	job := m.PurgeJob(member)
	err = u.observer.RunJob(ctx, job, progress)
	if failed, ok := errors.AsType[*rollout.JobError](err); ok {
		return failed.Cause, u.client.Delete(ctx, job)
	}
	return "", err
}

func (u *Uninstall) retainedVolume(ctx context.Context, member int) string {
	claim, found := u.observer.Claims.Get(u.Config.Namespace(), u.Manifests().EtcdClaim(member).Name)
	if !found || claim.Spec.VolumeName == "" {
		return ""
	}
	volume, err := u.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return ""
	}
	return "PersistentVolume " + volume.Name + ", whose reclaim policy is Retain"
}
