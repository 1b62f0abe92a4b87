// Package wizardhost answers the wizard and the home screen from real clusters.
package wizardhost

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/tui/wizard"
)

// Host is a wizard.Host and a wizard.Monitor.
type Host struct {
	settings  controlplane.Settings
	backupKey backupfile.Key
	// given is the defaults under the user's file and flags.
	given config.Config
	// madeKind is the context of the cluster that --kind made, if there is one.
	madeKind string
	signedIn sync.Map
	// resolving guards the flags, which the contexts that are probed side by side all read.
	resolving sync.Mutex
}

// New reads kubeconfigs and sends no request, so that the first frame waits for nothing.
func New(settings controlplane.Settings, backupKey backupfile.Key) (*Host, wizard.Start, error) {
	given, err := settings.Resolve(nil)
	if err != nil {
		return nil, wizard.Start{}, err
	}
	host := &Host{settings: settings, backupKey: backupKey, given: given}
	start := wizard.Start{Selected: given.HostCluster.Context}
	if !given.HostCluster.Kind {
		if start.Contexts, start.Selected, err = contextsOf(controlplane.SourceOf(&given, settings.ConfigPath)); err != nil {
			return nil, start, err
		}
	}
	start.Kind = given.Clone()
	start.Kind.HostCluster = given.HostCluster.OnKind()

	// The kind cluster of an earlier run has a kubeconfig of its own.
	if made := start.Kind.Clone(); kind.SetTarget(&made) == nil && (given.HostCluster.Kubeconfig == "" || given.HostCluster.Kind) {
		if contexts, _, err := contextsOf(controlplane.SourceOf(&made, settings.ConfigPath)); err == nil {
			start.Contexts = slices.DeleteFunc(start.Contexts, func(c wizard.Context) bool { return c.Name == made.HostCluster.Context })
			start.Contexts, host.madeKind = append(start.Contexts, contexts...), made.HostCluster.Context
			start.Selected = cmp.Or(start.Selected, host.madeKind)
		}
	}
	return host, start, nil
}

// contextsOf lists a kubeconfig's contexts, and names the one that is asked for or current.
func contextsOf(from kube.Source) (contexts []wizard.Context, selected string, err error) {
	kubeconfig, err := from.Loader().RawConfig()
	if err != nil {
		return nil, "", fault.Usagef("cannot use the kubeconfig: %v", err).Hintf("Check --kubeconfig.")
	}
	if from.Context != "" && kubeconfig.Contexts[from.Context] == nil {
		return nil, "", fault.Usagef("the kubeconfig has no context %q", from.Context).Hintf("Leave out --context to choose from a list.")
	}
	selected = cmp.Or(from.Context, kubeconfig.CurrentContext)
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.Contexts)) {
		server := from.Server
		if server != "" && name != selected {
			continue // that server must not be sent the credentials of other clusters
		}
		if cluster := kubeconfig.Clusters[kubeconfig.Contexts[name].Cluster]; cluster != nil {
			server = cmp.Or(server, cluster.Server)
		}
		contexts = append(contexts, wizard.Context{Name: name, Server: server})
	}
	return contexts, selected, nil
}

// Request is that of the settings which the user has chosen. Whatever keeps it from running is in Unavailable.
func (h *Host) Request(ctx context.Context, chosen config.Config) controlplane.Request {
	settings := h.settings
	settings.Chosen = &chosen
	request, err := controlplane.NewRequest(ctx, settings, h.backupKey)
	request.Unavailable = cmp.Or(err, request.Unavailable)
	return request
}

// resolve is the config for a host with a state, which may be nil.
func (h *Host) resolve(stored *state.State, chooseStorage func(*config.Config)) (config.Config, error) {
	h.resolving.Lock()
	defer h.resolving.Unlock()
	settings := h.settings
	settings.ChooseStorage = chooseStorage
	return settings.Resolve(stored)
}

// setTarget makes a context the host of some settings.
func (h *Host) setTarget(c *config.Config, name string) {
	c.HostCluster.Context = name
	if name == h.madeKind {
		c.HostCluster = c.HostCluster.OnKind()
	}
}

func (h *Host) connect(ctx context.Context, name string) (*kube.Cluster, error) {
	c := h.given.Clone()
	h.setTarget(&c, name)
	if err := kind.SetTarget(&c); err != nil {
		return nil, err
	}
	return controlplane.Connect(ctx, &c, h.settings.ConfigPath)
}
