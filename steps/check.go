package steps

import (
	"context"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// check reads, and changes nothing.
func (s *session) check(ctx context.Context, emit event.Sink) error {
	supplied, err := s.readLocalFiles(ctx)
	if err != nil {
		return err
	}
	if err := s.request.Unavailable; err != nil {
		return err
	}
	host, stored, namespace := s.request.Host, s.request.Stored, s.config.Namespace()
	if s.dataDir, err = s.config.DataDir(host.Context); err != nil {
		return err
	}
	if s.survey, err = preflight.Survey(ctx, host, namespace); err != nil {
		return err
	}
	if err := s.survey.AwaitNodes(ctx, host, s.config, s.request.Stored, emit); err != nil {
		return err
	}
	s.record.Facts = s.survey.Facts(ctx, host, s.config, stored)

	// Keys that we may not read are the permissions check's to report.
	if s.keys, err = state.LoadKeys(ctx, host, namespace); err != nil && !apierrors.IsForbidden(err) {
		return kube.Unreachable(host, err)
	}
	subject := preflight.Subject{Cluster: host, Host: s.survey, Plan: s.plan(), KeysHidden: err != nil, Stored: stored, DataDir: s.dataDir}

	var routes []event.Notice
	var noRoute, otherRun, dataLoss error
	var slow sync.WaitGroup
	if !s.preloaded {
		slow.Go(func() { routes, noRoute = imagepull.Preview(ctx, s.pullRequest(host)) })
	}
	slow.Go(func() { s.abandoned, otherRun = state.Abandoned(ctx, host, namespace, emit) })
	if stored != nil && stored.Status != state.Uninstalled {
		if karmada, err := karmadaapi.Connect(host, subject.Plan); err == nil {
			slow.Go(func() { dataLoss = s.findDataLoss(ctx, karmada) })
		}
		slow.Go(func() { s.cutOff = status.PullMembersCutOff(ctx, host, stored, subject.Plan) })
	}
	findings := preflight.Run(ctx, subject)
	slow.Wait()

	findings = append(findings, preflight.FromError("data", dataLoss)...)
	findings = append(findings, preflight.FromError("versions", s.checkVersions())...)
	findings = append(findings, preflight.FromError("ca", s.adopt(supplied))...)
	if len(s.survey.Nodes) > 0 { // else the nodes or permissions check has said why
		findings = append(findings, preflight.FromError("images", noRoute)...)
	}
	if !apierrors.IsForbidden(otherRun) {
		findings = append(findings, preflight.FromError("other-run", otherRun)...)
	}
	if err := preflight.Report(findings, emit); err != nil {
		return err
	}

	for _, change := range Changes(s.request) {
		emit.Infof("Changing %s", change)
	}
	if len(s.cutOff) > 0 {
		emit(status.CutOffWarning(s.cutOff, s.commands()))
	}
	if s.command == "check" { // a pull phase would say this itself
		for _, route := range routes {
			route.About = event.PhasePull
			emit(route)
		}
	}
	return nil
}

// Changes lists the settings that a request would change in the install that the host has.
func Changes(request Request) []config.Change {
	if request.Stored == nil {
		return nil
	}
	return config.Diff(request.Stored.Config, request.Config.Lasting())
}

// readLocalFiles comes first, so that a bad file is refused before the cluster is asked anything.
func (s *session) readLocalFiles(ctx context.Context) (pki.Keys, error) {
	supplied, err := pki.FromFiles(s.config, time.Now())
	if err != nil {
		return nil, fault.Usagef("%v", err)
	}
	return supplied, s.readLocalCRDs(ctx)
}

func (s *session) checkVersions() error {
	stored, wanted := s.request.Stored, state.VersionsOf(s.config)
	switch {
	case !s.upgrading && stored != nil && stored.UpgradeUnfinished():
		return preflight.UnfinishedUpgrade(stored, s.commands())
	case !s.upgrading:
		return preflight.CheckUnmoved(stored, wanted, s.commands())
	case s.request.Force || stored == nil:
		return nil
	}
	return preflight.CheckUpgrade(stored.Verified, wanted)
}

// adopt takes in the keys from the user's files.
func (s *session) adopt(supplied pki.Keys) error {
	if s.keys == nil {
		s.keys = pki.Keys{}
	}
	if theirs, ours := supplied[pki.CA].Fingerprint(), s.keys[pki.CA].Fingerprint(); theirs != "" && ours != "" {
		if theirs != ours && s.record.HoldsData {
			return fault.New("the install has another CA than %s, and that is fixed once etcd holds data", s.config.Certificates.CACertFile).
				WithCommand("Leave out --ca-cert-file, or delete the install and its data first", s.commands().Installer("uninstall", "--purge-data"))
		}
		if theirs == ours {
			delete(supplied, pki.CA)
		}
	}
	maps.Copy(s.keys, supplied)
	if s.config.Certificates.CACertFile == "" {
		return nil
	}
	if err := s.keys.Try(s.plan().Leaves(), time.Now()); err != nil {
		return fault.New("%v", err).Hintf("Use a CA without name or usage constraints, or leave out --ca-cert-file.")
	}
	return nil
}
