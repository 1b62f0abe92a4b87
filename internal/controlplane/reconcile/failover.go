package reconcile

import (
	"cmp"
	"context"
	"fmt"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/failover"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// ApplyFailover sets failover up in Karmada, or removes it.
func ApplyFailover(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, progress *engine.Progress) error {
	if run.Config.Failover.Enabled { // this also waits for the webhook's old pods to stop, which would refuse the taint policy
		if err := Verify(verify.Webhook)(ctx, run, progress); err != nil {
			return err
		}
	}
	used, err := failover.Apply(ctx, karmada, run.Config.Failover)
	if err == nil && !used {
		return engine.Skip("not turned on")
	}
	return err
}

// withFailover adds to an operation that turns failover on the policies that this affects, and a check that none would lose data.
func withFailover(ctx context.Context, op controlplane.Operation) controlplane.Operation {
	in := op.From
	if !in.Config.Failover.Enabled || !in.Exists() || !in.Stored.HoldsData || in.Stored.Config.Failover.Enabled {
		return op
	}
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	var affected []failover.Affected
	karmada, refusal := in.KarmadaAsFound()
	if refusal == nil {
		affected, refusal = failover.FindAffected(ctx, karmada)
	}
	if refusal != nil {
		refusal = fault.Refusef("cannot read which policies failover would affect: %s", fault.Reason(refusal)).Hintf("Repair the install first, and then turn failover on.")
	}
	const remedy = "{key: " + karmadaapi.DownTaint + ", operator: Exists, effect: NoExecute}"
	var lines []event.Change
	for _, policy := range affected {
		wait := "as soon as it is not ready"
		if policy.Wait > 0 {
			wait = "after it has been down for " + policy.Wait.String()
		}
		lines = append(lines, event.Change{Effect: event.EffectKeep, Cluster: event.InKarmada, Object: policy.Policy,
			Detail: fmt.Sprintf("takes %s off a member %s", fault.Counted(policy.Objects, "object"), wait)})
		if policy.Data != "" {
			conflict := fault.Conflict.Findingf("%s would have Karmada delete %s on a member that was down", policy.Policy, policy.Data).
				WithHint("Add " + remedy + " to its placement.clusterTolerations.")
			op.Plan.Findings, refusal = append(op.Plan.Findings, conflict), cmp.Or[error](refusal, conflict.Err())
		}
	}
	op.Plan.Add("Your policies that fail over", lines...)
	if len(lines) > 0 {
		op.Plan.Findings = append(op.Plan.Findings, fault.Info.Findingf("failover.after applies to the policies that place makes.").
			WithHint("To keep a policy of yours from failing over, give it the toleration "+remedy+". To have it wait, add tolerationSeconds."))
	}
	op.Checks = append(op.Checks, controlplane.Check{Name: "failover", Run: func(context.Context) error { return refusal }})
	return op
}
