package wizardhost

import (
	"cmp"
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/fleet/apps"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// Follow keeps the home screen current.
func (h *Host) Follow(ctx context.Context, settings config.Config, show func(report.Status, error)) {
	host, err := h.connect(ctx, settings.HostCluster.Context)
	if err == nil {
		err = apps.FollowStatus(ctx, host, settings.Namespace(), show)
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

func (h *Host) karmadaOf(ctx context.Context, settings config.Config) (karmada.Target, error) {
	host, err := h.connect(ctx, settings.HostCluster.Context)
	if err != nil {
		return karmada.Target{}, err
	}
	return karmada.Target{Source: host.Source, Namespace: settings.Namespace()}, nil
}

func (h *Host) Trace(ctx context.Context, settings config.Config, object report.Object) (*report.Trace, error) {
	target, err := h.karmadaOf(ctx, settings)
	if err != nil {
		return nil, err
	}
	plane, err := target.ConnectToRead(ctx)
	if err != nil {
		return nil, err
	}
	defer plane.API.HTTP.CloseIdleConnections()
	kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind()
	return apps.Trace(ctx, plane, graph.NameOf(objects.Ref{GroupKind: kind, Namespace: object.Namespace, Name: object.Name}), nil)
}

func (h *Host) browser(ctx context.Context, settings config.Config, member string) (graph.Browser, error) {
	target, err := h.karmadaOf(ctx, settings)
	if err != nil {
		return graph.Browser{}, err
	}
	return graph.NewBrowser(ctx, target, graph.Selection{Members: strings.Fields(member)}, member == "")
}

func (h *Host) Namespaces(ctx context.Context, settings config.Config, member string) ([]string, error) {
	browser, err := h.browser(ctx, settings, member)
	if err != nil {
		return nil, err
	}
	return browser.Namespaces(ctx)
}

func (h *Host) Objects(ctx context.Context, settings config.Config, member, namespace string) (arguments []string, err error) {
	browser, err := h.browser(ctx, settings, member)
	if err != nil {
		return nil, err
	}
	found, err := browser.Objects(ctx, namespace)
	for _, ref := range found {
		arguments = append(arguments, graph.NameOf(ref).Kind+"/"+ref.Name)
	}
	return arguments, err
}
