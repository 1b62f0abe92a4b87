package kind

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Start starts every node that is stopped or paused, and writes the kubeconfig. It returns their names.
func (c *Cluster) Start(ctx context.Context) (started []string, err error) {
	for _, node := range c.nodes {
		if node.runs() {
			continue
		}
		verb := "start"
		if node.State.Paused {
			verb = "unpause"
		}
		if _, err := c.fleet.Engine.output(ctx, verb, node.ID); err != nil {
			return nil, fault.New("cannot start the node %s: %v", node.name(), err).Hintf("If another program has one of its ports, stop that program.")
		}
		started = append(started, node.name())
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	return started, c.writeKubeconfig(ctx)
}

func (c *Cluster) refresh(ctx context.Context) error {
	ids, err := c.fleet.Engine.output(ctx, "ps", "--all", "--quiet", "--filter", "label="+clusterLabel+"="+c.Name)
	if c.nodes = nil; err == nil && ids != "" {
		c.nodes, err = c.fleet.Engine.inspect(ctx, strings.Fields(ids)...)
	}
	return err
}

func (c *Cluster) writeKubeconfig(ctx context.Context) error {
	content, err := c.fleet.Engine.kubeconfig(ctx, c.Name)
	if err != nil {
		return fault.New("cannot get the kubeconfig of the kind cluster %s: %v", c.Name, err).WithCommand("See", c.logsCommand(c.controlPlane()))
	}
	return privatefile.Write(c.Source.Kubeconfig, []byte(content))
}

func (c *Cluster) logsCommand(node container) string {
	return fmt.Sprint(c.fleet.Engine, " logs ", node.name())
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
			if why := whyNotReady(node, pods.Items(), container.startedAt()); why == "" {
				status.Ready++
			} else if status.Detail == "" {
				status.Detail = "node " + container.name() + " " + why
				status.Hint = fault.CommandHint("See", fmt.Sprint(c.fleet.Engine, " exec ", container.name(), " journalctl --unit kubelet --lines 50"))
			}
		}
		progress.Report(status)
		return status.Ready == status.Desired, nil
	}, nodes, pods)
}

// awaitAPI polls: an API server that is starting refuses even its admin for a moment, and a watch would take that as final.
func (c *Cluster) awaitAPI(ctx context.Context, cluster *kube.Cluster, progress *engine.Progress) error {
	const interval, pollsPerInspection = 250 * time.Millisecond, 20
	polls := 0
	return wait.PollUntilContextCancel(ctx, interval, true, func(ctx context.Context) (bool, error) {
		if cluster.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Timeout(5*time.Second).Do(ctx).Error() == nil {
			return true, nil
		}
		logs := c.logsCommand(c.controlPlane())
		if polls++; polls%pollsPerInspection == 0 && c.refresh(ctx) == nil && !c.controlPlane().runs() {
			return false, fault.New("the node %s has stopped", c.Name+controlPlaneSuffix).WithCommand("See", logs)
		}
		progress.Report(engine.Status{Detail: "the API server of " + c.Name + " does not answer yet", Hint: fault.CommandHint("See", logs)})
		return false, nil
	})
}

// whyNotReady returns "" for a node that is ready. A cordon or a user's taint is for the preflight checks to judge.
func whyNotReady(node *corev1.Node, pods []*corev1.Pod, started time.Time) string {
	if node == nil {
		return "has not registered yet"
	}
	started = started.Truncate(time.Second) // as the API does
	if kube.ReadyCondition(node).LastHeartbeatTime.Time.Before(started) {
		return "has not reported since it started"
	}
	if why := kube.WhyStarting(node); why != "" {
		return why
	}
	fromBefore := func(status corev1.ContainerStatus) bool {
		return status.State.Running != nil && status.State.Running.StartedAt.Time.Before(started)
	}
	for _, pod := range pods {
		if pod.Spec.NodeName == node.Name && kube.PodReady(pod) && slices.ContainsFunc(pod.Status.ContainerStatuses, fromBefore) {
			return "is restarting its pods"
		}
	}
	return ""
}
