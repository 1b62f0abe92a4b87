package state

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// DataLost asks the Karmada API whether etcd no longer holds the data that the install had.
// The data's identity is the UID of its kube-system namespace, which nobody can delete or set.
func (s *State) DataLost(ctx context.Context, karmada *kube.Cluster) (bool, error) {
	name := metav1.NamespaceSystem
	if s.Facts.DataID == "" {
		if s.Verified.Karmada == "" {
			return false, nil
		}
		// A verified install whose record has no identity yet has at least its own namespace.
		name = s.Config.Namespace()
	}
	namespace, err := karmada.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	}
	return err == nil && s.Facts.DataID != "" && namespace.UID != s.Facts.DataID, err
}

// DataLoss describes what DataLost found.
func (s *State) DataLoss(commands cmdline.Target) *fault.Fault {
	return fault.New("etcd has lost this install's data: Karmada's members, policies and workloads are no longer in it").
		Hintf("%s\n%s", fault.CommandHint("If you have a backup", commands.Installer("restore", "FILE")),
			fault.CommandHint("If you can, put etcd's data back and restart Karmada's pods. To continue with an empty Karmada instead", s.StartEmptyCommand(commands)))
}

// StartEmptyCommand is the command that accepts a loss of data.
func (s *State) StartEmptyCommand(commands cmdline.Target) string {
	operation := Install
	if s.UpgradeUnfinished() {
		operation = Upgrade
	}
	return commands.Installer(string(operation), "--yes", "--etcd-start-empty")
}
