package wizardhost

import (
	"cmp"
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// Follow keeps the home screen current.
func (h *Host) Follow(ctx context.Context, settings config.Config, show func(report.Status, error)) {
	host, err := h.connect(ctx, settings.HostCluster.Context)
	if err == nil {
		err = status.NewMonitor(ctx, host, settings.Namespace()).Follow(ctx, show)
	}
	show(report.Status{}, err)
}

func (h *Host) Inspect(ctx context.Context, settings config.Config, component string) (event.Inspection, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*kube.RequestTimeout)
	defer cancel()
	host, err := h.connect(ctx, settings.HostCluster.Context)
	if err != nil {
		return event.Inspection{}, err
	}
	inspection, err := rollout.Inspect(ctx, host, settings.Namespace(), component)
	return inspection, kube.Unreachable(host, err)
}

func (h *Host) Contexts(path string) ([]wizard.Context, error) {
	contexts, _, err := contextsOf(kube.Source{Kubeconfig: cmp.Or(path, h.settings.Flags.Kubeconfig)})
	return contexts, err
}
