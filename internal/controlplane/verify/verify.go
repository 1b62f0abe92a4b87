// Package verify is the one definition of a working Karmada. An install waits for its checks, and status reports them.
package verify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Target is a running install.
type Target struct {
	Host, Karmada *kube.Cluster
	Observer      *rollout.Observer
	Manifests     manifests.Builder
}

// Check is one proof that an install works. It changes nothing.
type Check struct {
	ID, Title string
	// Component is the workload that it proves.
	Component config.Name
	// Await returns once the check passes, and meanwhile reports why it does not.
	Await func(Target, context.Context, rollout.Reporter) error
}

// addonQueries are real requests that only the addon can answer. The descheduler serves none; its Lease is its proof.
var addonQueries = map[config.Addon]string{
	config.Search:         "/apis/search.karmada.io/v1alpha1/resourceregistries",
	config.MetricsAdapter: "/apis/metrics.k8s.io/v1beta1/nodes",
}

// Webhook also comes before a step that writes through the webhook: a Service routes to a new pod only a moment after that is ready.
var Webhook = Check{"verify-webhook", "Admission webhook works", config.NameWebhook, Target.webhookWorks}

// Checks lists those of a config.
func Checks(c *config.Config) []Check {
	checks := []Check{
		query("verify-api", "Member clusters can be listed", config.NameAggregatedAPIServer, "/apis/cluster.karmada.io/v1alpha1/clusters"),
		Webhook,
		{"verify-leaders", "Controllers have a leader", config.NameControllerManager, Target.controllersLead},
	}
	for _, name := range c.Enabled() {
		if addon, _ := name.Addon(); addonQueries[addon] != "" {
			checks = append(checks, query("verify-"+string(addon), "Addon "+string(addon)+" answers", name, addonQueries[addon]))
		}
	}
	return checks
}

func query(id, title string, backend config.Name, path string) Check {
	return Check{id, title, backend, func(t Target, ctx context.Context, progress rollout.Reporter) error {
		return t.repeat(ctx, backend, progress, func(karmada *kube.Cluster) error {
			if err := karmada.Discovery().RESTClient().Get().AbsPath(path).Param("limit", "1").Do(ctx).Error(); err != nil {
				return fmt.Errorf("%s does not answer: %w", path, err)
			}
			return nil
		})
	}}
}

// webhookWorks uses dry runs, so nothing is stored.
func (t Target) webhookWorks(ctx context.Context, progress rollout.Reporter) error {
	valid := &policyv1alpha1.PropagationPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: policyv1alpha1.GroupVersion.String(), Kind: policyv1alpha1.ResourceKindPropagationPolicy},
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "karmada-install-verification"},
		Spec:       policyv1alpha1.PropagationSpec{ResourceSelectors: []policyv1alpha1.ResourceSelector{{APIVersion: "v1", Kind: "ConfigMap", Name: "none"}}},
	}
	// The CRD's schema allows this; only the webhook knows that the two exclude each other.
	invalid := valid.DeepCopy()
	invalid.Spec.Placement.SpreadConstraints = []policyv1alpha1.SpreadConstraint{{SpreadByField: policyv1alpha1.SpreadByFieldCluster, SpreadByLabel: "zone"}}

	return t.repeat(ctx, config.NameWebhook, progress, func(karmada *kube.Cluster) error {
		if err := karmada.DryRun(ctx, valid); err != nil {
			return fmt.Errorf("a valid policy is not admitted: %w", errors.Unwrap(err))
		}
		switch err := karmada.DryRun(ctx, invalid); {
		case err == nil:
			return errors.New("the webhook does not refuse an invalid policy")
		case !strings.Contains(err.Error(), "denied the request"):
			return fmt.Errorf("the webhook does not answer for an invalid policy: %w", errors.Unwrap(err))
		}
		return nil
	})
}

// repeat sends a request until it succeeds, since no watch can replace it, and meanwhile shows its backend's fault.
func (t Target) repeat(ctx context.Context, backend config.Name, progress rollout.Reporter, request func(*kube.Cluster) error) error {
	if err := t.Observer.AwaitReachableOldPods(ctx, t.Manifests.NameOf(backend), progress); err != nil {
		return err
	}
	// A client with retries would hide the errors that this looks for.
	karmada, err := karmadaapi.Connect(t.Host, t.Manifests)
	if err != nil {
		return err
	}
	defer karmada.HTTP.CloseIdleConnections()
	return retry.Do(ctx, 100*time.Millisecond, 5*time.Second, func(int) (again bool, err error) {
		problem := request(karmada)
		if problem == nil || ctx.Err() != nil {
			return false, problem
		}
		if err := t.Observer.ReportProblem(ctx, t.Manifests.NameOf(backend), problem.Error(), progress); err != nil {
			return false, err
		}
		return true, problem
	})
}

func (t Target) controllersLead(ctx context.Context, progress rollout.Reporter) error {
	return t.Observer.AwaitLeaders(ctx, t.Karmada, t.Manifests.Leaders(), progress)
}
