package steps

import (
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

const (
	stepEtcdData   = "etcd-data"
	stepEtcdRemove = "etcd-remove"
	// prepareJob is the one for the first member's directory.
	prepareJob = "etcd-prepare-0"
)

func etcdDataStep(prepare controlplane.Work) controlplane.Step {
	return step(stepEtcdData, "Storage for etcd", prepare).WithLogsOf(prepareJob)
}

func etcdStep() controlplane.Step { return step(stepEtcd, "etcd", etcd.RollOut).WithLogsOf(stepEtcd) }

func verifyEtcdStep() controlplane.Step {
	return step("verify-etcd", "Every etcd member is healthy", etcd.Verify).WithLogsOf(stepEtcd)
}

// etcdPod is for a step's title.
func etcdPod(request controlplane.Request, member int) string {
	if request.Stored == nil {
		return manifests.Builder{}.EtcdMember(member)
	}
	return manifests.Builder{Facts: request.Stored.Facts}.EtcdMember(member)
}

func addMemberStep(request controlplane.Request, member int) controlplane.Step {
	return step(fmt.Sprint("etcd-add-", member), "Add "+etcdPod(request, member), etcd.AddMember(member)).WithLogsOf(stepEtcd)
}

// changingEtcd runs changes to etcd's members one at a time.
func changingEtcd(changes ...controlplane.Step) []controlplane.Step {
	allow := step("etcd-peers", "Prepare etcd for the change", etcd.AllowPeers).WithLogsOf(stepEtcd)
	return inSequence([]string{stepCertificates}, append(slices.Insert(changes, 0, allow), etcdStep())...)
}

func resizeSteps(request controlplane.Request) []controlplane.Step {
	var changes []controlplane.Step
	members := manifests.Builder{Config: &request.Config}.EtcdMembers()
	if request.Stored.EtcdMembers() > members {
		changes = append(changes, step(stepEtcdRemove, "Remove etcd members", etcd.Shrink).WithLogsOf(stepEtcd))
	}
	// A change that was stopped may have removed any member but the first.
	for member := 1; member < members; member++ {
		changes = append(changes, addMemberStep(request, member))
	}
	return changingEtcd(changes...)
}

// ReplaceEtcdMember rebuilds one member from the others.
func ReplaceEtcdMember(request controlplane.Request, member int) engine.Operation {
	steps := changingEtcd(
		step(stepEtcdRemove, "Remove the old "+etcdPod(request, member), etcd.RemoveOldMember(member)).WithLogsOf(stepEtcd),
		addMemberStep(request, member),
	)
	return reconcile.Apply("etcd replace", request, etcd.Replacement(member),
		phase(event.PhaseInstall, slices.Insert(steps, 0, step(stepCertificates, "Certificates", reconcile.IssueCertificates))...),
		phase(event.PhaseVerify, verifyEtcdStep()),
	)
}

// DefragmentEtcd frees the space of old revisions, on one member at a time.
func DefragmentEtcd(request controlplane.Request) engine.Operation {
	steps := []controlplane.Step{step("etcd-compact", "Drop old revisions", etcd.Compact)}
	for _, member := range (manifests.Builder{Config: &request.Config}).AllEtcdMembers() {
		steps = append(steps, step(fmt.Sprint("etcd-defrag-", member), "Defragment "+etcdPod(request, member), etcd.DefragmentMember(member)))
	}
	steps = append(steps, step("etcd-alarm", "Allow writes", etcd.AllowWrites))
	return reconcile.Maintain("etcd defrag", request, etcd.Defragmentation,
		phase(event.PhaseInstall, inSequence(nil, steps...)...),
		phase(event.PhaseVerify, verifyEtcdStep()),
	)
}
