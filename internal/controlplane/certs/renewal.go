// Package certs has the operations that renew an install's certificates, and that replace its CAs.
package certs

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Renewal issues every leaf certificate again under the same CAs.
func Renewal(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
	if err := in.MayRun(ctx, state.Renewal); err != nil {
		return controlplane.Operation{}, err
	}
	in = in.WithHostFacts(ctx)
	return controlplane.Operation{
		From: in, Kind: state.Renewal, Checks: reconcile.SameVersionsChecks(in, state.Renewal), RenewsLeaves: true,
		Plan: engine.Plan{Summary: fmt.Sprintf(
			"Every leaf certificate of %s is reissued for %s. All components except etcd restart, each with its new pod first.\n"+
				"The CAs do not change, so members, tokens and kubeconfigs that are valid stay valid.",
			in.Target(), duration.HumanDuration(in.Config.Certificates.ValidityPeriod.Duration))},
		Record: func(record *state.State) { record.Status, record.Operation = state.Unfinished, state.Renewal },
		Summarize: func(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
			reconcile.Summarize(ctx, run, emit, result)
			result.Summary = "The certificates are renewed. " + result.Summary
		},
	}, nil
}
