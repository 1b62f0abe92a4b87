package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
)

const (
	stepNodeImage = "kind-image"
	stepKindHost  = "kind-host"
)

// kindInstall is an install inside the creation of its host, and the joining of its members.
type kindInstall struct {
	*session
	fleet  *kind.Fleet
	nodes  kind.Plan
	unlock func()
	// These are how far the host has come.
	hostBooted, hostInitialized, hostReady milestone
	// joined has the names of the members that are Ready.
	joined sync.Map
}

// A milestone is a moment that steps can wait for, in the middle of another step.
type milestone struct {
	reached chan struct{}
	reach   func()
}

func newMilestone() milestone {
	reached := make(chan struct{})
	return milestone{reached, sync.OnceFunc(func() { close(reached) })}
}

func (m milestone) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-m.reached:
	}
	return ctx.Err()
}

// installOnKind wraps the operation of an install.
func installOnKind(s *session, op engine.Operation) engine.Operation {
	k := &kindInstall{session: s, fleet: kind.NewFleet(s.config.HostCluster), unlock: func() {}}
	k.hostBooted, k.hostInitialized, k.hostReady = newMilestone(), newMilestone(), newMilestone()

	// A stopped host cannot tell its stored settings, which decide these steps, until it has been started.
	for i := range op.Phases {
		switch phase := &op.Phases[i]; phase.Name {
		case event.PhaseCheck:
			phase.Do = k.open
		case event.PhaseInstall:
			phase.Replan = s.installSteps
		case event.PhaseVerify:
			phase.Steps, phase.Replan = k.verifyFleetSteps(), k.verifyFleetSteps
		}
	}
	op.Phases = slices.Insert(op.Phases, 0, engine.Phase{Name: event.PhaseKind, Do: k.prepare, Steps: k.clusterSteps()})
	if len(k.fleet.Members()) > 0 {
		op.Phases = append(op.Phases, engine.Phase{Name: phaseJoin, Steps: k.joinSteps()})
	}
	op.Target, op.Finish = s.config.HostCluster.Context+"/"+s.config.Namespace(), k.finish
	return op
}

func (k *kindInstall) clusterSteps() []engine.Step {
	steps := []engine.Step{
		{ID: stepNodeImage, Title: "Node image", Do: k.pullNodeImage},
		{ID: "kind-preload", Title: "Karmada's images", Do: k.preload},
		{ID: stepKindHost, Title: "Cluster " + k.fleet.Host().Name, Needs: []string{stepNodeImage}, Do: k.provide(k.fleet.Host())},
	}
	for _, member := range k.fleet.Members() {
		steps = append(steps, engine.Step{ID: "kind-" + member.Member, Title: "Cluster " + member.Name, Needs: []string{stepNodeImage}, Do: k.provide(member)})
	}
	return append(steps, engine.Step{ID: "kind-nodes", Title: "Host's nodes are Ready", Needs: []string{stepKindHost}, Timeout: k.config.Timeout.Duration(), Do: k.awaitHost})
}

// prepare refuses all that can be refused before a cluster is created.
func (k *kindInstall) prepare(ctx context.Context, emit event.Sink) error {
	if _, err := k.readLocalFiles(ctx); err != nil {
		return err
	}
	unlock, err := k.fleet.Lock()
	if err != nil {
		return err
	}
	k.unlock = unlock
	if k.nodes, err = k.fleet.Plan(ctx, k.config.Components.APIServer.Networking.Port); err != nil {
		return err
	}
	if note := k.nodes.Image.Note; note != "" {
		emit.Infof("%s", note)
	}
	if k.config.HostCluster.KindImage != "" && !k.nodes.NewHost {
		emit.Infof("The kind cluster %s exists, and keeps its node image.", k.fleet.Host().Name)
	}
	return nil
}

func detailOf(progress *engine.Progress) func(string) {
	return func(detail string) { progress.Report(engine.Status{Detail: detail}) }
}

func (k *kindInstall) pullNodeImage(ctx context.Context, progress *engine.Progress) error {
	switch image := k.nodes.Image; {
	case image.Ref == "":
		return engine.Skip("not needed")
	case image.Present:
		return engine.Skip("present")
	default:
		return k.fleet.Engine.Pull(ctx, image, detailOf(progress))
	}
}

// provide creates a cluster, or starts its stopped nodes.
func (k *kindInstall) provide(cluster *kind.Cluster) stepFunc {
	return func(ctx context.Context, progress *engine.Progress) error {
		observer := kind.Observer{Stage: detailOf(progress), Booted: func() {}, Initialized: func() {}}
		if cluster == k.fleet.Host() {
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
			return engine.Skip("no longer there")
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

// preload never fails, and gives up a download that outlasts the host's creation: the pull phase has the other routes, and shows each image.
func (k *kindInstall) preload(parent context.Context, progress *engine.Progress) error {
	images := k.config.Images
	if !k.nodes.NewHost || images.Bundle != "" || images.PullVia != config.RouteAuto && images.PullVia != config.RouteKindLoad {
		return engine.Skip("left to the pull phase")
	}
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	keepGoing := alongside(ctx, func(ctx context.Context) {
		if k.hostReady.await(ctx) == nil {
			cancel()
		}
	})
	defer keepGoing()
	var shown sync.Map
	err := imagepull.Preload(ctx, imagepull.PreloadRequest{
		Engine: k.fleet.Engine, Arch: k.nodes.Image.Arch, Images: k.plan().Images(),
		Nodes: func(ctx context.Context) ([]*kind.Node, error) {
			progress.Report(engine.Status{Detail: "downloaded; waiting for the nodes"})
			// kubeadm needs the CPU until then. Afterwards the nodes mostly wait for their network.
			keepGoing()
			if err := k.hostInitialized.await(ctx); err != nil {
				return nil, err
			}
			progress.Report(engine.Status{Detail: "loading them into the nodes"})
			return k.fleet.Host().WorkloadNodes(ctx)
		},
	}, func(body event.Body) {
		// One report for each twentieth keeps a log short.
		if pull, ok := body.(event.Pull); ok && pull.NodeBytes > 0 {
			if _, before := shown.LoadOrStore(pull.NodeBytes*20/pull.NodeTotal, true); !before {
				progress.Report(engine.Status{Detail: fmt.Sprintf("downloaded %s of %s", humanize.IBytes(uint64(pull.NodeBytes)), humanize.IBytes(uint64(pull.NodeTotal)))})
			}
		}
	})
	if k.preloaded = err == nil; err != nil && parent.Err() == nil {
		return engine.Skip("the pull phase gets the rest")
	}
	return err
}

func (k *kindInstall) awaitHost(ctx context.Context, progress *engine.Progress) (err error) {
	defer k.hostReady.reach()
	k.request.Host, err = k.fleet.Host().AwaitReady(ctx, progress)
	return err
}

// open fills in what could not be asked when the request was made, and then checks as any install does.
func (k *kindInstall) open(ctx context.Context, emit event.Sink) error {
	stored, err := state.Load(ctx, k.request.Host, k.config.Namespace())
	if err != nil {
		return err
	}
	unseen := stored != nil && k.request.Stored == nil
	k.request.Stored, k.request.Unavailable, k.record = stored, nil, state.State{}
	if stored != nil {
		k.record = *stored
	}
	if unseen && k.request.Resolve != nil {
		if k.request.Config, err = k.request.Resolve(stored); err != nil {
			return err
		}
	}
	if api := &k.config.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort {
		api.Networking.Port = k.nodes.Port
	}
	if unseen && k.request.Resolve == nil && len(Changes(k.request)) > 0 {
		return fault.Refusef("the kind cluster has stored settings that this run would undo").Hintf("It answers now: run the same command again.")
	}
	return k.check(ctx, emit)
}
