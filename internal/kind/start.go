package kind

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Start starts every node that is stopped or paused, and writes the kubeconfig. It returns their names.
func (c *Cluster) Start(ctx context.Context) (started []string, err error) {
	for _, node := range c.nodes {
		if node.running() {
			continue
		}
		verb := "start"
		if node.State.Paused {
			verb = "unpause"
		}
		if _, err := c.set.Engine.output(ctx, verb, node.ID); err != nil {
			return nil, fault.New("cannot start the node %s: %v", node.name(), err).Hintf("If another program has one of its ports, stop that program.")
		}
		started = append(started, node.name())
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	return started, c.writeKubeconfig(ctx)
}

func (c *Cluster) refresh(ctx context.Context) (err error) {
	c.nodes, err = c.set.Engine.containers(ctx, clusterLabel+"="+c.Name)
	return err
}

func (c *Cluster) writeKubeconfig(ctx context.Context) error {
	content, err := c.set.Engine.kubeconfig(ctx, c.Name)
	if err != nil {
		return fault.New("cannot get the kubeconfig of the kind cluster %s: %v", c.Name, err).WithCommand("See", c.logsCommand())
	}
	return privatefile.Write(c.Source.Kubeconfig, []byte(content))
}

func (c *Cluster) logsCommand() string {
	return fmt.Sprint(c.set.Engine, " logs ", c.controlPlane().name())
}

// AwaitReady waits until every node can run pods, and the API shows nothing from before a node's restart.
func (c *Cluster) AwaitReady(ctx context.Context, progress *engine.Progress) (*kube.Cluster, error) {
	cluster, err := kube.Connect(c.Source)
	if err != nil {
		return nil, err
	}
	if err := c.awaitAPI(ctx, cluster, progress); err != nil {
		return nil, err
	}
	nodes := kube.Watch[*corev1.Node](ctx, cluster.CoreV1().Nodes(), kube.Selector{})
	pods := kube.Watch[*corev1.Pod](ctx, cluster.CoreV1().Pods(""), kube.Selector{})
	return cluster, kube.Until(ctx, func() (bool, error) {
		status := engine.Status{}
		for _, container := range c.nodes {
			if container.role() == "external-load-balancer" {
				continue
			}
			status.Desired++
			node, _ := nodes.Get("", container.name())
			if awaited, why := whyNotReady(node, pods.Items(), container.startedAt()); why == "" {
				status.Ready++
			} else if status.Detail == "" {
				status.Detail = "waiting for node " + container.name() + " to " + awaited
				status.Problem = "node " + container.name() + " " + why
				status.Hint = fault.CommandHint("See", fmt.Sprint(c.set.Engine, " exec ", container.name(), " journalctl --unit kubelet --lines 50"))
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, nodes, pods)
}

// awaitAPI polls: an API server that is starting refuses even its admin for a moment, and a watch would take that as final.
func (c *Cluster) awaitAPI(ctx context.Context, cluster *kube.Cluster, progress *engine.Progress) error {
	const interval, pollsPerInspection = 250 * time.Millisecond, 20
	return retry.Do(ctx, interval, interval, func(polls int) (again bool, err error) {
		if cluster.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(5*time.Second).Do(ctx).Error() == nil {
			return false, nil
		}
		logs := c.logsCommand()
		if polls%pollsPerInspection == 0 && c.refresh(ctx) == nil && !c.controlPlane().running() {
			return false, fault.New("the node %s has stopped", c.Name+controlPlaneSuffix).WithCommand("See", logs)
		}
		api := "the API server of " + c.Name
		progress.Report(engine.Status{Detail: "waiting for " + api + " to start", Problem: api + " does not answer", Hint: fault.CommandHint("See", logs)})
		return true, nil
	})
}

// whyNotReady says what the node has yet to do, and what state it is in. Both are "" for a node that is ready.
// The preflight checks deal with a cordon or a user's taint.
func whyNotReady(node *corev1.Node, pods []*corev1.Pod, started time.Time) (awaited, why string) {
	if node == nil {
		return "register", "has not registered yet"
	}
	started = started.Truncate(time.Second) // the API keeps only whole seconds
	if kube.ReadyCondition(node).LastHeartbeatTime.Time.Before(started) {
		return "report its status", "has not reported since it started"
	}
	if why := kube.WhyStarting(node); why != "" {
		return "become Ready", why
	}
	fromBefore := func(status corev1.ContainerStatus) bool {
		return status.State.Running != nil && status.State.Running.StartedAt.Time.Before(started)
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == node.Name && kube.PodReady(pod) && slices.ContainsFunc(pod.Status.ContainerStatuses, fromBefore) {
			return "restart its pods", "is restarting its pods"
		}
	}
	return "", ""
}
