package steps

import (
	"context"
	"reflect"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Request is what an operation on an install starts from.
type Request struct {
	// Config is valid, and has the stored config, the file and the flags merged in.
	Config config.Config
	Host   *kube.Cluster
	// Stored is the host's record, or nil if it has none.
	Stored *state.State
	// Unavailable is why Host or Stored could not be had. The check phase fails with it.
	Unavailable error
	// Resolve, if set, settles Config again, with a record that could be read only once a kind cluster was started.
	Resolve func(stored *state.State) (config.Config, error)
	// Force allows a downgrade or a skipped minor version.
	Force bool
}

// session is what the steps of one run share.
type session struct {
	command             string
	request             Request
	config              *config.Config
	upgrading, renewing bool

	// preloaded is set once the images are on a new kind host, which leaves no route to check.
	preloaded bool

	// Set by the check phase.
	survey    *preflight.Host
	dataDir   string
	abandoned *coordinationv1.Lease
	archive   *crds.Archive
	archives  state.Archives
	// cutOff are the pull members whose agents know an address that this run changes.
	cutOff []string

	// Set once the run holds the lock. This host rides out outages.
	host     *kube.Cluster
	lock     *state.Lock
	observer *rollout.Observer

	// Each is set by one step, and read only by those that come after it.
	karmada     *kube.Cluster
	unreachable error
	kubeconfig  string

	mu     sync.Mutex
	record state.State
	keys   pki.Keys
}

func newSession(command string, request Request) *session {
	s := &session{command: command, request: request}
	s.config = &s.request.Config
	if request.Stored != nil {
		s.record = *request.Stored
	}
	return s
}

func (s *session) target() string {
	if s.request.Host == nil {
		return s.config.Namespace()
	}
	return s.request.Host.Context + "/" + s.config.Namespace()
}

func (s *session) commands() cmdline.Target { return cmdline.On(s.request.Host, s.config.Namespace()) }

// plan is the plan as far as it is known by now.
func (s *session) plan() manifests.Builder {
	s.mu.Lock()
	defer s.mu.Unlock()
	return manifests.Builder{Config: s.config, Facts: s.record.Facts, Keys: s.keys}
}

func (s *session) controlPlane() (*member.ControlPlane, error) {
	return member.NewControlPlane(s.karmada, s.host, s.plan())
}

// remember changes the record, and saves it if that made a difference.
func (s *session) remember(ctx context.Context, change func(*state.State)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.record
	if change(&s.record); reflect.DeepEqual(before, s.record) {
		return nil
	}
	return s.record.Save(ctx, s.host)
}

type stepFunc = func(context.Context, *engine.Progress) error

func (s *session) step(id, title string, do stepFunc, needs ...string) engine.Step {
	return engine.Step{
		ID: id, Title: title, Needs: needs, Timeout: s.config.Timeout.Duration(),
		Do: func(ctx context.Context, progress *engine.Progress) error {
			return s.lock.Guard(ctx, func(ctx context.Context) error { return do(ctx, progress) })
		},
	}
}

// component is the step that rolls out one workload.
func (s *session) component(name config.Name, title string, needs ...string) engine.Step {
	return s.inspecting(string(name), s.step(string(name), title, func(ctx context.Context, progress *engine.Progress) error {
		return s.observer.Rollout(ctx, s.plan().Workload(name), progress)
	}, needs...))
}

// inspecting lets a live view show a workload's events and log beside a step.
func (s *session) inspecting(workload string, step engine.Step) engine.Step {
	step.Inspect = func(ctx context.Context) (event.Inspection, error) {
		if s.request.Host == nil {
			return event.Inspection{}, s.request.Unavailable
		}
		ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
		defer cancel()
		inspection, err := rollout.Inspect(ctx, s.request.Host, s.config.Namespace(), workload)
		return inspection, kube.Unreachable(s.request.Host, err)
	}
	return step
}

// alongside does work beside a step's own. stop cancels it, and waits for it to end.
func alongside(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() { work(ctx) })
	return func() {
		cancel()
		working.Wait()
	}
}
