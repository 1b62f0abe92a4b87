package imagepull

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/cri"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/kubelet"
	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/imagepull/internal/relay"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// smallRelay is the base of the default Karmada release's images, so its 4 MB are needed anyway.
const smallRelay = "docker.io/library/alpine:3.24.4"

type viaRelay struct{ viaRuntime }

func (viaRelay) description() string { return "the CRI, through a relay pod" }

func (viaRelay) reason() string {
	return "that shows exact byte counts. The pod mounts the runtime's socket, which is equal to root on the node, " +
		"and is deleted afterwards; --pull-via kubelet needs no such access"
}

// maxRelays bounds how often a lost relay is replaced.
const maxRelays = 5

func (r viaRelay) pull(ctx context.Context, p *phase, t *target, tracker *progress.Node) error {
	socket := relay.FindSocket(ctx, p.Cluster, t.node)
	for started := 1; ; started++ {
		runtime, done, err := p.startRelay(ctx, t, socket, tracker)
		if err != nil {
			return err
		}
		err = r.pullWithRuntime(ctx, runtime, p, t, tracker)
		if err == nil || ctx.Err() != nil || pullerror.Of(err) != pullerror.NoAccess || started == maxRelays {
			done()
			return err
		}
		for _, image := range tracker.Pending() {
			image.Stall("replacing the relay after: " + pullerror.Message(err))
		}
		// If the API server is down, a client with retries waits here until it is back.
		_, _ = p.Cluster.CoreV1().Nodes().Get(ctx, t.node.Name, metav1.GetOptions{})
		done()
	}
}

// startRelay tries each of the relay's images. Unless there is an error, the caller must call done.
func (p *phase) startRelay(ctx context.Context, t *target, socket string, tracker *progress.Node) (runtime *cri.Runtime, done func(), err error) {
	images := p.relayImages(t)
	for i := 0; i < len(images); i++ {
		if runtime, done, err = openRelay(ctx, t.placement(p.Request), images[i], socket, tracker); err == nil ||
			ctx.Err() != nil || pullerror.Of(err) == pullerror.NodeFull {
			return runtime, done, err
		}
		// The credentials may be in this machine's Docker config, which only a running relay can pass on.
		if pullerror.Of(err) == pullerror.Refused && p.Settings.RelayImage == "" && !slices.Contains(images, smallRelay) {
			images = append(images, smallRelay)
		}
	}
	if _, isNeeded := errors.AsType[*failure.ImageError](err); !isNeeded {
		err = pullerror.Mark(pullerror.NoAccess, err)
	}
	return nil, nil, err
}

// relayImages lists what to start the relay from, best first. The kubelet pulls it with no byte count,
// so the best is one that the node has. The next is a small one, if Docker Hub is used anyway.
func (p *pullPlan) relayImages(t *target) []string {
	switch {
	case p.Settings.RelayImage != "":
		return []string{p.Settings.RelayImage}
	case t.has(p.Shell):
		return []string{p.Shell}
	case t.has(smallRelay):
		return []string{smallRelay}
	case p.Shell == "" || p.bundle != nil:
		return nil
	case strings.HasPrefix(kube.FullImageName(p.Shell), "docker.io/"):
		return []string{smallRelay, p.Shell}
	default:
		return []string{p.Shell}
	}
}

func openRelay(ctx context.Context, placement pod.Placement, image, socket string, tracker *progress.Node) (runtime *cri.Runtime, done func(), err error) {
	pending := tracker.Pending()
	own := slices.IndexFunc(pending, func(row *progress.Image) bool { return kube.FullImageName(row.Ref) == kube.FullImageName(image) })
	observe := func(state pod.State) {
		for i, row := range pending {
			switch {
			case i == own:
				kubelet.Show(row, state)
			case state.Problem != "":
				row.Stall(state.Problem)
			case state.Pulling && !state.Pulled:
				row.Set(event.PullQueued, "waiting for the relay's image, "+image)
			default:
				row.Set(event.PullQueued, "")
			}
		}
	}
	// Only an image that the install needs is retried, and only its failure fails the run.
	ofRelay := func(class pullerror.Class) bool {
		return own < 0 || class == pullerror.NoAccess || class == pullerror.Refused
	}
	retry := failure.Retry{Show: func(detail string) { pending[own].Stall(detail) }, LeftToCaller: ofRelay}
	err = retry.Do(ctx, func() (err error) {
		runtime, done, err = relay.Open(ctx, placement, image, socket, observe)
		return err
	})
	switch {
	case err == nil:
		return runtime, done, nil
	case ofRelay(pullerror.Of(err)):
		return nil, nil, fmt.Errorf("the relay from %s: %w", image, err)
	}
	return nil, nil, failure.At(pending[own], err)
}
