package member

import (
	"context"
	"fmt"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
)

// startRecord is in the control plane from a join's first change until the member is Ready.
// It lets unjoin undo a join that stopped before it created a Cluster.
func startRecord(member string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: systemMeta(accessNamespace, "karmada-install-join-"+member)}
}

const idKey, modeKey = "clusterID", "syncMode"

func (j *Join) recordStart(ctx context.Context, progress *engine.Progress) error {
	if err := ensureNamespace(ctx, j.plane.API, accessNamespace, progress); err != nil || j.existing != nil {
		return err
	}
	record := startRecord(j.Name)
	record.Data = map[string]string{idKey: j.id, modeKey: string(j.Mode)}
	_, err := j.plane.API.Apply(ctx, record)
	return err
}

// unfinishedJoin returns the Cluster that an unfinished join would have created, or nil if no join was begun.
func unfinishedJoin(ctx context.Context, plane *karmada.ControlPlane, member string) (*clusterv1alpha1.Cluster, error) {
	cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: member}}
	record, err := plane.API.CoreV1().ConfigMaps(accessNamespace).Get(ctx, startRecord(member).Name, metav1.GetOptions{})
	if err == nil {
		cluster.Spec.ID, cluster.Spec.SyncMode = record.Data[idKey], clusterv1alpha1.ClusterSyncMode(record.Data[modeKey])
	} else if apierrors.IsNotFound(err) { // an earlier release kept no record, but its join leaves the agent's roles
		cluster.Spec.SyncMode = Pull
		_, err = plane.API.RbacV1().ClusterRoles().Get(ctx, agentRole(member), metav1.GetOptions{})
	}
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look for an unfinished join of %s: %w", member, err)
	}
	return cluster, nil
}

func (u *Unjoin) unregistered() bool { return u.record.UID == "" }

// reachUnregistered has no cluster proxy to use. It refuses a member whose agent another join has put there.
func (u *Unjoin) reachUnregistered(ctx context.Context) (err error) {
	if u.Cluster == nil {
		u.unreachableReason = fmt.Sprintf("the join of %s did not finish, so Karmada has no way to reach it", u.Name)
		if u.Force {
			return nil
		}
		return fault.Refusef("%s", u.unreachableReason).Hintf("Give --cluster-kubeconfig to undo the join there too. --force undoes it only in Karmada.")
	}
	if u.member, err = u.plane.Reach(ctx, u.record, u.Cluster); err != nil || u.record.Spec.SyncMode != Pull {
		return err
	}
	karmada, err := advertised(ctx, u.plane)
	if err != nil {
		return err
	}
	stored, err := storedAgentConfig(ctx, u.member, u.agentNamespace, karmada)
	if err != nil {
		return err
	}
	agents, err := karmadaapi.Agents(ctx, u.member)
	if err != nil {
		return err
	}
	ownAgent := stored != nil && len(agents) == 1 && karmadaapi.WorksFor(&agents[0], u.Name)
	if !ownAgent && (len(agents) > 0 || u.record.Spec.ID == "") {
		return fault.Refusef("the cluster at %s does not run the agent of %s for this control plane", u.member.REST.Host, u.Name).
			Hintf("Check --cluster-kubeconfig. Without that flag, --force undoes the join only in Karmada.")
	}
	return nil
}
