package imagepull

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// Preview says what Run would do: the route of each node, and the privileges that it takes.
// It changes nothing, and the namespace need not exist. Its error is a refusal: Run could not succeed.
func Preview(ctx context.Context, req Request) ([]event.Notice, error) {
	if req.Settings.PullVia == config.RouteNone {
		return nil, nil
	}
	list, err := req.Cluster.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fault.Refusef("cannot list the nodes: %v", err)
	}
	nodes := make([]*corev1.Node, len(list.Items))
	for i := range list.Items {
		nodes[i] = &list.Items[i]
	}
	p, err := newPullPlan(ctx, req, nodes)
	if err != nil {
		return nil, err
	}
	defer p.close()
	return p.notices(), nil
}
