package steps

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// pull brings everything slow from the network. It has no deadline.
func (s *session) pull(ctx context.Context, emit event.Sink) error {
	if err := s.enter(ctx); err != nil {
		return err
	}
	return s.lock.Guard(ctx, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return s.fetchCRDs(ctx, emit) })
		group.Go(func() error { return imagepull.Run(ctx, s.pullRequest(s.host), emit) })
		return group.Wait()
	})
}

func (s *session) pullRequest(host *kube.Cluster) imagepull.Request {
	return imagepull.Request{
		Cluster: host, Namespace: s.config.Namespace(), Pods: s.plan().Pods(),
		Settings: s.config.Images, Shell: s.config.HelperImage(),
	}
}
