package certs

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/reconcile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// TrustNewCAs makes the new keys. The steps after it have every component trust them.
func TrustNewCAs(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) (err error) {
	m := run.Manifests()
	var keep []pki.Name
	if m.EtcdOnEmptyDir() {
		keep = append(keep, pki.EtcdCA)
	}
	if run.State().Rotation == state.RotationStarted {
		if m.Keys, err = m.Keys.WithNextRoots(run.Files.NextCA, keep, run.Config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
			return err
		}
	}
	return replaceKeys(ctx, run, m.Keys)
}

// SignWithNewCAs issues the certificates again, except the one that the API serves with.
func SignWithNewCAs(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return replaceKeys(ctx, run, run.Manifests().Keys.Switched())
}

func replaceKeys(ctx context.Context, run *controlplane.Locked, keys pki.Keys) error {
	if err := run.SaveKeys(ctx, keys); err != nil {
		return err
	}
	return reconcile.IssueCertificates(ctx, run, nil)
}

// UpdateAddonAPIs gives the current CAs to the APIServices that others, such as karmadactl, have made with the install's.
func UpdateAddonAPIs(ctx context.Context, run *controlplane.Locked, karmada *kube.Cluster, _ *engine.Progress) error {
	client, err := aggregator.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return err
	}
	services, err := client.APIServices().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	bundle, outcome := run.Manifests().Keys.Bundle(pki.CA), engine.Skip("none")
	for _, service := range services.Items {
		if !manifests.IsManaged(&service) && pki.Overlap(service.Spec.CABundle, bundle) {
			patch := kube.Patch(kube.Metadata{}, map[string][]byte{"caBundle": bundle})
			_, outcome = client.APIServices().Patch(ctx, service.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			if outcome != nil {
				break
			}
		}
	}
	return outcome
}

// DropOldCAs also moves the API's own certificate to the new CA.
func DropOldCAs(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return replaceKeys(ctx, run, run.Manifests().Keys.WithoutPrevious())
}
