package member

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/run"
)

const unreachableHint = "Give an address that pods on the host can reach, and that the member's certificate covers, with --cluster-endpoint; or join with --mode pull after an unjoin."

// AwaitReady watches the Cluster until it is Ready.
func (j *Join) AwaitReady(ctx context.Context, progress *run.Progress) error {
	clusters := kube.Watch[*clusterv1alpha1.Cluster](ctx, j.plane.Karmada.ClusterV1alpha1().Clusters(), kube.Named(j.Name))
	moved := j.existing != nil && j.existing.Spec.APIEndpoint != j.Endpoint
	return kube.Until(ctx, func() (bool, error) {
		var ready *metav1.Condition
		if cluster, found := clusters.Get("", j.Name); found {
			ready = meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
		}
		isReady := ready != nil && ready.Status == metav1.ConditionTrue
		// A Cluster whose address has just changed goes on showing the old verdict for a while.
		if j.Mode == Push && ready != nil && (!isReady || moved) {
			if cause := j.whyUnreachable(ctx); cause != "" {
				return false, fault.New("the control plane cannot reach %s at %s: %s", j.Name, j.Endpoint, cause).Hintf(unreachableHint)
			}
		}
		if !isReady {
			progress.Report(j.waiting(ready))
		}
		return isReady, nil
	}, clusters)
}

// AwaitReachable is for an address that is known to be right, where DNS or the network may lag behind a restart.
func (j *Join) AwaitReachable(ctx context.Context, progress *run.Progress) error {
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		cause := j.whyUnreachable(ctx)
		if cause != "" {
			progress.Report(run.Status{Detail: fmt.Sprintf("the control plane cannot reach %s yet: %s", j.Endpoint, cause), Routine: true})
		}
		return cause == "", ctx.Err()
	})
}

func (j *Join) waiting(ready *metav1.Condition) run.Status {
	switch {
	case ready != nil:
		return run.Status{Detail: fmt.Sprintf("Karmada reports %s: %s", ready.Reason, ready.Message)}
	case j.Mode == Pull:
		return run.Status{Detail: "waiting for the agent to report to " + j.karmada.Server, Hint: agentHint}
	default:
		return run.Status{Detail: "waiting for the control plane to get an answer from " + j.Endpoint, Hint: unreachableHint, Routine: true}
	}
}

// whyUnreachable has the cluster proxy dial the member, because it passes on the error that the Ready condition leaves out.
func (j *Join) whyUnreachable(ctx context.Context) string {
	proxy, err := j.plane.proxyTo(j.Name)
	if err != nil {
		return ""
	}
	probing, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = proxy.Discovery().RESTClient().Get().AbsPath("/version").MaxRetries(0).Do(probing).Error()
	switch {
	case err == nil, ctx.Err() != nil:
		return ""
	case probing.Err() != nil:
		return "it does not answer"
	case apierrors.IsUnauthorized(err):
		return "the server there does not accept the member's token, so it is another cluster"
	}
	// Any other answer, such as a refusal by the member or by Karmada, says nothing of the route.
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return connectionError.FindString(answer.Status().Message)
	}
	return ""
}

var connectionError = regexp.MustCompile(`(dial tcp|read tcp|proxyconnect |tls: |x509: |http: server gave).*`)
