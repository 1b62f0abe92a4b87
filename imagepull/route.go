package imagepull

import (
	"context"

	"github.com/karmada-install/karmada-install/imagepull/internal/cri"
	"github.com/karmada-install/karmada-install/imagepull/internal/kubelet"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// route is one way of bringing images onto a node.
type route interface {
	// name is the route as --pull-via and the events spell it.
	name() config.Route
	// description and reason explain it to the user, with the privileges that it needs.
	description() string
	reason() string
	// pull brings the tracker's pending images.
	pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error
	// fallsBackOn reports whether another route could do better after this error.
	fallsBackOn(err error) bool
}

type viaKubelet struct{}

func (viaKubelet) name() config.Route     { return config.RouteKubelet }
func (viaKubelet) description() string    { return "kubelet pods" }
func (viaKubelet) reason() string         { return "they need no privileges, and show no byte counts" }
func (viaKubelet) fallsBackOn(error) bool { return false }

func (viaKubelet) pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error {
	return kubelet.PullAll(ctx, t.placement(p.Request), tracker.Pending())
}

// viaRuntime is what the routes to a runtime's socket have in common.
type viaRuntime struct{}

func (viaRuntime) name() config.Route { return config.RouteCRI }

// A registry would give the kubelet the same error as the runtime.
func (viaRuntime) fallsBackOn(err error) bool {
	return pullerror.Of(err) == pullerror.NoAccess || pullerror.Of(err) == pullerror.Unknown
}

func (r viaRuntime) pullOverTunnel(ctx context.Context, tunnel cri.Tunnel, p *phase, t *target, tracker *progress.Node) error {
	runtime, err := cri.Connect(ctx, tunnel)
	if err != nil {
		return err
	}
	defer runtime.Close()
	return r.pullWithRuntime(ctx, runtime, p, t, tracker)
}

func (viaRuntime) pullWithRuntime(ctx context.Context, runtime *cri.Runtime, p *phase, t *target, tracker *progress.Node) error {
	if p.bundle != nil {
		return runtime.LoadAll(ctx, tracker.Pending(), p.bundle, t.arch())
	}
	options := cri.PullOptions{Arch: t.arch(), Keyring: p.keyring}
	if p.automatic() {
		options.OnRefusal = func(ctx context.Context, image *progress.Image, refusal error) error {
			p.warnOnce("refusal", "The registry refused %s on %s; trying the kubelet, which may have its own credentials.", image.Ref, t.node.Name)
			image.Queue(config.RouteKubelet)
			err := kubelet.Pull(ctx, t.placement(p.Request), image)
			if err != nil && (pullerror.Of(err) == pullerror.Refused || pullerror.Of(err) == pullerror.NoAccess) {
				return refusal
			}
			return err
		}
	}
	return runtime.PullAll(ctx, tracker.Pending(), options)
}
