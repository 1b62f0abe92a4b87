package steps

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/run"
	"github.com/karmada-install/karmada-install/internal/state"
)

// kindStartTime bounds the wait for a kind node, once its container runs.
const kindStartTime = 5 * time.Minute

// onKind puts the creation of the host first, if --kind asks for that.
func (s *session) onKind(op run.Operation) run.Operation {
	if s.config.HostCluster.Kind {
		op.Target = kind.Context + "/" + s.config.Namespace()
		op.Phases = slices.Insert(op.Phases, 0, run.Phase{Name: event.PhaseKind, Do: s.provideKind})
	}
	return op
}

func (s *session) provideKind(ctx context.Context, emit event.Sink) error {
	// What can be refused with no cluster is refused before one is made.
	if _, err := s.readLocalFiles(ctx); err != nil {
		return err
	}
	cluster, err := kind.Locate(ctx, s.config)
	if err != nil {
		return err
	}
	if err := cluster.Ensure(ctx, emit); err != nil {
		return err
	}
	if api := &s.config.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort {
		api.Networking.Port = cluster.Port
	}
	host, err := kube.Connect(kube.Source{Kubeconfig: cluster.Kubeconfig, Context: kind.Context})
	if err != nil {
		return err
	}
	if err := awaitUsableNode(ctx, host); err != nil {
		return fault.New("the kind cluster has no usable node after %s", kindStartTime).Hintf("%s", cluster.Removal())
	}
	return s.adoptHost(ctx, host)
}

func awaitUsableNode(ctx context.Context, host *kube.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, kindStartTime)
	defer cancel()
	// An API server that is starting refuses even its admin for a moment, and a watch would take that as final.
	err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		return host.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil, nil
	})
	if err != nil {
		return err
	}
	nodes := kube.Watch[*corev1.Node](ctx, host.CoreV1().Nodes(), kube.Selector{})
	return kube.Until(ctx, func() (bool, error) {
		return slices.ContainsFunc(nodes.Items(), func(node *corev1.Node) bool { return kube.CouldRun(node, new(corev1.PodSpec)) }), nil
	}, nodes)
}

// adoptHost fills in what could not be asked when the request was made.
func (s *session) adoptHost(ctx context.Context, host *kube.Cluster) error {
	stored, err := state.Load(ctx, host, s.config.Namespace())
	if err != nil {
		return err
	}
	unseen := s.request.Stored == nil
	s.request.Host, s.request.Stored, s.request.Unavailable = host, stored, nil
	if stored == nil {
		return nil
	}
	// The settings were settled without the stored ones, and must not undo them.
	if unseen && len(Changes(s.request)) > 0 {
		return fault.Refusef("the kind cluster could not be asked for its stored settings when this run began").
			Hintf("It answers now: run the same command again.")
	}
	s.record = *stored
	return nil
}
