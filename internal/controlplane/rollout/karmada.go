package rollout

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset/typed/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// This file waits for objects inside Karmada. The host's pods explain them.

// JudgeCRD is done once the API server serves the kind.
func JudgeCRD(definition *apiextensionsv1.CustomResourceDefinition) Verdict {
	for _, condition := range definition.Status.Conditions {
		switch {
		case condition.Type == apiextensionsv1.NamesAccepted && condition.Status == apiextensionsv1.ConditionFalse:
			return Verdict{Failed: true, Reason: fmt.Sprintf("the names of CRD %s are refused: %s", definition.Name, condition.Message)}
		case condition.Type == apiextensionsv1.Established && condition.Status == apiextensionsv1.ConditionTrue:
			return Verdict{Done: true}
		}
	}
	return Verdict{Reason: "CRD " + definition.Name + " is not established yet"}
}

// AwaitAPIServices waits until the Karmada API server reaches a backend workload through each of its APIServices.
func (o *Observer) AwaitAPIServices(ctx context.Context, karmada *kube.Cluster, backend string, names []string, progress Reporter) error {
	client, err := aggregator.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return err
	}
	services := kube.Watch[*apiregistrationv1.APIService](ctx, client.APIServices(), kube.Selector{Labels: manifests.ComponentLabel + "=" + backend})
	err = kube.Until(ctx, func() (bool, error) {
		for i, name := range names {
			service, _ := services.Get("", name)
			if available, reason := availability(service); !available {
				status := engine.Status{
					Ready: i, Desired: len(names),
					Detail:  "waiting for APIService " + name,
					Problem: fmt.Sprintf("APIService %s is unavailable: %s", name, reason),
					Hint:    "The API server's pod cannot reach Service " + backend + ": check cluster DNS, kube-proxy and network policies.",
				}
				return false, o.ReportWith(ctx, backend, status, progress)
			}
		}
		progress.Report(engine.Status{Ready: len(names), Desired: len(names)})
		return true, nil
	}, o.Signals(services)...)
	if err != nil {
		return err
	}
	// The server passes requests on only a moment after it has set the condition, and a restored condition is from before.
	// Until then it answers 503, which the client retries. A pod that is being replaced may also still refuse them.
	return kube.Parallel(ctx, names, func(ctx context.Context, name string) error {
		version, group, _ := strings.Cut(name, ".")
		return retry.Do(ctx, 100*time.Millisecond, time.Second, func(int) (again bool, err error) {
			refusal := karmada.Discovery().RESTClient().Get().AbsPath("/apis", group, version).Do(ctx).Error()
			if refusal == nil || ctx.Err() != nil {
				return false, refusal
			}
			if err := o.ReportProblem(ctx, backend, fmt.Sprintf("APIService %s is unavailable: %v", name, refusal), progress); err != nil {
				return false, err
			}
			return true, refusal
		})
	})
}

// AwaitDiscovery waits until the API server's discovery document has an APIService's kinds. A server that has started before the
// backend would look again only after a minute, and the controller manager finds no Cluster until then. Any update makes it look at once.
func AwaitDiscovery(ctx context.Context, karmada *kube.Cluster, version schema.GroupVersion, progress Reporter) error {
	client, err := aggregator.NewForConfigAndClient(karmada.REST, karmada.HTTP)
	if err != nil {
		return err
	}
	return retry.Do(ctx, 50*time.Millisecond, time.Second, func(int) (again bool, err error) {
		_, _, stale, err := karmada.DiscoveryUntil(ctx).GroupsAndMaybeResources()
		if err != nil || stale[version] == nil {
			return false, err
		}
		progress.Report(engine.Status{Detail: "waiting for the API server to discover " + version.String()})
		patch := kube.Annotated(retriedAnnotation, time.Now().UTC().Format(time.RFC3339Nano)).Patch()
		_, err = client.APIServices().Patch(ctx, version.Version+"."+version.Group, types.MergePatchType, patch, metav1.PatchOptions{})
		return err == nil, err
	})
}

func availability(service *apiregistrationv1.APIService) (available bool, reason string) {
	if service != nil {
		for _, condition := range service.Status.Conditions {
			if condition.Type == apiregistrationv1.Available {
				return condition.Status == apiregistrationv1.ConditionTrue, condition.Reason + ": " + condition.Message
			}
		}
	}
	return false, "not checked yet"
}

// refusedByBackend matches the ways in which a backend that is reached rejects the API server.
var refusedByBackend = regexp.MustCompile(`(?i)bad status|unauthorized|forbidden|provide credentials|unable to handle the request`)

// ReportWith reports a status, but names the fault of the workload behind it if that has one.
func (o *Observer) ReportWith(ctx context.Context, workload string, status engine.Status, progress Reporter) error {
	var finding fault.Finding
	switch w, found := o.Workload(workload); {
	case !found:
	case w.Desired == 0:
		finding = fault.Finding{Severity: fault.Warning, Cause: "it was scaled to zero", Hint: "Run the same command again to restore it."}
	case !w.Done:
		finding = o.Explain(ctx, w)
	case refusedByBackend.MatchString(status.Cause()):
		finding = o.explainRefusal(ctx, w, status.Cause())
	}
	if finding.Cause != "" {
		symptom, _, _ := strings.Cut(status.Cause(), ": ")
		finding.Cause = fmt.Sprintf("%s, because of %s: %s", symptom, workload, finding.Cause)
		normal := status.Detail
		status = WithFinding(status, finding)
		if finding.Severity == fault.Info {
			status.Detail, status.Problem = normal, finding.Cause
		}
	}
	if finding.Severity == fault.Fatal {
		return finding.Err()
	}
	progress.Report(status)
	return nil
}

// ReportProblem reports that something does not work yet, naming the fault of the workload behind it if that has one.
func (o *Observer) ReportProblem(ctx context.Context, workload, problem string, progress Reporter) error {
	return o.ReportWith(ctx, workload, engine.Status{Detail: "waiting for " + workload + " to answer", Problem: problem}, progress)
}

// AwaitLeaders waits until each workload's Lease inside Karmada is fresh, and held by one of its current pods.
// A ready pod proves only that a container runs; the Lease proves that it works with the API.
func (o *Observer) AwaitLeaders(ctx context.Context, karmada *kube.Cluster, workloads []string, progress Reporter) error {
	leases := kube.Watch[*coordinationv1.Lease](ctx, karmada.CoordinationV1().Leases(o.namespace), kube.Selector{})
	firstSeen := map[string]string{}
	return kube.Until(ctx, func() (bool, error) {
		var lagging []string
		for _, name := range workloads {
			lease, found := leases.Get(o.namespace, name)
			if found && firstSeen[name] == "" {
				firstSeen[name] = lease.ResourceVersion
			}
			w, _ := o.Workload(name)
			// A renewal proves that it is fresh, even if this machine's clock differs from the node's.
			if !found || !heldBy(lease, w.Current) || !fresh(lease, time.Now()) && lease.ResourceVersion == firstSeen[name] {
				lagging = append(lagging, name)
			}
		}
		status := engine.Status{Ready: len(workloads) - len(lagging), Desired: len(workloads)}
		if len(lagging) == 0 {
			progress.Report(status)
			return true, nil
		}
		status.Detail = "waiting for " + lagging[0] + " to become the leader"
		status.Problem = fmt.Sprintf("no current pod of %s holds its leader Lease yet", lagging[0])
		status.Hint = fault.CommandHint("See", o.commands().Kubectl("logs", "deployment/"+lagging[0]))
		return false, o.ReportWith(ctx, lagging[0], status, progress)
	}, o.Signals(leases)...)
}

// holderOf relies on a holder's identity being its pod's name, an underscore and a random ID.
func holderOf(lease *coordinationv1.Lease) string {
	pod, _, _ := strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
	return pod
}

func heldBy(lease *coordinationv1.Lease, pods []*corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == holderOf(lease) && kube.PodReady(pod) })
}

func fresh(lease *coordinationv1.Lease, now time.Time) bool {
	duration := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time).Abs() < duration
}
