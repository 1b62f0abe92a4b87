package member

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// reconnectAnnotation is on a Cluster from before its token or address changes until Karmada has connected again.
const reconnectAnnotation = "install.karmada.io/reconnect"

// memberWatchers keep their watches of a push member, with the token and the address that they started with.
var memberWatchers = []config.Name{config.NameControllerManager, config.NameSearch, config.NameMetricsAdapter}

// reconnect restarts the components that would go on using a member's old token or address.
func (p *ControlPlane) reconnect(ctx context.Context, member string, progress *engine.Progress) error {
	if p.Host == nil {
		progress.Emit.Warnf("Restart %s, or join again with the host's kubeconfig: it still watches %s with the old token or address.", config.NameControllerManager, member)
		return nil
	}
	observer := rollout.Observe(ctx, p.Host, p.Install.Config.Namespace(), kube.Selector{Labels: manifests.Ours})
	restart := fmt.Appendf(nil, `{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`, time.Now().UTC().Format(time.RFC3339))
	var group errgroup.Group
	for _, name := range memberWatchers {
		if slices.Contains(p.Install.Config.Enabled(), name) {
			progress.Emit.Infof("%s restarts, to watch %s with the new token or address.", name, member)
			group.Go(func() error { return observer.Patch(ctx, string(name), restart, progress) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := observer.Leading(ctx, p.API, []string{string(config.NameControllerManager)}, progress); err != nil {
		return err
	}
	return p.patchMember(ctx, member, kube.Metadata{Annotations: map[string]*string{reconnectAnnotation: nil}}.Patch())
}
