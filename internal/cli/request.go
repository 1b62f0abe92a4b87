package cli

import (
	"context"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/steps"
)

// withRequest is the RunE of a command that acts on an install.
func (a *app) withRequest(run func(*cobra.Command, steps.Request) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) error {
		request, err := a.request(command)
		if err != nil {
			return err
		}
		return run(command, request)
	}
}

// request resolves the config against what the host has stored. Only bad usage is an error here:
// a host that cannot be asked goes into the request, so that the run's events tell of it.
func (a *app) request(command *cobra.Command) (steps.Request, error) {
	return a.requestFrom(command, func(stored *state.State) *state.State { return stored })
}

// requestFrom takes the stored settings from the record that base returns for the host's. Both may be nil.
func (a *app) requestFrom(command *cobra.Command, base func(stored *state.State) *state.State) (request steps.Request, err error) {
	if request.BackupKey, err = a.backupKey(); err != nil {
		return request, err
	}
	if _, err := a.hostSettings(command); err != nil { // it may discover a kind cluster
		return request, err
	}
	// The first pass only has to say where the host is, since the stored config may supply what the flags lack.
	request.Config, err = a.settings(command, base(nil))
	if err != nil && (a.configPath != "" || request.Config.Namespace() == "" || request.Config.HostCluster.Kind) {
		return request, err
	}
	request.Resolve = func(stored *state.State) (config.Config, error) { return a.settings(command, base(stored)) }
	ctx := command.Context()
	var unavailable error
	if request.Host, unavailable = a.connect(ctx, &request.Config); unavailable == nil {
		request.Host.Source.RunCredentialPlugin(ctx)
		request.Stored, unavailable = loadState(ctx, request.Host, request.Config.Namespace())
	}
	if request.Stored != nil {
		request.Config, err = a.settings(command, base(request.Stored))
	}
	fromDefaults := base(request.Stored) == nil || a.configPath != "" && !base(request.Stored).HoldsData
	if fromDefaults && unavailable == nil && err == nil && a.leavesStorageOpen(command) {
		unavailable = preflight.ChooseStorage(ctx, request.Host, &request.Config)
	}
	request.Unavailable = unavailable
	return request, err
}

func (a *app) connect(ctx context.Context, c *config.Config) (*kube.Cluster, error) {
	if err := checkKind(ctx, c); err != nil {
		return nil, err
	}
	return kube.Connect(a.source(c))
}

// checkKind says why a kind host cannot answer, which a failed request would not.
func checkKind(ctx context.Context, c *config.Config) error {
	if !c.HostCluster.Kind {
		return nil
	}
	return kind.NewClusterSet(c.HostCluster).CheckRunning(ctx, c.Namespace())
}

func loadState(ctx context.Context, host *kube.Cluster, namespace string) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	stored, err := state.Load(ctx, host, namespace)
	if apierrors.IsForbidden(err) {
		return nil, nil // preflight lists all missing permissions at once
	}
	return stored, kube.Unreachable(host, err)
}
