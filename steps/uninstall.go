package steps

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/uninstall"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// Uninstall removes what karmada-install created. etcd's data stays, with its keys and settings.
func Uninstall(request controlplane.Request) engine.Operation {
	return reconcile.Maintain("uninstall", request, uninstall.KeepingData, phase("uninstall", removalSteps()...))
}

// Purge is an uninstall that also deletes etcd's data, the keys and the settings.
func Purge(request controlplane.Request) engine.Operation {
	namespace := step("namespace", "Namespace", uninstall.RemoveNamespace).After("keys")
	namespace.DeletesLock = true
	return reconcile.Maintain("uninstall", request, uninstall.Purging, phase("uninstall", append(removalSteps(),
		step(stepEtcdData, "Data in etcd", uninstall.PurgeData).After("workloads").WithLogsOf("etcd-purge-0"),
		step("keys", "Keys and settings", uninstall.RemoveKeys).After("objects", stepEtcdData),
		namespace,
	)...))
}

func removalSteps() []controlplane.Step {
	return inSequence(nil, step("workloads", "Workloads", uninstall.RemoveWorkloads), step("objects", "Services and Secrets", uninstall.RemoveSupporting))
}
