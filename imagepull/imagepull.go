// Package imagepull is the untimed phase: it brings every image onto every node that could run it.
package imagepull

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/oci"
	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// nodesAtOnce limits the connections, the memory use, and the load on the registry.
const nodesAtOnce = 32

// Request says which images go where.
type Request struct {
	Cluster *kube.Cluster
	// Namespace holds the short-lived pods and the pull secrets. It must exist for Run.
	Namespace string
	// Pods are the workloads to be installed. Each one's images go to every node that could run it, in this order.
	Pods     []corev1.PodSpec
	Settings config.Images
	// Shell is one of the pods' images that has Alpine's BusyBox, and so can be the relay.
	Shell string
	// Owner distinguishes this run's pods from those of concurrent runs. It is empty under the install's lock.
	Owner string
}

// Run returns once every image is on its nodes. It has no deadline. Its errors are faults with a hint.
func Run(ctx context.Context, req Request, emit event.Sink) error {
	if req.Settings.PullVia == config.RouteNone {
		emit.Infof("Images are not pulled in advance (--pull-via none). The time of a pull does not count toward a step's timeout.")
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	nodes := kube.Watch[*corev1.Node](ctx, req.Cluster.CoreV1().Nodes(), kube.Selector{})
	if err := pod.DeleteLeftovers(ctx, req.Cluster, req.Namespace, req.Owner); err != nil && ctx.Err() == nil {
		emit.Warnf("Cannot delete the pods of earlier pulls: %v", err)
	}
	if err := kube.Synced(ctx, nodes); err != nil {
		return fault.New("cannot list the nodes: %v", err).Hintf("Pulling in advance needs permission to list and watch nodes. --pull-via none does not.")
	}
	plan, err := newPullPlan(ctx, req, nodes.Items())
	if err != nil {
		return err
	}
	defer plan.close()
	p := &phase{pullPlan: plan, nodes: nodes, emit: emit}
	return p.run(ctx)
}

// phase is one Run.
type phase struct {
	*pullPlan
	nodes   *kube.WatchCache[*corev1.Node]
	emit    event.Sink
	keyring *credentials.Keyring
	warned  sync.Map
	// source is where kind load gets its images.
	source func() (oci.Source, error)
}

func (p *phase) run(ctx context.Context) error {
	for _, notice := range p.notices() {
		p.emit(notice)
	}
	trackers := map[*target]*progress.Node{}
	for _, t := range p.targets {
		trackers[t] = t.newTracker(p.Settings.PullVia, p.emit)
	}
	if len(p.incomplete()) == 0 {
		return nil
	}
	p.keyring = readPullSecrets(ctx, p.Request, p.emit)
	defer p.prepareSource(ctx)()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(nodesAtOnce)
	for _, t := range p.incomplete() {
		group.Go(func() error { return p.pullToNode(ctx, t, trackers[t]) })
	}
	return group.Wait()
}

// pullToNode brings a node its images, unless the node becomes unusable first.
func (p *phase) pullToNode(parent context.Context, t *target, tracker *progress.Node) error {
	if parent.Err() != nil {
		return parent.Err()
	}
	ctx, cancel := context.WithCancelCause(parent)
	defer cancel(nil)
	go tracker.Report(ctx)
	go func() { cancel(p.awaitUnusable(ctx, t)) }()

	err := p.tryRoutes(ctx, t, tracker)
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case ctx.Err() != nil:
		p.skipNode(t, tracker, context.Cause(ctx).Error())
		return nil
	case pullerror.Of(err) == pullerror.NodeFull:
		p.skipNode(t, tracker, "has no room for another pod")
		return nil
	default:
		return failure.Explain("onto "+t.node.Name, err)
	}
}

func (p *phase) skipNode(t *target, tracker *progress.Node, why string) {
	for _, image := range tracker.Pending() {
		image.Set(event.PullFailed, "the node "+why)
	}
	p.emit.Warnf("Continuing without %s, which now %s.", t.node.Name, why)
}

// awaitUnusable returns why the node can no longer run any of the pods.
func (p *phase) awaitUnusable(ctx context.Context, t *target) error {
	return kube.Until(ctx, func() (bool, error) {
		node, found := p.nodes.Get("", t.node.Name)
		if !found {
			return false, errors.New("is deleted")
		}
		if why := whyUnusable(node, p.Pods); why != "" {
			return false, errors.New(why)
		}
		return false, nil
	}, p.nodes)
}

func (p *phase) tryRoutes(ctx context.Context, t *target, tracker *progress.Node) error {
	for i := 0; ; i++ {
		r := t.routes[i]
		err := r.pull(ctx, p, t, tracker)
		if err == nil || ctx.Err() != nil || i == len(t.routes)-1 || !r.fallsBackOn(err) {
			return err
		}
		next := t.routes[i+1]
		p.warnOnce(r.description(), "On %s, falling back from %s to %s: %s", t.node.Name, r.description(), next.description(), pullerror.Message(err))
		for _, image := range tracker.Pending() {
			image.Queue(next.name())
		}
	}
}

// warnOnce sends one notice for a problem that many nodes have.
func (p *phase) warnOnce(topic, format string, args ...any) {
	if _, warned := p.warned.LoadOrStore(topic, true); !warned {
		p.emit.Warnf(format, args...)
	}
}

// readPullSecrets skips a Secret that it cannot use, as the kubelet does.
func readPullSecrets(ctx context.Context, req Request, emit event.Sink) *credentials.Keyring {
	var keyring credentials.Keyring
	for _, ref := range req.pullSecrets() {
		secret, err := req.Cluster.CoreV1().Secrets(req.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil {
			err = keyring.Add(secret)
		}
		if err != nil {
			emit.Warnf("Cannot use the pull secret %s/%s: %v", req.Namespace, ref.Name, err)
		}
	}
	return &keyring
}
