package etcd

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// PurgeMember empties a member's directory. If the data will remain, it says where and why.
func PurgeMember(ctx context.Context, run *controlplane.Locked, member int, progress *engine.Progress) (left string, err error) {
	m := run.Manifests()
	if m.EtcdOnHostPath() && member < len(m.Facts.EtcdNodes) {
		where := fmt.Sprintf("%s on node %s", run.Config.EtcdDataPath(), m.Facts.EtcdNodes[member])
		if run.Survey.Lacks(m.Facts.EtcdNodes[member]) {
			return where + ", which is no longer in the cluster", nil
		}
		if !inNodeDirectory(ctx, run, member) {
			return where + ", whose claim is gone", nil
		}
	} else if !inNodeDirectory(ctx, run, member) {
		return retainedVolume(ctx, run, member), nil
	}
	job := m.PurgeJob(member)
	err = run.Observer.RunJob(ctx, job, progress)
	if failed, ok := errors.AsType[*rollout.JobError](err); ok {
		return failed.Cause, run.Client.Delete(ctx, job)
	}
	return "", err
}

func retainedVolume(ctx context.Context, run *controlplane.Locked, member int) string {
	claim, found := run.Observer.Claims.Get(run.Config.Namespace(), run.Manifests().EtcdClaim(member).Name)
	if !found || claim.Spec.VolumeName == "" {
		return ""
	}
	volume, err := run.Client.CoreV1().PersistentVolumes().Get(ctx, claim.Spec.VolumeName, metav1.GetOptions{})
	if err != nil || volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimRetain {
		return ""
	}
	return "PersistentVolume " + volume.Name + ", whose reclaim policy is Retain"
}
