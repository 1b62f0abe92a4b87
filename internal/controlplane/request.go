package controlplane

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/imagepull"
	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Request is what an operation on an install starts from.
type Request struct {
	// Config is valid, and has all of its sources merged in.
	Config config.Config
	Host   *kube.Cluster
	// Stored is the state in the host, or nil if it has none.
	Stored *state.State
	// Unavailable is why Host or Stored could not be read. Open fails with it.
	Unavailable error
	// BackupKey encrypts the backups that the operation takes.
	BackupKey backupfile.Key
	// ImagesLoaded is set if the nodes are known to have the images, so that no pull route needs a check.
	ImagesLoaded bool

	settings Settings
	files    *once[LocalFiles]
}

// Settings are where a request's config comes from.
type Settings struct {
	config.Sources
	// Restored is the backup of a restore, and Adopted the settings of another tool's install.
	Restored *backupfile.File
	Adopted  *config.Config
	// Instance chooses one of several that other tools have made in the namespace.
	Instance string
}

// NewRequest resolves the config against what its host has stored. Only bad usage is an error.
// A host that cannot be asked goes into the request, so that the run's events tell of it.
func NewRequest(ctx context.Context, settings Settings, key backupfile.Key) (Request, error) {
	r := Request{BackupKey: key, settings: settings, files: &once[LocalFiles]{}}
	// The first pass only has to say where the host is, since the stored config may supply what the flags lack.
	var err error
	r.Config, err = settings.Resolve(nil)
	if err != nil && (settings.File != nil || r.Config.Namespace() == "" || r.Config.HostCluster.Kind) {
		return r, err
	}
	r.Host, r.Unavailable = Connect(ctx, &r.Config, settings.ConfigPath)
	if r.Unavailable == nil {
		r.Host.Source.Instance = settings.Instance
		if settings.Chosen == nil { // the wizard has signed in, and may still have the terminal
			r.Host.Source.RunCredentialPlugin(ctx)
		}
		r.Stored, r.Unavailable = LoadState(ctx, r.Host, r.Config.Namespace())
	}
	if r.Unavailable != nil {
		return r, err
	}
	settings.ChooseStorage = func(c *config.Config) { r.Unavailable = preflight.ChooseStorage(ctx, r.Host, c) }
	r.Config, err = settings.Resolve(r.Stored)
	return r, err
}

// OnKind returns the request for a kind cluster that has just started, and that maps a node port to this machine.
func (r Request) OnKind(ctx context.Context, host *kube.Cluster, nodePort int32) (Request, error) {
	stored, err := state.Load(ctx, host, r.Config.Namespace())
	if err != nil {
		return r, err
	}
	r.settings.MappedNodePort = nodePort
	r.settings.ChosenWithoutStored = r.Stored == nil
	r.Host, r.Stored, r.Unavailable = host, stored, nil
	r.Config, err = r.settings.Resolve(stored)
	return r, err
}

// Target names the host and the namespace.
func (r Request) Target() string {
	if r.Host == nil {
		return r.Config.Namespace()
	}
	return r.Host.Context + "/" + r.Config.Namespace()
}

// Resolve returns the config for a host with a state, which may be nil.
func (s Settings) Resolve(stored *state.State) (config.Config, error) {
	s.Flags.BundleVersions, s.Flags.CheckIgnorable = imagepull.BundleVersions, preflight.CheckIgnorable
	s.Backup = s.Adopted
	if stored != nil {
		s.Stored = &config.Stored{Config: stored.Config, BeforeUpgrade: stored.BeforeUpgrade, HoldsData: stored.HoldsData}
	}
	// The rerun of a restore keeps all that the first run was given.
	if s.Restored != nil && (stored == nil || stored.Restoring.Checksum != s.Restored.Checksum) {
		s.Backup = &s.Restored.State.Config
	}
	c, err := config.Resolve(s.Sources)
	if err == nil {
		err = kind.SetTarget(&c)
	}
	return c, err
}

// SourceOf is the host that a config names. configPath is its file, or empty.
func SourceOf(c *config.Config, configPath string) kube.Source {
	host := c.HostCluster
	return kube.Source{Kubeconfig: host.Kubeconfig, Context: host.Context, Server: host.APIEndpoint, KindName: host.KindCluster(), ConfigFile: configPath}
}

// Connect builds the clients for the host that a config names.
func Connect(ctx context.Context, c *config.Config, configPath string) (*kube.Cluster, error) {
	if err := CheckKind(ctx, c); err != nil {
		return nil, err
	}
	return kube.Connect(SourceOf(c, configPath))
}

// CheckKind says why a kind host cannot answer, which a failed request would not.
func CheckKind(ctx context.Context, c *config.Config) error {
	if !c.HostCluster.Kind {
		return nil
	}
	return kind.NewClusterSet(c.HostCluster).CheckRunning(ctx, c.Namespace())
}

// LoadState returns nil if the host has no state, or the user may not read it. The preflight checks list all missing permissions at once.
func LoadState(ctx context.Context, host *kube.Cluster, namespace string) (*state.State, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	stored, err := state.Load(ctx, host, namespace)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return stored, kube.Unreachable(host, err)
}
