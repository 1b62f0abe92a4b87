// Package adopt takes over a control plane that another tool has made.
//
// It is a restore whose data comes from the old etcd. That one keeps running beside the new until the result is
// verified, so any machine can copy it again, or go back to it.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Adoption is the first run of one, or with no Old a rerun.
type Adoption struct {
	Old *discover.Karmada
	// SummarizeHold is the result of a run that may leave the control plane held.
	SummarizeHold func(context.Context, *controlplane.Locked, event.Sink, *event.Result)
}

// Settings are those that an adoption starts from. The copy of an external etcd's data needs a prefix of its own.
func Settings(ctx context.Context, host *kube.Cluster, old *discover.Karmada) (config.Config, error) {
	c := old.Record.Config.Clone()
	if c.Etcd.IsExternal() {
		c.Etcd.External.KeyPrefix = strings.TrimSuffix(old.Manifests.EtcdPrefix(), "/") + "-adopted"
	} else if c.Etcd.Local.StorageMode == config.HostPath {
		return c, preflight.ChooseStorage(ctx, host, &c)
	}
	return c, nil
}

// Decide refuses an install that would lose anything.
func (a Adoption) Decide(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	op = controlplane.Operation{Kind: state.Adopt, ReportsChanges: true, Summarize: a.summarize}
	if a.Old == nil {
		op.From = in.WithHostFacts(ctx)
		op.Plan.Summary = fmt.Sprintf("The adoption of Karmada on %s will be finished.", in.Target())
		op.Checks = reconcile.SameVersionsChecks(op.From, state.Adopt)
		return op, in.Stored.Blocks(state.Adopt, in.Commands())
	}
	if op.From, err = startingFrom(ctx, in, a.Old); err != nil {
		return op, err
	}
	findings, err := check(ctx, op.From, a.Old)
	op.Plan, op.Prepare = plan(op.From, a.Old), a.prepare
	op.Plan.Findings = findings
	return op, err
}

// startingFrom makes the decisions of a first install, except where the other tool has made them.
func startingFrom(ctx context.Context, in *controlplane.Installation, old *discover.Karmada) (*controlplane.Installation, error) {
	keys, err := old.LastingKeys()
	if err != nil {
		return nil, err
	}
	theirs, facts := old.Record.Facts, in.Survey.Facts(ctx, in.Host, in.Config, nil)
	facts.NodePort, facts.LoadBalancer, facts.APIService, facts.Domain = theirs.NodePort, theirs.LoadBalancer, theirs.APIService, cmp.Or(theirs.Domain, facts.Domain)
	more := slices.DeleteFunc(facts.NodeAddresses, func(address string) bool { return slices.Contains(theirs.NodeAddresses, address) })
	facts.NodeAddresses = slices.Concat(theirs.NodeAddresses, more)
	if facts.EtcdName, err = freeEtcdName(ctx, in); err != nil {
		return nil, kube.Unreachable(in.Host, err)
	}
	if facts.EtcdSeed, err = etcd.Seed(in.Config, 0); err != nil {
		return nil, err
	}
	record := state.State{
		Status: state.Unfinished, Operation: state.Adopt, Config: in.Config.Lasting(), Facts: facts, Verified: state.VersionsOf(in.Config),
		Adopting: state.Adopting{DataID: theirs.DataID}, Restoring: state.Restoring{Stage: state.Loading, Taken: time.Now().UTC().Truncate(time.Second)},
	}
	return in.With(func(start *controlplane.Start) { start.Stored, start.Record, start.Keys = &record, record, keys }), nil
}

// freeEtcdName is empty if the usual name is free.
func freeEtcdName(ctx context.Context, in *controlplane.Installation) (string, error) {
	taken, err := in.Host.Inventory(ctx, in.Config.Namespace(), kube.Selector{}, kube.StatefulSets)
	for _, name := range []string{"", "karmada-etcd"} {
		if !slices.ContainsFunc(taken, func(set *metav1.PartialObjectMetadata) bool { return set.Name == cmp.Or(name, string(config.NameEtcd)) }) {
			return name, err
		}
	}
	return "karmada-install-etcd", err
}

func plan(in *controlplane.Installation, old *discover.Karmada) engine.Plan {
	plan := engine.Plan{Summary: fmt.Sprintf("Karmada %s on %s will be taken over from %s, after a backup. "+
		"Its API pauses for about a minute. Workloads on members keep running.", in.Config.KarmadaVersion, in.Target(), old.Owner)}
	var carried, workloads []string
	for _, change := range config.Diff(config.Default(), in.Stored.Config) {
		carried = append(carried, change.String())
	}
	for _, name := range config.ComponentNames {
		if deployment := old.Objects.Deployments[name]; deployment != nil {
			workloads = append(workloads, deployment.Name)
		}
	}
	plan.Explain("What stays", "the address: "+in.Manifests().Endpoint(), "the CA and the key of the tokens, and so every kubeconfig, token and member")
	plan.Explain("The data", "It is copied to "+preflight.Storage(in.Config)+".", "The old etcd stays until the result is verified. Until then, adopt undo goes back to it.",
		"No member is written to while it differs from its Works. The control plane is then held, until resume.")
	plan.Explain("Settings (default -> adopted)", carried...)
	plan.Add("Workloads that are replaced, with the same images and without root", engine.Each(event.EffectRestart, event.OnHost, workloads...)...)
	if detail := ownerOf(in.Host, old).describe(); detail != "" {
		plan.Add("The old owner", event.Change{Effect: event.EffectDelete, Cluster: event.OnHost, Object: old.Owner.String(), Detail: detail})
	}
	return plan
}

// prepare takes the backup, and stores the old objects before any of them changes.
func (a Adoption) prepare(ctx context.Context, run *controlplane.Locked, emit event.Sink) (func(*state.State), error) {
	if err := run.SaveCRDs(ctx, emit); err != nil { // a backup takes them from the host
		return nil, err
	}
	if err := backup.Require(ctx, run.Installation, emit, backup.Take(ctx, run, a.Old, "adoption", emit)); err != nil {
		return nil, err
	}
	if err := checkPrefixIsFree(ctx, run); err != nil {
		return nil, err
	}
	return nil, save(ctx, run, a.Old.Objects)
}

// summarize adds the advice to replace the keys that the other tool has spread.
func (a Adoption) summarize(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	a.SummarizeHold(ctx, run, emit, result)
	if run.State().Adopting != (state.Adopting{}) {
		result.Next = append(result.Next, run.Commands().Installer("adopt", "undo"))
		return
	}
	emit.Infof("The old admin kubeconfig still works, and its key also signs tokens. To end that, replace the keys: %s",
		run.Commands().Installer("certs", "rotate-ca"))
	result.Next = append(result.Next, run.Commands().Installer("status"), run.Commands().Installer("config", "export"))
}

// WithWayBack has a run that fails or is interrupted say how to go back.
func WithWayBack(op engine.Operation, request controlplane.Request) engine.Operation {
	finish := op.Finish
	op.Finish = func(ctx context.Context, emit event.Sink, result *event.Result) {
		finish(ctx, emit, result)
		if result.OK || request.Host == nil {
			return
		}
		if stored, _ := controlplane.LoadState(ctx, request.Host, request.Config.Namespace()); stored.CanUndoAdoption() && !stored.Adopting.Undoing {
			undo := cmdline.On(request.Host, request.Config.Namespace()).Installer("adopt", "undo")
			emit(fault.Warning.Findingf("The adoption has not finished, and the old etcd still has the data.").
				WithHint(fault.CommandHint("Run the same command again to go on. To go back", undo)).Notice())
		}
	}
	return op
}
