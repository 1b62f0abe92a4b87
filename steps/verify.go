package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/internal/state"
)

// addonQueries are real requests that only the addon can answer. The descheduler serves none; its Lease is its proof.
var addonQueries = map[config.Addon]string{
	config.Search:         "/apis/search.karmada.io/v1alpha1/resourceregistries",
	config.MetricsAdapter: "/apis/metrics.k8s.io/v1beta1/nodes",
}

func (s *session) verifyClusterAPI(ctx context.Context, progress *run.Progress) error {
	return s.verifyQuery(ctx, config.NameAggregatedAPIServer, "/apis/cluster.karmada.io/v1alpha1/clusters", progress)
}

func (s *session) verifyAddon(name config.Name) stepFunc {
	addon, _ := name.Addon()
	return func(ctx context.Context, progress *run.Progress) error {
		return s.verifyQuery(ctx, name, addonQueries[addon], progress)
	}
}

func (s *session) verifyQuery(ctx context.Context, backend config.Name, path string, progress *run.Progress) error {
	return s.verify(ctx, backend, progress, func(karmada *kube.Cluster) error {
		if err := karmada.Discovery().RESTClient().Get().AbsPath(path).Param("limit", "1").Do(ctx).Error(); err != nil {
			return fmt.Errorf("%s does not answer: %w", path, err)
		}
		return nil
	})
}

// verifyWebhook uses dry runs, so nothing is stored.
func (s *session) verifyWebhook(ctx context.Context, progress *run.Progress) error {
	valid := &policyv1alpha1.PropagationPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: policyv1alpha1.ResourceKindPropagationPolicy},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.config.Namespace(), Name: "karmada-install-verification"},
		Spec:       policyv1alpha1.PropagationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap", Name: "none"}}},
	}
	// The CRD's schema allows this; only the webhook knows that the two exclude each other.
	invalid := valid.DeepCopy()
	invalid.Spec.Placement.SpreadConstraints = []policyv1alpha1.SpreadConstraint{{SpreadByField: policyv1alpha1.SpreadByFieldCluster, SpreadByLabel: "zone"}}

	return s.verify(ctx, config.NameWebhook, progress, func(karmada *kube.Cluster) error {
		if err := karmada.DryRun(ctx, valid); err != nil {
			return fmt.Errorf("a valid policy is not admitted: %w", errors.Unwrap(err))
		}
		switch err := karmada.DryRun(ctx, invalid); {
		case err == nil:
			return errors.New("the webhook does not refuse an invalid policy")
		case !strings.Contains(err.Error(), "denied the request"):
			return fmt.Errorf("the webhook does not judge an invalid policy: %w", errors.Unwrap(err))
		}
		return nil
	})
}

// verify repeats a trial that no watch can stand in for, ever more rarely, and meanwhile shows its backend's fault.
func (s *session) verify(ctx context.Context, backend config.Name, progress *run.Progress, trial func(*kube.Cluster) error) error {
	if err := s.observer.Drained(ctx, string(backend), progress); err != nil {
		return err
	}
	// Not the patient client, which would hide the very errors that we look for.
	karmada, err := state.Karmada(s.host, s.plan())
	if err != nil {
		return err
	}
	defer karmada.HTTP.CloseIdleConnections()
	for wait := 100 * time.Millisecond; ; wait = min(2*wait, 5*time.Second) {
		problem := trial(karmada)
		if problem == nil || ctx.Err() != nil {
			return problem
		}
		if err := s.observer.Blame(ctx, string(backend), problem.Error(), progress); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return problem
		case <-time.After(wait):
		}
	}
}

func (s *session) verifyLeaders(ctx context.Context, progress *run.Progress) error {
	var leaders []string
	for _, name := range s.config.Enabled() {
		if s.plan().Leads(name) {
			leaders = append(leaders, string(name))
		}
	}
	return s.observer.Leading(ctx, s.karmada, leaders, progress)
}
