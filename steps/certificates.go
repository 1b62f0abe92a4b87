package steps

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func (s *session) issueCertificates(ctx context.Context, _ *engine.Progress) (err error) {
	p := s.plan()
	before := p.Keys
	if p.Keys, err = before.WithLeaves(p.Leaves(), s.renewing, s.config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
		return err
	}
	// Stored before any pod can use them, so that a rerun finds the same ones.
	if !reflect.DeepEqual(before, p.Keys) {
		if err := state.SaveKeys(ctx, s.host, s.config.Namespace(), p.Keys); err != nil {
			return err
		}
	}
	s.mu.Lock()
	s.keys = p.Keys
	s.mu.Unlock()
	if err := s.host.ApplyAll(ctx, p.Secrets()...); err != nil {
		return err
	}
	if etcd := pki.Name(config.NameEtcd); before[etcd].Fingerprint() != p.Keys[etcd].Fingerprint() {
		if err := s.refreshEtcdFiles(ctx, p.Keys[etcd].Fingerprint()); err != nil {
			return err
		}
	}
	if s.karmada, err = karmadaapi.Connect(s.host, p); err != nil {
		return err
	}
	s.karmada, err = s.karmada.WithRetries(engine.ShowProblem)
	return err
}

// refreshEtcdFiles touches etcd's pods, which makes their kubelets update the mounted Secret now and not within a minute or two.
func (s *session) refreshEtcdFiles(ctx context.Context, fingerprint string) error {
	etcd, _ := s.observer.Workload(stepEtcd)
	patch := kube.Annotated(manifests.SecretsAnnotation, fingerprint).Patch()
	for _, pod := range slices.Concat(etcd.Current, etcd.Old) {
		_, err := s.host.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
	}
	return nil
}

// RenewCertificates is Install with every leaf certificate reissued. A pod whose files change is replaced.
// Nothing is asked of the Karmada API before its new pods are up, so expired certificates do not matter.
func RenewCertificates(request Request) engine.Operation {
	s := newSession("certs renew", request)
	s.renewing = true
	return s.operation(s.installSteps())
}

// restartGuests rolls what mounts the shared certificate without being in the plan: estimators, and karmadactl's addons.
// It does not wait for them, since the estimator of a member that is down would never be ready.
func (s *session) restartGuests(ctx context.Context, progress *engine.Progress) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{%q:%q}}}}}`, manifests.SecretsAnnotation, s.plan().Keys[pki.Admin].Fingerprint())
	outcome := engine.Skip("none")
	deployments, err := s.host.AppsV1().Deployments(s.config.Namespace()).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, d := range deployments.Items {
		if !slices.ContainsFunc(d.Spec.Template.Spec.Volumes, func(v corev1.Volume) bool { return v.Secret != nil && v.Secret.SecretName == manifests.SharedSecret }) {
			continue
		}
		if _, err := s.host.AppsV1().Deployments(d.Namespace).Patch(ctx, d.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return fmt.Errorf("cannot restart %s: %w", d.Name, err)
		}
		progress.Emit.Infof("%s is restarting with the new certificate.", d.Name)
		outcome = nil
	}
	return outcome
}
