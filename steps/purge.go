package steps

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

func (u *uninstall) purgeData(ctx context.Context, progress *engine.Progress) error {
	p := u.plan()
	left := make([]string, p.EtcdMembers())
	if u.config.Etcd.IsExternal() {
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
	err := u.remember(ctx, func(record *state.State) {
		record.Prepared, record.HoldsData = false, false
		record.ForgetData()
	})
	if err != nil {
		return err
	}
	if err := u.removing(removal.Data)(ctx, progress); err != nil {
		return err
	}
	if err := deleteAll(ctx, u.host, p.EtcdVolumes()); err != nil {
		return err
	}
	return u.awaitNoPods(ctx, progress)
}

// purgeMember empties a member's directory. If the data will outlast the uninstall, it says where and why.
func (u *uninstall) purgeMember(ctx context.Context, member int, progress *engine.Progress) (left string, err error) {
	p := u.plan()
	if p.EtcdOnHostPath() && member < len(p.Facts.EtcdNodes) {
		where := fmt.Sprintf("%s on node %s", u.config.EtcdDataPath(), p.Facts.EtcdNodes[member])
		if u.survey.Lacks(p.Facts.EtcdNodes[member]) {
			return where + ", which is no longer in the cluster", nil
		}
		if !u.inFolder(ctx, member) {
			return where + ", whose claim is gone", nil
		}
	} else if !u.inFolder(ctx, member) {
		return u.retainedVolume(ctx, member), nil
	}
	job := p.PurgeJob(member)
	err = u.observer.RunJob(ctx, job, progress)
	if verdict, ok := errors.AsType[*rollout.VerdictError](err); ok {
		return verdict.Cause, u.host.Delete(ctx, job)
	}
	return "", err
}

func (u *uninstall) retainedVolume(ctx context.Context, member int) string {
	claim, found := u.observer.Claims.Get(u.config.Namespace(), u.plan().EtcdClaim(member).Name)
	if !found || claim.Spec.VolumeName == "" {
		return ""
	}
	volume, err := u.host.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return ""
	}
	return "PersistentVolume " + volume.Name + ", whose reclaim policy is Retain"
}
