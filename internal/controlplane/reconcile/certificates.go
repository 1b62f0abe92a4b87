package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// IssueCertificates issues the leaf certificates that are missing, that expire soon, or that no longer fit the config.
func IssueCertificates(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return issueLeaves(ctx, run, false)
}

// RenewCertificates replaces every leaf. The later steps then replace each pod whose files have changed.
func RenewCertificates(ctx context.Context, run *controlplane.Locked, _ *engine.Progress) error {
	return issueLeaves(ctx, run, true)
}

func withMissingRoots(in *controlplane.Installation, keys pki.Keys) (pki.Keys, error) {
	keys, err := keys.WithRoots(in.Config.Certificates.ValidityPeriod.Duration, time.Now())
	if err == nil && in.Config.Components.APIServer.EncryptSecrets {
		keys = keys.WithEncryptionKey()
	}
	return keys, err
}

func issueLeaves(ctx context.Context, run *controlplane.Locked, replaceAll bool) (err error) {
	m := run.Manifests()
	before := m.Keys
	if m.Keys, err = before.WithLeaves(m.Leaves(), replaceAll, run.Config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
		return err
	}
	if !reflect.DeepEqual(before, m.Keys) {
		if err := run.SaveKeys(ctx, m.Keys); err != nil {
			return err
		}
	}
	if err := noteOutdatedConsumers(ctx, run, m.SharedCertificate()); err != nil {
		return err
	}
	if err := run.Client.ApplyAll(ctx, m.Secrets()...); err != nil {
		return err
	}
	if etcd := pki.Name(config.NameEtcd); before[etcd].Fingerprint() != m.Keys[etcd].Fingerprint() {
		return refreshEtcdFiles(ctx, run, m.Keys[etcd].Fingerprint())
	}
	return nil
}

// noteOutdatedConsumers records that the shared certificate is about to change, so that a rerun still restarts those that mount it.
func noteOutdatedConsumers(ctx context.Context, run *controlplane.Locked, wanted *corev1.Secret) error {
	if run.Stored == nil {
		return nil
	}
	mounted, err := run.Client.CoreV1().Secrets(wanted.Namespace).Get(ctx, wanted.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	// An earlier release has recorded only its operation.
	unfinished := run.Stored.Operation == state.Renewal || run.Stored.Operation == state.Rotate
	if err != nil || !unfinished && maps.EqualFunc(mounted.Data, wanted.Data, bytes.Equal) {
		return err
	}
	return run.UpdateState(ctx, func(record *state.State) { record.ConsumersOutdated = true })
}

// refreshEtcdFiles annotates etcd's pods, which makes their kubelets update the mounted Secret now and not within a minute or two.
func refreshEtcdFiles(ctx context.Context, run *controlplane.Locked, fingerprint string) error {
	etcd, _ := run.Observer.Workload(run.Manifests().NameOf(config.NameEtcd))
	patch := kube.Annotated(manifests.SecretsAnnotation, fingerprint).Patch()
	for _, pod := range slices.Concat(etcd.Current, etcd.Old) {
		_, err := run.Client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// RestartCertificateConsumers restarts the other Deployments that mount the shared certificate: estimators, and karmadactl's addons.
// It does not wait for them, since the estimator of a member that is down would never be ready.
func RestartCertificateConsumers(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	if !run.State().ConsumersOutdated {
		return engine.Skip("their certificate has not changed")
	}
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, manifests.SecretsAnnotation, run.Manifests().SharedChecksum())
	outcome := engine.Skip("none")
	deployments, err := run.Client.AppsV1().Deployments(run.Config.Namespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if !slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == manifests.SharedSecret }) {
			continue
		}
		if _, err := run.Client.AppsV1().Deployments(d.Namespace).Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("cannot restart %s: %w", d.Name, err)
		}
		progress.Emit.Infof("%s is restarting with the new certificate.", d.Name)
		outcome = nil
	}
	return cmp.Or(run.UpdateState(ctx, func(record *state.State) { record.ConsumersOutdated = false }), outcome)
}
