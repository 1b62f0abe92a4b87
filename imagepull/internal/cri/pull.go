package cri

import (
	"context"
	"errors"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	runtimeapi "k8s.io/cri-api/pkg/apis/runtime/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/credentials"
	"github.com/karmada-install/karmada-install/imagepull/internal/failure"
	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// firstIdleTimeout is how long a pull may receive nothing before it is started again. Old runtimes would wait forever.
const firstIdleTimeout = 90 * time.Second

var errNotItsTurn = errors.New("other images are downloading")

// PullOptions says how to pull.
type PullOptions struct {
	// Arch is the node's architecture.
	Arch    string
	Keyring *credentials.Keyring
	// OnRefusal, if set, takes over an image whose registry refused all credentials.
	OnRefusal func(ctx context.Context, image *progress.Image, refusal error) error
}

// PullAll has the runtime pull the images that it lacks.
func (r *Runtime) PullAll(ctx context.Context, images []*progress.Image, options PullOptions) error {
	ctx, stop := context.WithCancel(inKubernetes(ctx))
	defer stop()
	if r.store != nil {
		defer r.store.deleteLeases(ctx)
	}
	images, err := r.absent(ctx, images)
	if len(images) == 0 {
		return err
	}
	var m *meter
	if r.store != nil {
		m = &meter{store: r.store, node: images[0].Node(), arch: options.Arch, measurements: map[*measurement]bool{}}
		go wait.NonSlidingUntilWithContext(ctx, m.poll, progress.Interval)
	}
	var turns queue
	group, ctx := errgroup.WithContext(ctx)
	for _, image := range images {
		p := &pull{runtime: r, image: image, meter: m, entry: turns.join(), idleTimeout: firstIdleTimeout}
		group.Go(func() error {
			err := p.run(ctx, options.Keyring)
			if err != nil && options.OnRefusal != nil && pullerror.Of(err) == pullerror.Refused {
				err = options.OnRefusal(ctx, image, err)
			}
			return failure.At(image, err)
		})
	}
	return group.Wait()
}

// pull is one image's pull, over all of its tries.
type pull struct {
	runtime     *Runtime
	image       *progress.Image
	meter       *meter
	measurement *measurement
	entry       *queueEntry
	idleTimeout time.Duration
}

func (p *pull) run(parent context.Context, keyring *credentials.Keyring) error {
	ctx, abort := context.WithCancelCause(parent)
	defer abort(nil)
	defer p.entry.leave()
	p.measurement = newMeasurement(p.image, abort)
	err := p.tryCredentials(ctx, keyring)
	if ctx.Err() != nil && parent.Err() == nil {
		// The meter rejected the image. If it stayed on the node, the next run would count it as cached.
		_, _ = p.runtime.images.RemoveImage(parent, &runtimeapi.RemoveImageRequest{Image: &runtimeapi.ImageSpec{Image: p.image.Ref}})
		return context.Cause(ctx)
	}
	if err == nil {
		p.image.Done()
	}
	return err
}

// tryCredentials reads the credentials again while all of them are rate limited, so a `docker login` helps at once.
func (p *pull) tryCredentials(ctx context.Context, keyring *credentials.Keyring) error {
	retry := failure.Retry{Show: p.image.Stall, LeftToCaller: func(class pullerror.Class) bool { return class != pullerror.RateLimited }}
	return retry.Do(ctx, func() error {
		return keyring.Try(ctx, p.image.Ref, func(auth authn.AuthConfig) error { return p.retryWith(ctx, authOf(auth)) })
	})
}

// retryWith pulls with one set of credentials. It returns a rate limit at once, because others may not have it.
func (p *pull) retryWith(ctx context.Context, auth *runtimeapi.AuthConfig) error {
	retry := failure.Retry{Show: p.image.Stall, LeftToCaller: func(class pullerror.Class) bool { return class == pullerror.RateLimited }}
	return retry.Do(ctx, func() error {
		for {
			before := p.image.Bytes()
			err := p.attempt(ctx, auth)
			if p.image.Bytes() > before {
				retry.Progressed()
			}
			retry.Answered = retry.Answered || p.image.Sized()
			if !errors.Is(err, errNotItsTurn) {
				return err
			}
			p.image.Set(event.PullQueued, "")
			if err := p.entry.awaitTurn(ctx); err != nil {
				return err
			}
		}
	})
}

func (p *pull) attempt(ctx context.Context, auth *runtimeapi.AuthConfig) error {
	request := &runtimeapi.PullImageRequest{Image: &runtimeapi.ImageSpec{Image: p.image.Ref, UserSpecifiedImage: p.image.Ref}, Auth: auth}
	if p.meter == nil {
		p.image.Set(event.PullDownloading, p.runtime.Name+" gives no byte count")
		_, err := p.runtime.images.PullImage(ctx, request)
		return p.runtime.explain(err)
	}

	leased, err := p.meter.store.withLease(ctx, p.image.Ref)
	if err != nil {
		return p.runtime.explain(err)
	}
	defer p.meter.follow(ctx, p.measurement)()
	if p.entry.hasTurn() {
		p.image.Measure()
	}
	leased, cancel := context.WithCancel(leased)
	defer cancel()
	returned := make(chan error, 1)
	go func() {
		_, err := p.runtime.images.PullImage(leased, request)
		returned <- p.runtime.explain(err)
	}()
	return p.supervise(returned)
}

// supervise waits for an attempt's end, or ends it.
//
// Every image starts at once, and those without a turn pause as soon as their manifest has arrived.
// So a wrong tag fails in seconds even on a slow link, and the node's total is known from the start.
func (p *pull) supervise(returned <-chan error) error {
	sized, fetched, began := p.measurement.sized, p.image.Fetched(), time.Now()
	for ticks := time.Tick(time.Second); ; {
		select {
		case err := <-returned:
			return err
		case <-sized:
			sized = nil
		case <-p.entry.changed:
		case <-fetched:
			sized, fetched = nil, nil
			p.entry.leave()
		case <-ticks:
			if min(time.Since(began), p.image.Node().Silence()) > p.idleTimeout {
				p.idleTimeout *= 2
				return failure.ErrSilent
			}
			continue
		}
		switch {
		case p.entry.hasTurn():
			p.image.Measure()
		case sized == nil:
			return errNotItsTurn
		default:
			p.image.Set(event.PullQueued, "")
		}
	}
}

func authOf(auth authn.AuthConfig) *runtimeapi.AuthConfig {
	if auth == (authn.AuthConfig{}) {
		return nil
	}
	// `az acr login` stores a placeholder name beside its token, and containerd would send that name with no password.
	if auth.IdentityToken != "" && auth.Password == "" {
		auth.Username = ""
	}
	return &runtimeapi.AuthConfig{
		Username: auth.Username, Password: auth.Password, IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
	}
}
