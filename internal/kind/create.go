package kind

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/log"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// With one control-plane node leader election is not needed. An election only delays each start by 15 seconds,
// and ends both programs whenever a busy machine misses a renewal.
const noLeaderElection = `kind: ClusterConfiguration
controllerManager:
  extraArgs:
    leader-elect: "false"
scheduler:
  extraArgs:
    leader-elect: "false"
`

// kind lets kube-proxy write its rules once a second. A request that arrives before the rule for a new pod is lost, and waits five seconds.
const fastKubeProxySync = `kind: KubeProxyConfiguration
iptables:
  minSyncPeriod: 100ms
`

// Observer follows a creation. Booted and Initialized may be called several times.
type Observer struct {
	Stage func(text string)
	// Booted is called once the containers run, and Initialized once kubeadm has set up the control plane.
	Booted, Initialized func()
}

// Create creates the cluster, in place of an interrupted one. It tells the observer of each of kind's stages.
func (c *Cluster) Create(ctx context.Context, plan CreateOptions, observer Observer) error {
	if c.Interrupted() {
		observer.Stage("removing the nodes of an interrupted run")
		if err := c.Delete(ctx); err != nil {
			return err
		}
	}
	port, err := tryPort(0)
	if err != nil {
		return err
	}
	c.identity = identity{APIPort: port}
	if err := c.saveIdentity(); err != nil {
		return err
	}
	var kubeconfig []byte
	err = withTempKubeconfig(func(temporary string) error {
		provider := c.set.Engine.provider(cluster.ProviderWithLogger(stageLogger{Observer: observer}))
		err := interruptibly(ctx, func() error {
			return provider.Create(c.Name, cluster.CreateWithV1Alpha4Config(c.kindConfig(plan)), cluster.CreateWithKubeconfigPath(temporary))
		})
		if err == nil {
			kubeconfig, err = os.ReadFile(temporary)
		}
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		if c.refresh(ctx) == nil && !c.Exists() { // kind removes what it made
			_ = c.removeFromRecord()
		}
		return fault.New("cannot create the kind cluster %s: %v", c.Name, err).
			Hintf("Common causes are too little memory and low inotify limits: see https://kind.sigs.k8s.io/docs/user/known-issues.")
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	c.identity.ContainerID = c.controlPlane().ID
	if err := c.saveIdentity(); err != nil {
		return err
	}
	return privatefile.Write(c.Source.Kubeconfig, kubeconfig)
}

func (c *Cluster) kindConfig(plan CreateOptions) *v1alpha4.Cluster {
	kindConfig := &v1alpha4.Cluster{
		Nodes:                []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole, Image: plan.Image.Ref}},
		Networking:           v1alpha4.Networking{APIServerPort: c.identity.APIPort},
		KubeadmConfigPatches: []string{noLeaderElection, fastKubeProxySync},
	}
	if c.Member == "" {
		kindConfig.Nodes[0].ExtraPortMappings = []v1alpha4.PortMapping{{ContainerPort: plan.Port, HostPort: plan.Port, ListenAddress: loopback}}
		for range c.set.settings.KindWorkers {
			kindConfig.Nodes = append(kindConfig.Nodes, v1alpha4.Node{Role: v1alpha4.WorkerRole, Image: plan.Image.Ref})
		}
	}
	return kindConfig
}

// withTempKubeconfig gives kind a file to edit. It removes a cluster's entry even when a creation fails.
func withTempKubeconfig(use func(path string) error) error {
	dir, err := os.MkdirTemp("", "karmada-install-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	return use(filepath.Join(dir, "config"))
}

// stageLogger passes on the start of each of kind's stages.
type stageLogger struct {
	log.NoopLogger
	log.NoopInfoLogger
	Observer
}

func (s stageLogger) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return log.NoopInfoLogger{}
	}
	return s
}

var stageStart = regexp.MustCompile(`^ • ([[:print:]]+)`)

func (s stageLogger) Infof(format string, args ...any) {
	match := stageStart.FindStringSubmatch(fmt.Sprintf(format, args...))
	if match == nil || strings.HasPrefix(match[1], "Ensuring node image") {
		return
	}
	if !strings.HasPrefix(match[1], "Preparing nodes") {
		s.Booted()
	}
	if strings.HasPrefix(match[1], "Installing") {
		s.Initialized()
	}
	s.Stage(strings.TrimRight(match[1], " ."))
}
