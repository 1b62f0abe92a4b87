// Package adopt takes over a control plane that karmadactl init made. Once its pods have stopped, the rest is an install.
package adopt

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/adopt/karmadactl"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Adoption treats what was found as the stored install, so that every check guards its data. found is nil if an earlier run has stored it.
func Adoption(found *karmadactl.Install) controlplane.Decide {
	return func(ctx context.Context, in *controlplane.Installation) (controlplane.Operation, error) {
		op := controlplane.Operation{Kind: state.Adopt, ReportsChanges: true, Summarize: summarize}
		if found == nil {
			op.From = in.WithHostFacts(ctx)
			op.Plan.Summary = fmt.Sprintf("The adoption of Karmada on %s will be finished.", in.Target())
		} else {
			op.From, op.Prepare = startingFrom(ctx, in, found).WithHostFacts(ctx), backUp
			op.Plan = plan(op.From, found)
		}
		op.Checks = reconcile.SameVersionsChecks(op.From, state.Adopt)
		return op, nil
	}
}

// startingFrom makes the decisions of a first install, except where karmadactl has made them.
func startingFrom(ctx context.Context, in *controlplane.Installation, found *karmadactl.Install) *controlplane.Installation {
	record, theirs := found.Record, found.Record.Facts
	facts := in.Survey.Facts(ctx, in.Host, in.Config, nil)
	facts.DataID, facts.EtcdNodes, facts.NodePort, facts.Domain = theirs.DataID, theirs.EtcdNodes, theirs.NodePort, cmp.Or(theirs.Domain, facts.Domain)
	more := slices.DeleteFunc(facts.NodeAddresses, func(address string) bool { return slices.Contains(theirs.NodeAddresses, address) })
	facts.NodeAddresses = slices.Concat(theirs.NodeAddresses, more)
	record.Facts = facts
	return in.With(func(start *controlplane.Start) { start.Stored, start.Record, start.Keys = &record, record, found.Keys })
}

func plan(in *controlplane.Installation, found *karmadactl.Install) engine.Plan {
	plan := engine.Plan{Findings: found.Findings, Summary: fmt.Sprintf(
		"Karmada %s on %s will be adopted, after a backup. Its API pauses for about a minute; workloads on members keep running.", in.Config.KarmadaVersion, in.Target())}
	var carried, workloads []string
	for _, change := range config.Diff(config.Default(), in.Stored.Config) {
		carried = append(carried, change.String())
	}
	for _, name := range in.Config.Enabled() {
		workloads = append(workloads, string(name))
	}
	plan.Explain("What stays", "the data: "+preflight.Storage(in.Config), "the address: "+in.Manifests().Endpoint(), "the CAs, and so every kubeconfig, token and member")
	plan.Explain("Settings read from the install (default -> found)", carried...)
	plan.Add("Workloads that are replaced, with the same images and without root", engine.Each(event.EffectRestart, event.OnHost, workloads...)...)
	plan.Explain("Also replaced", "karmadactl's Secrets: each component gets a certificate of its own")
	return plan
}

// backUp also gives a local etcd's one member the peer address that a later resize needs.
func backUp(ctx context.Context, run *controlplane.Locked, emit event.Sink) (func(*state.State), error) {
	if err := run.SaveCRDs(ctx, emit); err != nil { // a backup takes them from the host
		return nil, err
	}
	if err := backup.Take(ctx, run, backup.Source{Record: run.Stored, Connect: connect}, "adoption", emit); err != nil {
		if !slices.Contains(run.Config.IgnoreChecks, preflight.BackupCheck) || ctx.Err() != nil {
			return nil, fault.Refusef("the backup before the adoption failed: %v", err).
				Hintf("Karmada runs as before. Fix that, or pass --ignore-checks %s to continue without one.", preflight.BackupCheck)
		}
		emit.Warnf("Continuing without a backup: %v", err)
	}
	if run.Config.Etcd.IsExternal() {
		return nil, nil
	}
	client, done, err := connect(ctx, run.Host, run.Manifests())
	if err == nil {
		defer done()
		err = client.SetPeerURL(ctx, run.Manifests().EtcdPeerURL(0))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot update etcd's member: %w", err)
	}
	return nil, nil
}

// connect reaches karmadactl's local etcd, which serves without TLS.
func connect(ctx context.Context, host *kube.Cluster, m manifests.Builder) (client *etcdapi.Client, done func(), err error) {
	if m.Config.Etcd.IsExternal() {
		return etcd.Connect(ctx, host, m)
	}
	client, err = etcdapi.ConnectPlain(host, m.Config.Namespace())
	return client, func() { client.Close() }, err
}

// summarize adds the advice to replace the keys that karmadactl has spread.
func summarize(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	reconcile.Summarize(ctx, run, emit, result)
	emit.Infof("karmadactl's admin kubeconfig still works, and its key also signs tokens. To end that, replace the keys: %s",
		run.Commands().Installer("certs", "rotate-ca"))
	result.Next = []string{run.Commands().Installer("status"), run.Commands().Installer("config", "export")}
}
