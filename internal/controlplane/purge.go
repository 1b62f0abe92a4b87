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
	"github.com/karmada-install/karmada-install/internal/kube"
)

// PurgeData deletes etcd's data, and warns of any that it cannot delete.
func (u *Uninstall) PurgeData(ctx context.Context, progress *engine.Progress) error {
	if u.record.EtcdPods > int(u.Config.Etcd.Local.Replicas) { // an unfinished resize
		u.Config.Etcd.Local.Replicas = int32(u.record.EtcdPods)
	}
	m := u.Manifests()
	left := make([]string, m.EtcdMembers())
	if u.Config.Etcd.IsExternal() {
		left = append(left, "your external etcd")
	}
	if u.record.Prepared {
		err := kube.Parallel(ctx, m.AllEtcdMembers(), func(ctx context.Context, member int) (err error) {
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
func (in *Installation) purgeMember(ctx context.Context, member int, progress *engine.Progress) (left string, err error) {
	m := in.Manifests()
	if m.EtcdOnHostPath() && member < len(m.Facts.EtcdNodes) {
		where := fmt.Sprintf("%s on node %s", in.Config.EtcdDataPath(), m.Facts.EtcdNodes[member])
		if in.survey.Lacks(m.Facts.EtcdNodes[member]) {
			return where + ", which is no longer in the cluster", nil
		}
		if !in.inNodeDirectory(ctx, member) {
			return where + ", whose claim is gone", nil
		}
	} else if !in.inNodeDirectory(ctx, member) {
		return in.retainedVolume(ctx, member), nil
	}
	job := m.PurgeJob(member)
	err = in.observer.RunJob(ctx, job, progress)
	if failed, ok := errors.AsType[*rollout.JobError](err); ok {
		return failed.Cause, in.client.Delete(ctx, job)
	}
	return "", err
}

func (in *Installation) retainedVolume(ctx context.Context, member int) string {
	claim, found := in.observer.Claims.Get(in.Config.Namespace(), in.Manifests().EtcdClaim(member).Name)
	if !found || claim.Spec.VolumeName == "" {
		return ""
	}
	volume, err := in.client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return ""
	}
	return "PersistentVolume " + volume.Name + ", whose reclaim policy is Retain"
}
