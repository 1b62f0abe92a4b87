package steps

import (
	"context"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func step(id, title string, do controlplane.Work) controlplane.Step {
	return controlplane.Step{ID: id, Title: title, Do: do}
}

// karmadaStep is a step that uses the Karmada API.
func karmadaStep(id, title string, do func(context.Context, *controlplane.Locked, *kube.Cluster, *engine.Progress) error) controlplane.Step {
	return step(id, title, controlplane.InKarmada(do))
}

// workloadStep has the name of the workload that it starts.
func workloadStep(name config.Name, title string, rollOut func(config.Name) controlplane.Work) controlplane.Step {
	return step(string(name), title, rollOut(name)).WithLogsOf(string(name))
}

func phase(name string, steps ...controlplane.Step) controlplane.Phase {
	return controlplane.Phase{Name: name, Steps: steps}
}

func idsOf(steps []controlplane.Step) (ids []string) {
	for _, s := range steps {
		ids = append(ids, s.ID)
	}
	return ids
}

// inSequence makes each step need the one before it, and the first one need after.
func inSequence(after []string, steps ...controlplane.Step) (sequence []controlplane.Step) {
	for _, s := range steps {
		sequence, after = append(sequence, s.After(after...)), []string{s.ID}
	}
	return sequence
}

// inOrder makes each of the named steps need the one before.
func inOrder(steps []controlplane.Step, order []string) []controlplane.Step {
	ordered, ids := slices.Clone(steps), idsOf(steps)
	for n, id := range order {
		i := slices.Index(ids, id)
		if i < 0 {
			panic("there is no step " + id) // a unit test builds every graph
		}
		ordered[i] = ordered[i].After(order[max(0, n-1):n]...)
	}
	return ordered
}

// withPrefix gives steps other IDs, so that one operation can run them twice.
func withPrefix(prefix string, steps []controlplane.Step) (renamed []controlplane.Step) {
	for _, s := range steps {
		needs := s.Needs
		s.ID, s.Needs = prefix+s.ID, nil
		for _, need := range needs {
			s = s.After(prefix + need)
		}
		renamed = append(renamed, s)
	}
	return renamed
}
