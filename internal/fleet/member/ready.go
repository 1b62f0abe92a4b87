package member

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const unreachableHint = "Give an address that pods on the host can reach, and that the member's certificate covers, with --cluster-endpoint. " +
	"If there is none, unjoin the member and join it with --mode pull."

const tokenRejected = "the server there does not accept the member's token"

// AwaitReady watches the Cluster until it is Ready, and ends the join.
func (j *Join) AwaitReady(ctx context.Context, progress *engine.Progress) error {
	if j.EndpointIsCertain {
		if err := j.awaitReachable(ctx, progress); err != nil {
			return err
		}
	}
	clusters := kube.Watch[*clusterv1alpha1.Cluster](ctx, j.plane.Karmada.ClusterV1alpha1().Clusters(), kube.Named(j.Name))
	leases := kube.Watch[*coordinationv1.Lease](ctx, j.plane.API.CoordinationV1().Leases(accessNamespace), kube.Named(j.Name))
	var cluster *clusterv1alpha1.Cluster
	err := kube.Until(ctx, func() (bool, error) {
		cluster, _ = clusters.Get("", j.Name)
		return j.isReady(ctx, cluster, progress)
	}, clusters, leases)
	if err != nil {
		return err
	}
	if cluster.Annotations[reconnectAnnotation] != "" {
		if err := reconnect(ctx, j.plane, j.Name, progress); err != nil {
			return err
		}
	}
	if j.Mode == Pull {
		if err := recordAgentCA(ctx, j.plane, cluster, j.karmada.CertificateAuthorityData); err != nil {
			return err
		}
	}
	return j.plane.API.Delete(ctx, startRecord(j.Name))
}

func (j *Join) isReady(ctx context.Context, cluster *clusterv1alpha1.Cluster, progress *engine.Progress) (bool, error) {
	var ready *metav1.Condition
	if cluster != nil {
		ready = meta.FindStatusCondition(cluster.Status.Conditions, clusterv1alpha1.ClusterConditionReady)
	}
	isReady := ready != nil && ready.Status == metav1.ConditionTrue
	// A Cluster whose address has just changed keeps its old Ready condition for a while.
	if j.Mode == Push && ready != nil && (!isReady || j.connectionChanges()) {
		if cause := j.whyUnreachable(ctx); cause != "" {
			return false, j.unreachable(cause)
		}
	}
	if !isReady {
		progress.Report(j.waiting(ready))
		return false, nil
	}
	silent, err := rollout.SilentAgents(ctx, j.plane.API, *cluster)
	if len(silent) > 0 {
		progress.Report(j.waiting(nil))
	}
	return err == nil && len(silent) == 0, err
}

func (j *Join) unreachable(cause string) error {
	hint := unreachableHint
	switch {
	case cause != tokenRejected:
	// With the user's own credentials, this same address answered as the member.
	case j.Cluster != nil && strings.TrimRight(j.Cluster.REST.Host, "/") == j.Endpoint:
		cause = "a gateway there, such as Rancher's, accepts your credentials but refuses ServiceAccount tokens"
		hint = "Give the address of the cluster's own API server with --cluster-endpoint. If there is none, unjoin the member and join it with --mode pull."
	default:
		cause += ", so it is another cluster or a gateway"
	}
	return fault.New("the control plane cannot reach %s at %s: %s", j.Name, j.Endpoint, cause).Hintf("%s", hint)
}

func (j *Join) awaitReachable(ctx context.Context, progress *engine.Progress) error {
	return retry.Do(ctx, time.Second, time.Second, func(int) (again bool, err error) {
		cause := j.whyUnreachable(ctx)
		if cause != "" {
			progress.Report(engine.Status{
				Detail:  "waiting for the control plane to reach " + j.Endpoint,
				Problem: fmt.Sprintf("the control plane cannot reach %s yet: %s", j.Endpoint, cause),
			})
		}
		return cause != "", ctx.Err()
	})
}

func (j *Join) waiting(ready *metav1.Condition) engine.Status {
	switch {
	case ready != nil: // Karmada keeps a member that has just recovered not Ready for 30 s
		return engine.Status{Detail: "waiting for Karmada to mark the cluster Ready", Problem: fmt.Sprintf("Karmada reports %s: %s", ready.Reason, ready.Message)}
	case j.Mode == Pull:
		return engine.Status{Detail: "waiting for the agent to report to " + j.karmada.Server, Hint: agentHint}
	default:
		return engine.Status{Detail: "waiting for the control plane to reach " + j.Endpoint, Hint: unreachableHint}
	}
}

// whyUnreachable has the cluster proxy dial the member, because it passes on the error that the Ready condition leaves out.
func (j *Join) whyUnreachable(ctx context.Context) string {
	proxy, err := j.plane.ProxyTo(j.Name)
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
		return tokenRejected
	}
	// Any other answer, such as a refusal by the member or by Karmada, says nothing of the route.
	if answer, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return connectionError.FindString(answer.Status().Message)
	}
	return ""
}

var connectionError = regexp.MustCompile(`(dial tcp|read tcp|proxyconnect |tls: |x509: |http: server gave).*`)
