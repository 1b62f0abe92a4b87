package reconcile

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// checked is an operation with what its checks have found.
type checked struct {
	controlplane.Operation
	// abandoned is the Lease of a killed run, or nil.
	abandoned *coordinationv1.Lease
	// disconnected are the pull members that lose the API's address.
	disconnected []string
	// routes say how the images would be pulled.
	routes []event.Notice
}

// Check is the first phase of Apply alone. It changes nothing, and also says how the images would be pulled.
func Check(request controlplane.Request, decide controlplane.Decide) engine.Operation {
	s := &sequence{command: "check", request: request, decide: decide, readFiles: request.ReadFiles}
	op := s.operation(engine.Phase{Name: event.PhaseCheck, Do: func(ctx context.Context, emit event.Sink) error {
		err := s.checkAll(ctx, emit)
		for _, route := range s.checked.routes {
			route.About = event.PhasePull
			emit(route)
		}
		return err
	}})
	op.Finish = func(_ context.Context, _ event.Sink, result *event.Result) {
		if result.OK {
			result.Summary = fmt.Sprintf("All checks passed. Karmada %s can be installed on %s.", request.Config.KarmadaVersion, request.Target())
		}
	}
	return op
}

// decideOnReadyNodes decides again if it had to wait for a node, since the nodes decide where etcd goes.
func (s *sequence) decideOnReadyNodes(ctx context.Context, emit event.Sink) (controlplane.Operation, error) {
	in, err := s.open(ctx)
	if err != nil {
		return controlplane.Operation{}, err
	}
	op, err := s.decide(ctx, in)
	if err == nil && op.Kind != "" {
		err = op.From.Stored.Blocks(op.Kind, in.Commands())
	}
	if err != nil || op.GivesUpNode || !in.Survey.AwaitNodes(ctx, in.Host, op.From.Config, op.From.Stored, emit) {
		return op, err
	}
	if err := ctx.Err(); err != nil {
		return op, err
	}
	return s.decide(ctx, in)
}

// checkAll reports all that would make the run fail, and then what it changes.
func (s *sequence) checkAll(ctx context.Context, emit event.Sink) error {
	op, err := s.decideOnReadyNodes(ctx, emit)
	s.checked.Operation = op
	if err != nil {
		return err
	}
	if op.Plan.NothingToDo { // another run has finished it since the plan was shown
		return fault.Refusef("%s", op.Plan.Summary)
	}
	if s.checked, err = runChecks(ctx, op, !s.request.ImagesLoaded, emit); err != nil {
		return err
	}
	in := s.checked.From
	for _, change := range in.Changes() {
		emit.Infof("Changing %s", change)
	}
	if err := engine.Review(ctx, op.Plan, emit); err != nil {
		return err
	}
	engine.Plan{Findings: memberWarnings(in, s.checked.disconnected)}.Emit(emit)
	if op.CheckMembers != nil {
		return op.CheckMembers(ctx, emit)
	}
	return nil
}

// runChecks makes every check side by side.
func runChecks(ctx context.Context, op controlplane.Operation, findRoutes bool, emit event.Sink) (checked, error) {
	in, found := op.From, checked{Operation: op}
	var routes []event.Notice
	var noRoute, otherRun, wrongCA error
	own := make([][]fault.Finding, len(op.Checks))
	var checking sync.WaitGroup
	for i, check := range op.Checks {
		checking.Go(func() { own[i] = preflight.FromError(check.Name, check.Run(ctx)) })
	}
	if findRoutes {
		checking.Go(func() { routes, noRoute = imagepull.Preview(ctx, in.PullRequest(in.Host)) })
	}
	checking.Go(func() { found.abandoned, otherRun = state.Abandoned(ctx, in.Host, in.Config.Namespace(), emit) })
	checking.Go(func() { found.disconnected = membersToDisconnect(ctx, in) })
	findings := preflight.Run(ctx, preflight.Subject{
		Cluster: in.Host, Host: in.Survey, Manifests: in.Manifests(), KeysHidden: in.KeysHidden, Stored: in.Stored, DataDir: in.DataDir(),
	})
	checking.Wait()

	found.From, wrongCA = withSuppliedKeys(in)
	findings = slices.Concat(findings, slices.Concat(own...), preflight.FromError("ca", wrongCA))
	if len(in.Survey.Nodes) > 0 { // otherwise the nodes or permissions check has said why
		findings = append(findings, preflight.FromError("images", noRoute)...)
	}
	if !apierrors.IsForbidden(otherRun) {
		findings = append(findings, preflight.FromError("other-run", otherRun)...)
	}
	err := preflight.Report(findings, emit)
	if err == nil {
		found.routes = routes
	}
	return found, err
}

// checkNoOtherRun is the check phase of Maintain.
func (s *sequence) checkNoOtherRun(ctx context.Context, emit event.Sink) (err error) {
	if s.checked.Operation, err = s.openAndDecide(ctx); err != nil {
		return err
	}
	for _, check := range s.checked.Checks {
		if err := check.Run(ctx); err != nil {
			return err
		}
	}
	s.checked.abandoned, err = state.Abandoned(ctx, s.request.Host, s.request.Config.Namespace(), emit)
	return err
}

// SameVersionsChecks are those of an operation that keeps the versions, and the members of etcd.
func SameVersionsChecks(in *controlplane.Installation, kind state.Operation) []controlplane.Check {
	return []controlplane.Check{etcd.DataCheck(in), etcd.SameSizeCheck(in, kind), sameVersionsCheck(in)}
}

func sameVersionsCheck(in *controlplane.Installation) controlplane.Check {
	return controlplane.Check{Name: "versions", Run: func(context.Context) error { return checkSameVersions(in.Stored, in.Config, in.Commands()) }}
}

// checkSameVersions refuses what only upgrade may do.
func checkSameVersions(stored *state.State, c *config.Config, commands cmdline.Target) error {
	if stored != nil && stored.UpgradeUnfinished() {
		return preflight.UnfinishedUpgrade(stored, commands)
	}
	return preflight.CheckSameVersions(stored, state.VersionsOf(c), commands)
}

// withSuppliedKeys adds the keys from the user's files to the install's.
func withSuppliedKeys(in *controlplane.Installation) (*controlplane.Installation, error) {
	files := in.Config.Certificates
	given, stored := in.Files.Keys[pki.CA].Fingerprint(), in.Keys()[pki.CA].Fingerprint()
	if given != "" && stored != "" && given != stored && in.State().HoldsData {
		rotate := in.Commands().Installer("certs", "rotate-ca", "--ca-cert-file", files.CACertFile, "--ca-key-file", files.CAKeyFile)
		return in, fault.New("the install has another CA than %s, and only a rotation changes its CA once etcd holds data", files.CACertFile).
			WithCommand("Leave out --ca-cert-file. To move to that CA", rotate)
	}
	in = in.With(func(start *controlplane.Start) {
		for name, pair := range in.Files.Keys {
			if name != pki.CA || given != stored {
				start.Keys[name] = pair
			}
		}
	})
	if files.CACertFile == "" {
		return in, nil
	}
	if err := in.Keys().CheckIssuable(in.Manifests().Leaves(), time.Now()); err != nil {
		return in, fault.New("%v", err).Hintf("Use a CA without name or usage constraints, or leave out --ca-cert-file.")
	}
	return in, nil
}
