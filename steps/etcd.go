package steps

import (
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

const stepEtcdPeers = "etcd-peers"

// etcdSteps end with the one named after etcd.
func etcdSteps(r *controlplane.Reconciler) []engine.Step {
	if !r.ResizesEtcd() {
		return []engine.Step{
			r.WithLogsOf("etcd-prepare-0", r.Step(stepEtcdData, "Storage for etcd", r.PrepareStorage)),
			r.WithLogsOf(stepEtcd, r.Step(stepEtcd, "etcd", r.RollOutEtcd, stepCertificates, stepEtcdData)),
		}
	}
	var changes []engine.Step
	members := r.Manifests().EtcdMembers()
	if r.Stored.EtcdMembers() > members {
		changes = append(changes, r.Step("etcd-remove", "Remove etcd members", r.ShrinkEtcd))
	}
	// A change that was stopped may have removed any but the first.
	for member := 1; member < members; member++ {
		changes = append(changes, addMemberStep(r, member))
	}
	return changingEtcd(r, changes...)
}

func addMemberStep(r *controlplane.Reconciler, member int) engine.Step {
	return r.Step(fmt.Sprint("etcd-add-", member), "Add "+manifests.EtcdMember(member), r.AddEtcdMember(member))
}

// changingEtcd runs changes to etcd's members one at a time.
func changingEtcd(r *controlplane.Reconciler, changes ...engine.Step) []engine.Step {
	steps := slices.Concat([]engine.Step{r.Step(stepEtcdPeers, "Prepare etcd for the change", r.AllowEtcdPeers)}, changes, []engine.Step{r.Step(stepEtcd, "etcd", r.RollOutEtcd)})
	previous := stepCertificates
	for i, step := range steps {
		step.Needs, previous = []string{previous}, step.ID
		steps[i] = r.WithLogsOf(stepEtcd, step)
	}
	return steps
}

func verifyEtcdStep(r *controlplane.Reconciler) engine.Step {
	return r.WithLogsOf(stepEtcd, r.Step("verify-etcd", "Every etcd member is healthy", r.VerifyEtcd))
}

// ReplaceEtcdMember rebuilds one member from the others.
func ReplaceEtcdMember(request Request, member int) engine.Operation {
	return reconcile("etcd replace", request, func(r *controlplane.Reconciler) engine.Operation {
		replacement := controlplane.NewReplacement(r, member)
		steps := append([]engine.Step{r.Step(stepCertificates, "Certificates", r.IssueCertificates)},
			changingEtcd(r, r.Step("etcd-remove", "Remove the old "+manifests.EtcdMember(member), replacement.RemoveOldMember), addMemberStep(r, member))...)
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: replacement.Plan, Finish: replacement.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: replacement.Check},
				{Name: event.PhasePull, Do: replacement.Pull},
				{Name: event.PhaseInstall, Do: replacement.Begin, Steps: steps},
				{Name: event.PhaseVerify, Steps: []engine.Step{verifyEtcdStep(r)}},
			},
		}
	})
}

// DefragmentEtcd frees the space of old revisions, on one member at a time.
func DefragmentEtcd(request Request) engine.Operation {
	return reconcile("etcd defrag", request, func(r *controlplane.Reconciler) engine.Operation {
		d := &controlplane.Defragmentation{Reconciler: r}
		steps := []engine.Step{r.Step("etcd-compact", "Drop old revisions", r.CompactEtcd)}
		last := func() string { return steps[len(steps)-1].ID }
		for _, member := range r.Manifests().AllEtcdMembers() {
			steps = append(steps, r.Step(fmt.Sprint("etcd-defrag-", member), "Defragment "+manifests.EtcdMember(member), r.DefragmentEtcdMember(member), last()))
		}
		steps = append(steps, r.Step("etcd-alarm", "Allow writes", d.AllowWrites, last()))
		return engine.Operation{
			Command: r.Command, Target: r.Target(), Plan: d.Plan, Finish: d.Finish,
			Phases: []engine.Phase{
				{Name: event.PhaseCheck, Do: d.Check},
				{Name: event.PhaseInstall, Do: d.Begin, Steps: steps},
				{Name: event.PhaseVerify, Steps: []engine.Step{verifyEtcdStep(r)}},
			},
		}
	})
}
