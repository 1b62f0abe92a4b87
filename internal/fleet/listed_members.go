package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ListedMembers joins the members that the config file lists.
type ListedMembers struct {
	joins map[string]*member.Listed
	// unreachable has the reason for each member from an earlier run that does not answer now.
	unreachable sync.Map
}

// ListedNames are those of the members that come with credentials, as they do from a file.
func ListedNames(c *config.Config) (names []string) {
	for _, entry := range c.Members {
		if entry.HasCredentials() {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Checked adds the check of the members to an operation.
func (m *ListedMembers) Checked(decide controlplane.Decide) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
		op, err := decide(ctx, in)
		op.CheckMembers = func(ctx context.Context, emit event.Sink) error { return m.check(ctx, op.From, emit) }
		return op, err
	}
}

// check refuses a new member that does not answer. One that is down must not keep the control plane from changing.
func (m *ListedMembers) check(ctx context.Context, in *controlplane.Installation, emit event.Sink) (err error) {
	m.joins = map[string]*member.Listed{}
	target := karmada.Target{Source: in.Host.Source, Namespace: in.Config.Namespace(), Timeout: in.Config.Timeout.Duration()}
	for _, entry := range in.Config.Members {
		if !entry.HasCredentials() {
			continue
		}
		if m.joins[entry.Name], err = member.OpenListed(ctx, entry, target); err != nil {
			return err
		}
	}
	var nameByID sync.Map
	return kube.Parallel(ctx, ListedNames(in.Config), func(ctx context.Context, name string) error {
		id, err := m.joins[name].Identify(ctx)
		if err == nil {
			if other, taken := nameByID.LoadOrStore(id, name); taken {
				return fault.Refusef("members %s and %s are the same cluster", other, name).Hintf("Give each its own kubeconfig or context in spec.members.")
			}
			return nil
		}
		if !hasJoined(ctx, in, name) {
			return err
		}
		m.unreachable.Store(name, err)
		emit.Warnf("Only the labels of %s are updated: %v", name, err)
		return nil
	})
}

// hasJoined reports whether an earlier run has listed a member, or join has added it.
func hasJoined(ctx context.Context, in *controlplane.Installation, name string) bool {
	if in.Stored == nil {
		return false
	}
	if slices.ContainsFunc(in.Stored.Config.Members, func(known config.Member) bool { return known.Name == name }) {
		return true
	}
	plane, err := karmada.Connect(in.Host, in.Manifests())
	if err == nil {
		_, err = plane.Member(ctx, name)
	}
	return err == nil
}

// Join runs the steps of a join one after another, if the member differs from its entry, and sets its labels.
func (m *ListedMembers) Join(name string, steps func(*member.Join) []engine.Step) controlplane.Work {
	return controlplane.InKarmada(func(ctx context.Context, run *controlplane.Locked, api *kube.Cluster, progress *engine.Progress) (err error) {
		plane, err := karmada.NewControlPlane(api, run.Client, run.Manifests())
		if err != nil {
			return err
		}
		join, outcome := m.joins[name], engine.Skip("up to date")
		var differences []string
		if _, down := m.unreachable.Load(name); down {
			outcome = engine.Skip("does not answer")
		} else if differences, err = join.Differences(ctx, plane); err != nil {
			return err
		}
		if len(differences) > 0 {
			run.MarkChanged()
			outcome = nil
			engine.Plan{Findings: join.Findings()}.Emit(progress.Emit)
			if err := join.RunAsStep(ctx, steps(join.Join), progress); err != nil {
				return err
			}
		}
		labelled, err := join.SetLabels(ctx, plane)
		if err != nil || !labelled {
			return cmp.Or(err, outcome)
		}
		run.MarkChanged()
		return nil
	})
}

// diff adds what would change for each member to a control plane's plan.
func (m *ListedMembers) diff(ctx context.Context, in *controlplane.Installation, plan engine.Plan) (engine.Plan, error) {
	if len(ListedNames(in.Config)) == 0 {
		return plan, nil
	}
	if err := m.check(ctx, in, func(event.Body) {}); err != nil {
		return engine.Plan{}, err
	}
	var records []clusterv1alpha1.Cluster
	plane, noPlane := karmada.Connect(in.Host, in.Manifests())
	if noPlane == nil {
		records, noPlane = plane.Members(ctx)
	}
	if noPlane != nil {
		plan.Explain("Members that would join, unless they have", ListedNames(in.Config)...)
		plan.NothingToDo = false
		return plan, nil
	}
	for _, name := range ListedNames(in.Config) {
		var lines []string
		if why, down := m.unreachable.Load(name); down {
			plan.Findings = append(plan.Findings, fault.Warning.Findingf("Only the labels of %s were compared: %v", name, why))
		} else {
			var err error
			if lines, err = m.joins[name].Differences(ctx, plane); err != nil {
				return engine.Plan{}, err
			}
		}
		var record *clusterv1alpha1.Cluster
		if i := slices.IndexFunc(records, func(record clusterv1alpha1.Cluster) bool { return record.Name == name }); i >= 0 {
			record = &records[i]
		}
		lines = append(lines, m.joins[name].LabelChanges(record)...)
		plan.Explain("Member "+name, lines...)
		plan.NothingToDo = plan.NothingToDo && len(lines) == 0
	}
	return plan, nil
}
