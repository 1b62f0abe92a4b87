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
const smallRelay = "docker.io/library/alpine:3.24.1"

type viaRelay struct{ viaRuntime }

func (viaRelay) how() string { return "the CRI, through a relay pod" }

func (viaRelay) why() string {
	return "that shows true byte counts. The pod mounts the runtime's socket, which amounts to root on the node, " +
		"and is removed afterwards; --pull-via kubelet does without"
}

// mostRelays bounds how often a lost relay is replaced.
const mostRelays = 5

func (r viaRelay) fill(ctx context.Context, p *phase, t *target, account *progress.Node) error {
	socket := relay.FindSocket(ctx, p.Cluster, t.node)
	for started := 1; ; started++ {
		runtime, done, err := p.startRelay(ctx, t, socket, account)
		if err != nil {
			return err
		}
		err = r.fillThrough(ctx, runtime, p, t, account)
		if err == nil || ctx.Err() != nil || pullerror.Of(err) != pullerror.NoAccess || started == mostRelays {
			done()
			return err
		}
		for _, image := range account.Pending() {
			image.Stall("replacing the relay after: " + pullerror.Message(err))
		}
		// If the API server is down, a patient client returns from this once it is back.
		_, _ = p.Cluster.CoreV1().Nodes().Get(ctx, t.node.Name, metav1.GetOptions{})
		done()
	}
}

// startRelay tries each of the relay's images. Unless there is an error, the caller must call done.
func (p *phase) startRelay(ctx context.Context, t *target, socket string, account *progress.Node) (runtime *cri.Runtime, done func(), err error) {
	images := p.relayImages(t)
	for i := 0; i < len(images); i++ {
		if runtime, done, err = openRelay(ctx, t.site(p.Request), images[i], socket, account); err == nil || ctx.Err() != nil || pullerror.Of(err) == pullerror.NodeFull {
			return runtime, done, err
		}
		// The login may be in this machine's Docker config, which only a running relay can pass on.
		if pullerror.Of(err) == pullerror.Refused && p.Settings.RelayImage == "" && !slices.Contains(images, smallRelay) {
			images = append(images, smallRelay)
		}
	}
	if _, ofPlan := errors.AsType[*failure.ImageError](err); !ofPlan {
		err = pullerror.Mark(pullerror.NoAccess, err)
	}
	return nil, nil, err
}

// relayImages lists what to start the relay from, best first. The kubelet pulls it with no byte count,
// so the best is one that is there, and the next a small one, where we use Docker Hub anyway.
func (s *survey) relayImages(t *target) []string {
	switch {
	case s.Settings.RelayImage != "":
		return []string{s.Settings.RelayImage}
	case t.has(s.Shell):
		return []string{s.Shell}
	case t.has(smallRelay):
		return []string{smallRelay}
	case s.Shell == "" || s.bundle != nil:
		return nil
	case strings.HasPrefix(kube.FullImageName(s.Shell), "docker.io/"):
		return []string{smallRelay, s.Shell}
	default:
		return []string{s.Shell}
	}
}

func openRelay(ctx context.Context, site pod.Site, image, socket string, account *progress.Node) (runtime *cri.Runtime, done func(), err error) {
	pending := account.Pending()
	own := slices.IndexFunc(pending, func(row *progress.Image) bool { return kube.FullImageName(row.Ref) == kube.FullImageName(image) })
	observe := func(state pod.State) {
		for i, row := range pending {
			switch {
			case i == own:
				kubelet.Show(row, state)
			case state.Trouble != "":
				row.Stall(state.Trouble)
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
		runtime, done, err = relay.Open(ctx, site, image, socket, observe)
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
