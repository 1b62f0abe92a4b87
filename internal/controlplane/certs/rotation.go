package certs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Rotation is the first phase of replacing the CAs and the service-account key. After it, old and new credentials both work.
func Rotation(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	if err := in.MayRun(ctx, state.Rotate); err != nil {
		return op, err
	}
	if err := refuseRotation(in); err != nil {
		return op, err
	}
	// A CA from the user's files is the next one, and does not replace the current one at once.
	in = in.WithHostFacts(ctx).With(func(start *controlplane.Start) {
		start.Files.NextCA = start.Files.Keys[pki.CA]
		delete(start.Files.Keys, pki.CA)
	})
	id := in.Manifests().InstallID() // until the first rotation, the ID is the CA's fingerprint
	op = controlplane.Operation{
		From: in, Kind: state.Rotate, Plan: planRotation(in), Checks: reconcile.SameVersionsChecks(in, state.Rotate),
		Record: func(record *state.State) {
			record.Status, record.Operation, record.Facts.InstallID = state.Unfinished, state.Rotate, id
			record.Rotation = cmp.Or(record.Rotation, state.RotationStarted)
		},
		Summarize: summary(completeCommand(in), "Old and new credentials both work. "+
			"Replace every copy of the kubeconfig and all other credentials that Karmada issued, and then end trust in the old ones."),
	}
	if in.Stored.Rotation == "" {
		op.Backup = controlplane.Backup{Before: "rotation", Required: true}
	}
	return op, nil
}

func refuseRotation(in *controlplane.Installation) error {
	givenCA, file := in.Files.Keys[pki.CA], in.Config.Certificates.CACertFile
	given, trusted := givenCA.Fingerprint(), in.Keys().Trusted(pki.CA)
	isTrusted := slices.ContainsFunc(trusted, func(ca pki.Pair) bool { return ca.Fingerprint() == given })
	switch {
	case in.Stored.Rotation == state.RotationCompleting:
		return fault.Refusef("the end of the last rotation has not finished").WithCommand("Finish that first", completeCommand(in))
	case in.Keys()[pki.Admin].Cert == nil && !in.KeysHidden:
		return karmadaapi.NoCertificates(in.Host, in.Config.Namespace())
	case given == "":
		return nil
	case len(trusted) == 1 && isTrusted && in.Stored.Rotation == "":
		return fault.Refusef("%s is the CA that the install has now", file).Hintf("Give the new CA, or none to have one made.")
	case len(trusted) > 1 && !isTrusted:
		return fault.Refusef("a rotation to another CA than %s is under way", file).Hintf("Finish that one without --ca-cert-file, and then start another.")
	}
	if err := (pki.Keys{pki.CA: givenCA}).CheckIssuable(in.Manifests().Leaves(), time.Now()); err != nil {
		return fault.Refusef("%v", err).Hintf("Use a CA without name or usage constraints, or leave out --ca-cert-file.")
	}
	return nil
}

func planRotation(in *controlplane.Installation) engine.Plan {
	plan := engine.Plan{Summary: fmt.Sprintf(
		"%s gets new CAs and a new service-account key. The components restart twice, and etcd and the agents once. Workloads on members are not touched.\n"+
			"Old and new credentials both work afterwards, until --complete.", in.Target())}
	if in.Manifests().EtcdOnEmptyDir() {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("etcd keeps its own CA: it would have to restart, and on emptyDir that loses all data."))
	}
	if in.Keys().HasUsersCA() && in.Files.NextCA.Cert == nil && in.Stored.Rotation == "" {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("The install has a CA of your own, and the new one will be self-signed.").
			WithHint("To move to another of yours, give --ca-cert-file and --ca-key-file."))
	}
	return plan
}

// RotationEnd is the second phase of a rotation. It ends trust in the old CAs and the old service-account key.
func RotationEnd(ctx context.Context, in *controlplane.Installation) (op controlplane.Operation, err error) {
	underWay := in.Stored != nil && (in.Stored.Rotation != "" || in.Stored.Operation == state.Rotate)
	if in.Exists() && !underWay && in.Stored.Facts.InstallID != "" {
		return controlplane.Operation{From: in, Plan: engine.Plan{NothingToDo: true, Summary: "The last rotation is complete."}}, nil
	}
	if err := in.MayRun(ctx, state.Rotate); err != nil {
		return op, err
	}
	switch first := in.Commands().Installer("certs", "rotate-ca"); {
	case in.Stored.Rotation == state.RotationStarted:
		return op, fault.Refusef("the first phase of the rotation has not finished").WithCommand("Finish it", first)
	case !underWay:
		return op, fault.Refusef("no rotation is under way").WithCommand("To start one", first)
	}
	in = in.WithHostFacts(ctx)
	op = controlplane.Operation{
		From: in, Kind: state.Rotate, Checks: reconcile.SameVersionsChecks(in, state.Rotate),
		Plan: engine.Plan{Summary: fmt.Sprintf(
			"%s stops trusting its old CAs and its old service-account key. Every kubeconfig, certificate and token from before the rotation stops working.\n"+
				"All components, etcd and the agents restart once. Workloads on members are not touched.", in.Target())},
		Record: func(record *state.State) {
			record.Status, record.Operation, record.Rotation = state.Unfinished, state.Rotate, state.RotationCompleting
		},
		Summarize: summary(in.Commands().Installer("backup", "FILE"),
			"The rotation is complete, and only the new credentials work. Earlier backups hold the old keys, so take a new one."),
	}
	if in.Stored.Rotation == state.RotationPrepared {
		op.Backup = controlplane.Backup{Before: "rotation-end", Required: true}
	}
	return op, nil
}

func completeCommand(in *controlplane.Installation) string {
	return in.Commands().Installer("certs", "rotate-ca", "--complete")
}

// summary has the outputs of an install, with another text and next command.
func summary(next, text string) func(context.Context, *controlplane.Locked, event.Sink, *event.Result) {
	return func(ctx context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
		reconcile.Summarize(ctx, run, emit, result)
		result.Summary, result.Next = text, []string{next}
	}
}
