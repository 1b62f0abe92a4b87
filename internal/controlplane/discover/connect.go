package discover

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Connection is a way to the Karmada API, with what is known of its install.
type Connection struct {
	API *kube.Cluster
	// Host is nil when the user gave Karmada's kubeconfig. Install then has only settings.
	Host    *kube.Cluster
	Install manifests.Builder
	// SettingsUnknown is set if those are merely the defaults.
	SettingsUnknown bool
}

// IsManaged reports whether the control plane's workloads are karmada-install's, and within reach.
func (c Connection) IsManaged() bool { return c.Host != nil && c.Install.Foreign == nil }

// Connect connects to Karmada from a kubeconfig that names either the Karmada API, or a host with an install in namespace.
func Connect(ctx context.Context, source kube.Source, namespace string) (Connection, error) {
	c, err := connect(ctx, source, namespace)
	if err != nil || c.Host != nil {
		return c, err
	}
	if held, err := karmadaapi.IsHeld(ctx, c.API); err != nil {
		return c, fault.Refusef("cannot tell whether the control plane is held after a restore: %s", fault.Reason(err)).
			Hintf("Use the admin kubeconfig of Karmada, or the host's.")
	} else if held {
		return c, karmadaapi.ErrHeld
	}
	settings, found, err := karmadaapi.PublishedSettings(ctx, c.API)
	settings.Components.APIServer.Networking.Namespace = namespace
	c.Install.Config, c.SettingsUnknown = &settings, !found
	return c, err
}

// ConnectToRead is Connect for a command that changes nothing, and whose user need not be an admin.
func ConnectToRead(ctx context.Context, source kube.Source, namespace string) (Connection, error) {
	c, err := connect(ctx, source, namespace)
	if err == nil && c.Host == nil {
		if held, _ := karmadaapi.IsHeld(ctx, c.API); held {
			err = karmadaapi.ErrHeld
		}
	}
	return c, err
}

func connect(ctx context.Context, source kube.Source, namespace string) (Connection, error) {
	given, err := kube.Connect(source)
	if err != nil {
		return Connection{}, err
	}
	switch err := given.Discovery().RESTClient().Get().AbsPath("/apis/policy.karmada.io").Do(ctx).Error(); {
	case err == nil:
		settings := config.Default()
		settings.Components.APIServer.Networking.Namespace = namespace
		return Connection{API: given, Install: manifests.Builder{Config: &settings}, SettingsUnknown: true}, nil
	case !apierrors.IsNotFound(err):
		return Connection{}, fault.Refusef("cannot use %s: %s", given.REST.Host, fault.Reason(err)).
			Hintf("%s", given.ConnectionHint(err, "Check --kubeconfig and --context."))
	}
	found, err := Find(ctx, given, namespace)
	if err != nil {
		return Connection{}, err
	}
	// Members are joined, and objects moved, by Karmada's controllers.
	if stage := found.Record.Restoring.Stage; stage == state.Loading || stage == state.Held {
		return Connection{}, found.Record.Blocks(state.Install, cmdline.On(given, namespace))
	}
	api, err := karmadaapi.Connect(given, found.Manifests)
	return Connection{API: api, Host: given, Install: found.Manifests, SettingsUnknown: found.versionUnknown}, err
}
