// Package kindfleet makes the host and the members of install --kind, joins them, and deletes them again.
package kindfleet

import (
	"context"
	"strings"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Clusters creates or starts the host and the members of install --kind.
type Clusters struct {
	Set *kind.ClusterSet

	request controlplane.Request
	// host is nil until it is Ready.
	host   *kube.Cluster
	nodes  kind.CreateOptions
	unlock func()

	hostBooted, hostInitialized, hostReady signal
	imagesLoaded                           bool
}

// NewClusters asks no container engine yet.
func NewClusters(request controlplane.Request) *Clusters {
	return &Clusters{
		Set: kind.NewClusterSet(request.Config.HostCluster), request: request, unlock: func() {},
		hostBooted: newSignal(), hostInitialized: newSignal(), hostReady: newSignal(),
	}
}

// Plan says which clusters would be created or started.
func (k *Clusters) Plan(ctx context.Context) (plan engine.Plan, err error) {
	if err := k.chooseNodes(ctx); err != nil {
		return plan, err
	}
	for _, cluster := range k.Set.Clusters {
		if cluster.IsNew() {
			plan.Findings = append(plan.Findings, fault.Info.Findingf("The kind cluster %s is created first, in %s.", cluster.Name, k.Set.Engine))
		} else if cluster.Usable() {
			plan.Findings = append(plan.Findings, fault.Info.Findingf("The kind cluster %s is started first, in %s.", cluster.Name, k.Set.Engine))
		}
	}
	if note := k.nodes.Image.Note; note != "" {
		plan.Findings = append(plan.Findings, fault.Info.Findingf("%s", note))
	}
	return plan, nil
}

func (k *Clusters) chooseNodes(ctx context.Context) (err error) {
	k.nodes, err = k.Set.Plan(ctx, k.request.Config.Components.APIServer.Networking.Port)
	return err
}

// Begin refuses all that can be refused before a cluster is created, and locks out other runs on this machine.
func (k *Clusters) Begin(ctx context.Context, emit event.Sink) error {
	if _, err := k.request.ReadFiles(ctx); err != nil {
		return err
	}
	unlock, err := k.Set.Lock()
	if err != nil {
		return err
	}
	k.unlock = unlock
	if err := k.chooseNodes(ctx); err != nil {
		return err
	}
	if note := k.nodes.Image.Note; note != "" {
		emit.Infof("%s", note)
	}
	if k.request.Config.HostCluster.KindImage != "" && !k.nodes.NewHost {
		emit.Infof("The kind cluster %s exists, and keeps its node image.", k.Set.Host().Name)
	}
	return nil
}

// Finish releases that lock.
func (k *Clusters) Finish(context.Context, event.Sink, *event.Result) { k.unlock() }

func detailOf(progress *engine.Progress) func(string) {
	return func(detail string) { progress.Report(engine.Status{Detail: detail}) }
}

// PullNodeImage downloads the image of the nodes.
func (k *Clusters) PullNodeImage(ctx context.Context, progress *engine.Progress) error {
	switch image := k.nodes.Image; {
	case image.Ref == "":
		return engine.Skip("not needed")
	case image.Present:
		return engine.Skip("present")
	default:
		return k.Set.Engine.Pull(ctx, image, detailOf(progress))
	}
}

// CreateOrStart creates a cluster, or starts its stopped nodes.
func (k *Clusters) CreateOrStart(cluster *kind.Cluster) engine.StepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		observer := kind.Observer{Stage: detailOf(progress), Booted: func() {}, Initialized: func() {}}
		if cluster == k.Set.Host() {
			observer.Booted, observer.Initialized = k.hostBooted.reach, k.hostInitialized.reach
			defer observer.Booted()
		} else if cluster.IsNew() {
			// The host creates the network that all share, which Podman cannot do twice at once.
			if err := k.hostBooted.await(ctx); err != nil {
				return err
			}
		}
		switch {
		case cluster.IsNew():
			return cluster.Create(ctx, k.nodes, observer)
		case cluster.Member != "" && !cluster.Usable():
			return engine.Skip("it no longer exists")
		}
		started, err := cluster.Start(ctx)
		if len(started) > 0 {
			progress.Emit.Infof("Started %s.", strings.Join(started, ", "))
		} else if err == nil {
			return engine.Skip("running")
		}
		return err
	}
}

// AwaitHost waits until the nodes of the host are Ready.
func (k *Clusters) AwaitHost(ctx context.Context, progress *engine.Progress) (err error) {
	defer k.hostReady.reach()
	k.host, err = k.Set.Host().AwaitReady(ctx, progress)
	return err
}

// Request is that of the install on the host, which may not have answered when the first request was made.
func (k *Clusters) Request(ctx context.Context) (controlplane.Request, error) {
	if k.host == nil { // a plan is made before the host starts
		return k.request, nil
	}
	request, err := k.request.OnKind(ctx, k.host, k.nodes.Port)
	request.ImagesLoaded = k.imagesLoaded
	return request, err
}
