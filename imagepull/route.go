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
	// how and why describe it to the user, with the privileges it takes.
	how() string
	why() string
	// fill brings the account's pending images.
	fill(ctx context.Context, p *phase, t *target, account *progress.Node) error
	// yieldsOn reports whether another route could do better after this error.
	yieldsOn(err error) bool
}

type viaKubelet struct{}

func (viaKubelet) name() config.Route  { return config.RouteKubelet }
func (viaKubelet) how() string         { return "kubelet pods" }
func (viaKubelet) why() string         { return "they need no privileges, and show no byte counts" }
func (viaKubelet) yieldsOn(error) bool { return false }

func (viaKubelet) fill(ctx context.Context, p *phase, t *target, account *progress.Node) error {
	return kubelet.PullAll(ctx, t.site(p.Request), account.Pending())
}

// viaRuntime is what the ways to a runtime's socket have in common.
type viaRuntime struct{}

func (viaRuntime) name() config.Route { return config.RouteCRI }

// What the registry told the runtime, it would tell the kubelet too.
func (viaRuntime) yieldsOn(err error) bool {
	return pullerror.Of(err) == pullerror.NoAccess || pullerror.Of(err) == pullerror.Unknown
}

func (r viaRuntime) fillOver(ctx context.Context, tunnel cri.Tunnel, p *phase, t *target, account *progress.Node) error {
	runtime, err := cri.Connect(ctx, tunnel)
	if err != nil {
		return err
	}
	defer runtime.Close()
	return r.fillThrough(ctx, runtime, p, t, account)
}

func (viaRuntime) fillThrough(ctx context.Context, runtime *cri.Runtime, p *phase, t *target, account *progress.Node) error {
	if p.bundle != nil {
		return runtime.LoadAll(ctx, account.Pending(), p.bundle, t.arch())
	}
	options := cri.PullOptions{Arch: t.arch(), Keyring: p.keyring}
	if p.automatic() {
		options.OnRefusal = func(ctx context.Context, image *progress.Image, refusal error) error {
			p.warnOnce("refusal", "The registry refused %s on %s; trying the kubelet, which may have a login of its own.", image.Ref, t.node.Name)
			image.Queue(config.RouteKubelet)
			err := kubelet.Pull(ctx, t.site(p.Request), image)
			if err != nil && (pullerror.Of(err) == pullerror.Refused || pullerror.Of(err) == pullerror.NoAccess) {
				return refusal
			}
			return err
		}
	}
	return runtime.PullAll(ctx, account.Pending(), options)
}
