package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Rotation is the first phase of replacing the CAs and the service-account key. After it, old and new credentials both work.
type Rotation struct {
	*Reconciler
	// givenCA is empty unless the user names the new CA.
	givenCA pki.Pair
}

// NewRotation takes a CA from the user's files for the new one.
func NewRotation(r *Reconciler) Rotation {
	rotation := Rotation{r, r.files.keys[pki.CA]}
	r.files.keys = maps.Clone(r.files.keys)
	delete(r.files.keys, pki.CA)
	return rotation
}

func (r Rotation) refusal(ctx context.Context) error {
	if err := r.mayRun(ctx, state.Rotate); err != nil {
		return err
	}
	given, trusted := r.givenCA.Fingerprint(), r.keys.Trusted(pki.CA)
	isTrusted := slices.ContainsFunc(trusted, func(ca pki.Pair) bool { return ca.Fingerprint() == given })
	switch {
	case r.Stored.Rotation == state.RotationCompleting:
		return fault.Refusef("the end of the last rotation has not finished").WithCommand("Finish that first", completeCommand(r.Installation))
	case r.keys[pki.Admin].Cert == nil && !r.keysHidden:
		return karmadaapi.NoCertificates(r.Host, r.Config.Namespace())
	case given == "":
	case len(trusted) == 1 && isTrusted && r.Stored.Rotation == "":
		return fault.Refusef("%s is the CA that the install has now", r.Config.Certificates.CACertFile).Hintf("Give the new CA, or none to have one made.")
	case len(trusted) > 1 && !isTrusted:
		return fault.Refusef("a rotation to another CA than %s is under way", r.Config.Certificates.CACertFile).Hintf("Finish that one without --ca-cert-file, and then start another.")
	default:
		if err := (pki.Keys{pki.CA: r.givenCA}).CheckIssuable(manifests.Builder{Config: r.Config, Facts: r.Stored.Facts}.Leaves(), time.Now()); err != nil {
			return fault.Refusef("%v", err).Hintf("Use a CA without name or usage constraints, or leave out --ca-cert-file.")
		}
	}
	return nil
}

func completeCommand(in *Installation) string {
	return in.Commands().Installer("certs", "rotate-ca", "--complete")
}

// Plan reads only.
func (r Rotation) Plan(ctx context.Context) (engine.Plan, error) {
	if err := r.refusal(ctx); err != nil {
		return engine.Plan{}, err
	}
	plan := r.plan(ctx, engine.Plan{Summary: fmt.Sprintf(
		"%s gets new CAs and a new service-account key. The components restart twice, and etcd and the agents once. Workloads on members are not touched.\n"+
			"Old and new credentials both work afterwards, until --complete.", r.Target())})
	if r.Manifests().EtcdOnEmptyDir() {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("etcd keeps its own CA: it would have to restart, and on emptyDir that loses all data."))
	}
	if r.keys.HasUsersCA() && r.givenCA.Cert == nil && r.Stored.Rotation == "" {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("The install has a CA of your own, and the new one will be self-signed.").
			WithHint("To move to another of yours, give --ca-cert-file and --ca-key-file."))
	}
	return plan, nil
}

// Check refuses a rotation that would fail.
func (r Rotation) Check(ctx context.Context, emit event.Sink) error {
	if err := r.refusal(ctx); err != nil {
		return err
	}
	_, err := r.check(ctx, emit, state.Rotate, r.checkSameVersions())
	return err
}

// Begin takes a backup, and records the rotation and the install's ID, which the CA has stood for so far.
func (r Rotation) Begin(ctx context.Context, emit event.Sink) error {
	if r.Stored.Rotation == "" {
		if err := r.backUpBeforeChange(ctx, emit, "rotation"); err != nil {
			return err
		}
	}
	id := r.Manifests().InstallID()
	return r.begin(ctx, emit, func(record *state.State) {
		record.Status, record.Operation, record.Facts.InstallID = state.Unfinished, state.Rotate, id
		record.Rotation = cmp.Or(record.Rotation, state.RotationStarted)
	})
}

// TrustNewCAs makes the new keys. The steps after it have every component trust them.
func (r Rotation) TrustNewCAs(ctx context.Context, _ *engine.Progress) (err error) {
	m := r.Manifests()
	var keep []pki.Name
	if m.EtcdOnEmptyDir() {
		keep = append(keep, pki.EtcdCA)
	}
	if r.State().Rotation == state.RotationStarted {
		if m.Keys, err = m.Keys.WithNextRoots(r.givenCA, keep, r.Config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
			return err
		}
	}
	return r.replaceKeys(ctx, m.Keys)
}

// SignWithNewCAs issues the certificates again, except the one that the API serves with.
func (r Rotation) SignWithNewCAs(ctx context.Context, _ *engine.Progress) error {
	return r.replaceKeys(ctx, r.Manifests().Keys.Switched())
}

func (in *Installation) replaceKeys(ctx context.Context, keys pki.Keys) error {
	if err := state.SaveKeys(ctx, in.lock, in.Config.Namespace(), keys); err != nil {
		return err
	}
	in.mu.Lock()
	in.keys = keys
	in.mu.Unlock()
	return in.issueLeaves(ctx, false)
}

// RecordRotation records how far the rotation is.
func (in *Installation) RecordRotation(ctx context.Context, stage state.Rotation) error {
	return in.updateState(ctx, func(record *state.State) { record.Rotation = stage })
}

// Finish adds to the summary of an install.
func (r Rotation) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if r.Reconciler.Finish(ctx, emit, result); result.OK {
		result.Summary = "Old and new credentials both work. Replace every copy of the kubeconfig and all other credentials that Karmada issued, and then end trust in the old ones."
		result.Next = []string{completeCommand(r.Installation)}
	}
}

// UpdateAddonAPIs gives the current CAs to the APIServices that others, such as karmadactl, have made with the install's.
func (in *Installation) UpdateAddonAPIs(ctx context.Context, karmada *kube.Cluster, _ *engine.Progress) error {
	client, err := aggregator.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return err
	}
	services, err := client.APIServices().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	bundle, outcome := in.Manifests().Keys.Bundle(pki.CA), engine.Skip("none")
	for _, service := range services.Items {
		if !manifests.IsManaged(&service) && pki.Overlap(service.Spec.CABundle, bundle) {
			patch := kube.Patch(kube.Metadata{}, map[string][]byte{"caBundle": bundle})
			if _, outcome = client.APIServices().Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{}); outcome != nil {
				break
			}
		}
	}
	return outcome
}
