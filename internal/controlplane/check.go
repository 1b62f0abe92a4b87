package controlplane

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// plan lists the settings that change, and warns of what follows from them.
func (r *Reconciler) plan(ctx context.Context, plan engine.Plan) engine.Plan {
	r.decideFacts(ctx)
	var settings []string
	for _, change := range r.Changes() {
		settings = append(settings, change.String())
	}
	plan.Explain("Settings that change", settings...)
	plan.Findings = append(status.DisconnectWarning(r.membersToDisconnect(ctx), r.Commands()), r.unlistedMembers()...)
	return plan
}

// unlistedMembers warns of each member that was taken out of the file. Only unjoin removes one, since that can delete workloads.
func (r *Reconciler) unlistedMembers() (findings []fault.Finding) {
	if !r.exists() {
		return nil
	}
	for _, member := range r.Stored.Config.Members {
		if !slices.ContainsFunc(r.Config.Members, func(listed config.Member) bool { return listed.Name == member.Name }) {
			findings = append(findings, fault.Warning.Findingf("%s is no longer in spec.members. That does not unjoin it.", member.Name).
				WithHint(fault.CommandHint("To unjoin it", r.Commands().Installer("unjoin", member.Name))))
		}
	}
	return findings
}

// membersToDisconnect names the pull members whose agents use an address that this run changes.
func (in *Installation) membersToDisconnect(ctx context.Context) []string {
	if !in.exists() {
		return nil
	}
	return status.MembersToDisconnect(ctx, in.Host, in.Stored, in.Manifests())
}

// check reports all that would make the run fail, and changes nothing. wrongVersion is the
// operation's own objection to the versions, or nil. The notices say how the images would be pulled.
func (r *Reconciler) check(ctx context.Context, emit event.Sink, operation state.Operation, wrongVersion error) (routes []event.Notice, err error) {
	if err := r.Stored.Blocks(operation, r.Commands()); err != nil {
		return nil, err
	}
	if operation != state.Replace { // the node that it gives up may look as if it were restarting
		if err := r.survey.AwaitNodes(ctx, r.Host, r.Config, r.Stored, emit); err != nil {
			return nil, err
		}
	}
	r.decideFacts(ctx)
	subject := preflight.Subject{Cluster: r.Host, Host: r.survey, Manifests: r.Manifests(), KeysHidden: r.keysHidden, Stored: r.Stored, DataDir: r.DataDir}
	var noRoute, otherRun, dataLoss, noResize, wrongEtcd error
	var slow sync.WaitGroup
	if !r.ImagesLoaded {
		slow.Go(func() { routes, noRoute = imagepull.Preview(ctx, r.PullRequest(r.Host)) })
	}
	slow.Go(func() { otherRun = r.checkNoOtherRun(ctx, emit) })
	if operation != state.Restore {
		slow.Go(func() { dataLoss = r.findDataLoss(ctx) })
	}
	slow.Go(func() { noResize = r.checkResize(ctx, operation) })
	slow.Go(func() { wrongEtcd = r.checkEtcd(ctx, operation) })
	slow.Go(func() { r.disconnected = r.membersToDisconnect(ctx) })
	findings := preflight.Run(ctx, subject)
	slow.Wait()

	findings = slices.Concat(findings, preflight.FromError("data", dataLoss), preflight.FromError("etcd", cmp.Or(wrongEtcd, noResize)),
		preflight.FromError("versions", wrongVersion), preflight.FromError("ca", r.useSuppliedKeys()))
	if len(r.survey.Nodes) > 0 { // otherwise the nodes or permissions check has said why
		findings = append(findings, preflight.FromError("images", noRoute)...)
	}
	if !apierrors.IsForbidden(otherRun) {
		findings = append(findings, preflight.FromError("other-run", otherRun)...)
	}
	if err := preflight.Report(findings, emit); err != nil {
		return nil, err
	}
	for _, change := range r.Changes() {
		emit.Infof("Changing %s", change)
	}
	engine.Plan{Findings: slices.Concat(r.describeResize(), status.DisconnectWarning(r.disconnected, r.Commands()), r.unlistedMembers())}.Emit(emit)
	return routes, nil
}

// checkSameVersions refuses what only upgrade may do.
func (r *Reconciler) checkSameVersions() error {
	if r.Stored != nil && r.Stored.UpgradeUnfinished() {
		return preflight.UnfinishedUpgrade(r.Stored, r.Commands())
	}
	return preflight.CheckSameVersions(r.Stored, state.VersionsOf(r.Config), r.Commands())
}

// useSuppliedKeys adds the keys from the user's files to the install's.
func (r *Reconciler) useSuppliedKeys() error {
	supplied := maps.Clone(r.files.keys)
	if r.keys == nil {
		r.keys = pki.Keys{}
	}
	if given, stored := supplied[pki.CA].Fingerprint(), r.keys[pki.CA].Fingerprint(); given != "" && stored != "" {
		if given != stored && r.record.HoldsData {
			return fault.New("the install has another CA than %s, and only a rotation changes its CA once etcd holds data", r.Config.Certificates.CACertFile).
				WithCommand("Leave out --ca-cert-file. To move to that CA", r.Commands().Installer("certs", "rotate-ca", "--ca-cert-file", r.Config.Certificates.CACertFile, "--ca-key-file", r.Config.Certificates.CAKeyFile))
		}
		if given == stored {
			delete(supplied, pki.CA)
		}
	}
	maps.Copy(r.keys, supplied)
	if r.Config.Certificates.CACertFile == "" {
		return nil
	}
	if err := r.keys.CheckIssuable(r.Manifests().Leaves(), time.Now()); err != nil {
		return fault.New("%v", err).Hintf("Use a CA without name or usage constraints, or leave out --ca-cert-file.")
	}
	return nil
}
