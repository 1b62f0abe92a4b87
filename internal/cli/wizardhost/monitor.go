package wizardhost

import (
	"cmp"
	"context"
	"strings"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// Follow keeps the home screen current.
func (h *Host) Follow(ctx context.Context, settings config.Config, show func(wizard.Overview)) {
	host, err := h.connect(ctx, settings.HostCluster.Context)
	if err == nil {
		err = status.NewMonitor(ctx, host, settings.Namespace()).Follow(ctx, func(report status.Report, err error) { show(overviewOf(report, err)) })
	}
	show(overviewOf(status.Report{}, err))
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

func overviewOf(r status.Report, err error) wizard.Overview {
	if err != nil {
		return wizard.Overview{Unreadable: err.Error()}
	}
	o := wizard.Overview{
		Healthy: r.Healthy, Held: r.Held, Version: r.Version, Address: r.API.Address, LastBackup: r.LastBackup,
		Rotating: r.CARotation != "" && r.CARotation != string(state.RotationStarted),
	}
	for _, warnings := range []bool{false, true} {
		for _, finding := range r.Findings {
			if finding.IsWarning == warnings {
				o.Problems = append(o.Problems, wizard.Problem{Text: strings.TrimSpace(finding.Text + "\n" + finding.Hint), Warning: warnings, Fix: finding.Fix})
			}
		}
	}
	for _, c := range r.Components {
		component := wizard.Component{Workload: wizard.Workload{Name: c.Name, Ready: c.Ready, Desired: c.Desired}, Version: c.Version, Restarts: c.Restarts, Healthy: c.Healthy, Held: c.Held}
		if c.Name == string(config.NameEtcd) && len(r.Etcd) > 0 {
			component.Note = r.Etcd[0].DatabaseSize()
		}
		o.Components = append(o.Components, component)
	}
	for _, m := range r.Members {
		o.Members = append(o.Members, wizard.Member{Name: m.Name, Mode: m.Mode, Version: m.Version, Ready: m.Ready})
	}
	for _, c := range r.Certificates {
		o.Certificates = append(o.Certificates, wizard.Certificate{Name: c.Name, DaysLeft: c.DaysLeft})
	}
	return o
}
