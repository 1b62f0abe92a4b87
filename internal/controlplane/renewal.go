package controlplane

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Renewal issues every leaf certificate again under the same CAs.
type Renewal struct{ *Reconciler }

// NewRenewal adds the stored external names to those in the config, so that a renewal never drops one.
func NewRenewal(r *Reconciler) Renewal {
	union := func(first, second []string) []string {
		return slices.Concat(first, slices.DeleteFunc(slices.Clone(second), func(name string) bool { return slices.Contains(first, name) }))
	}
	if names := &r.Config.Certificates; r.Stored != nil {
		names.ExternalDNS = union(r.Stored.Config.Certificates.ExternalDNS, names.ExternalDNS)
		names.ExternalIP = union(r.Stored.Config.Certificates.ExternalIP, names.ExternalIP)
	}
	return Renewal{r}
}

// Plan reads only.
func (r Renewal) Plan(ctx context.Context) (engine.Plan, error) {
	if err := r.mayRun(ctx, state.Renewal); err != nil {
		return engine.Plan{}, err
	}
	return r.plan(ctx, engine.Plan{Summary: fmt.Sprintf(
		"Every leaf certificate of %s is reissued for %s. All components except etcd restart, each with its new pod first.\n"+
			"The CAs do not change, so members, tokens and kubeconfigs that are valid stay valid.",
		r.Target(), duration.HumanDuration(r.Config.Certificates.ValidityPeriod.Duration))}), nil
}

// Check refuses a renewal that would fail.
func (r Renewal) Check(ctx context.Context, emit event.Sink) error {
	if err := r.mayRun(ctx, state.Renewal); err != nil {
		return err
	}
	_, err := r.check(ctx, emit, state.Renewal, r.checkSameVersions())
	return err
}

// Begin records the renewal as unfinished.
func (r Renewal) Begin(ctx context.Context, emit event.Sink) error {
	return r.begin(ctx, emit, func(record *state.State) { record.Status, record.Operation = state.Unfinished, state.Renewal })
}

// Finish adds to the summary of an install.
func (r Renewal) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.Reconciler.Finish(ctx, emit, result); result.OK {
		result.Summary = "The certificates are renewed. " + result.Summary
	}
}
