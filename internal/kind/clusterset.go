package kind

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

const (
	controlPlaneSuffix = "-control-plane"
	lockFile           = "clusters.lock"
)

// ClusterSet is the kind clusters of one install: the host and its members, whether or not they exist yet.
type ClusterSet struct {
	// Clusters has the host first. Besides the requested members, it has those of earlier runs.
	Clusters []*Cluster
	// Engine is set by Inspect.
	Engine Engine

	settings config.HostCluster
	dir      string
	// all has the engine's kind nodes, those of other clusters too.
	all []container

	mu     sync.Mutex
	record record
}

// Cluster is one kind cluster of a set.
type Cluster struct {
	Name string
	// Member is its name in Karmada, or "" for the host.
	Member string
	// Requested is false for a member that an earlier run created, and this one does not ask for.
	Requested bool
	Source    kube.Source

	set      *ClusterSet
	nodes    []container
	identity identity
}

// NewClusterSet asks no engine. The settings must have been through SetTarget.
func NewClusterSet(settings config.HostCluster) *ClusterSet {
	s := &ClusterSet{settings: settings, dir: filepath.Dir(settings.Kubeconfig)}
	host := settings.KindCluster()
	s.Clusters = []*Cluster{{Name: host, Requested: true, set: s, Source: kube.Source{Kubeconfig: settings.Kubeconfig, Context: settings.Context, KindName: host}}}
	earlier, _ := readRecord(s.dir) // Inspect reports the error
	for number := int32(1); number <= config.MaxKindNodes; number++ {
		member := fmt.Sprint("member", number)
		name := host + "-" + member
		if _, recorded := earlier.Clusters[name]; recorded || number <= settings.KindMembers {
			s.Clusters = append(s.Clusters, &Cluster{
				Name: name, Member: member, Requested: number <= settings.KindMembers, set: s,
				Source: kube.Source{Kubeconfig: filepath.Join(s.dir, member+".config"), Context: Context(name)},
			})
		}
	}
	return s
}

// Host is the cluster that Karmada runs on.
func (s *ClusterSet) Host() *Cluster { return s.Clusters[0] }

// Members are the other clusters.
func (s *ClusterSet) Members() []*Cluster { return s.Clusters[1:] }

// Lock blocks other runs on this machine. They would mistake a cluster that is being created for an interrupted one.
func (s *ClusterSet) Lock() (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, fault.Refusef("another run is working on the kind cluster %s", s.Host().Name).Hintf("Wait for it to finish.")
	}
	return func() { _ = lock.Unlock() }, nil
}

// Inspect finds the engine that has the clusters, or else the first that answers. It changes nothing.
func (s *ClusterSet) Inspect(ctx context.Context) (err error) {
	if s.record, err = readRecord(s.dir); err != nil {
		return err
	}
	if s.Engine, s.all, err = s.chooseEngine(ctx); err != nil {
		return err
	}
	for _, c := range s.Clusters {
		c.nodes, c.identity = nodesOf(c.Name, s.all), s.record.Clusters[c.Name]
	}
	return nil
}

func nodesOf(cluster string, all []container) []container {
	return slices.DeleteFunc(slices.Clone(all), func(node container) bool { return node.cluster() != cluster })
}

func (s *ClusterSet) chooseEngine(ctx context.Context) (Engine, []container, error) {
	host := s.Host().Name
	var answering, holding []Engine
	var firstFailure error
	lists := map[Engine][]container{}
	for _, engine := range installedEngines(ctx) {
		list, err := engine.containers(ctx, clusterLabel)
		switch {
		case ctx.Err() != nil:
			return "", nil, context.Cause(ctx)
		case err != nil && engine == s.record.Engine:
			return "", nil, fault.Refusef("the kind cluster %s is in %s, which does not answer: %v", host, engine, err).
				Hintf("Start %s, and run the same command again. If that cluster no longer exists, remove %s.", engine, filepath.Join(s.dir, recordFile))
		case err != nil:
			firstFailure = cmp.Or(firstFailure, err)
		default:
			answering, lists[engine] = append(answering, engine), list
			if slices.ContainsFunc(s.Clusters, func(c *Cluster) bool { return len(nodesOf(c.Name, list)) > 0 }) {
				holding = append(holding, engine)
			}
		}
	}
	if slices.Contains(holding, s.record.Engine) {
		holding = []Engine{s.record.Engine}
	}
	candidates := holding
	if len(holding) == 0 {
		candidates = answering
	}
	switch chosen := chosenEngine(); {
	case slices.Contains(candidates, chosen):
		return chosen, lists[chosen], nil
	case chosen != "" && len(holding) > 0:
		return "", nil, fault.Refusef("the kind cluster %s is in %s, and %s asks for %s", host, holding[0], engineVariable, chosen).
			Hintf("Unset that variable, or name a second cluster with --kind-name.")
	case chosen != "":
		return "", nil, fault.Refusef("%s asks for %s, which is not installed or not running", engineVariable, chosen).Hintf("Start it, or unset that variable.")
	case len(holding) > 1:
		return "", nil, fault.Refusef("both %s and %s have a kind cluster named %s", holding[0], holding[1], host).Hintf("Choose one with %s.", engineVariable)
	case len(candidates) == 0:
		return "", nil, fault.Refusef("--kind needs a running Docker, Podman or nerdctl: %v", cmp.Or(firstFailure, errNoEngine)).
			Hintf("Install or start one, or leave out --kind to use a cluster that you have.")
	}
	return candidates[0], lists[candidates[0]], nil
}

// CheckRunning says why the host cannot be asked, if its containers show that.
func (s *ClusterSet) CheckRunning(ctx context.Context, namespace string) error {
	if err := s.Inspect(ctx); err != nil {
		return err
	}
	host := s.Host()
	install := cmdline.Target{Source: host.Source, Namespace: namespace}.Installer("install", "--yes")
	_, noKubeconfig := os.Stat(host.Source.Kubeconfig)
	switch {
	case !host.Exists() || host.Interrupted():
		return fault.Refusef("the kind cluster %s has not been created yet", host.Name).WithCommand("To create it", install)
	case !host.controlPlane().running():
		return fault.Refusef("the kind cluster %s is stopped", host.Name).WithCommand("To start it", install)
	case noKubeconfig != nil:
		return fault.Refusef("the kind cluster %s has no kubeconfig at %s", host.Name, host.Source.Kubeconfig).WithCommand("To write it", install)
	}
	return nil
}

// Exists reports whether the engine has any node of the cluster.
func (c *Cluster) Exists() bool { return len(c.nodes) > 0 }

// CreatedByInstaller reports whether the cluster that exists was created by karmada-install.
func (c *Cluster) CreatedByInstaller() bool { return c.identity.matches(c.controlPlane()) }

// Interrupted reports a cluster whose creation began and did not finish. Nothing was ever installed on it.
func (c *Cluster) Interrupted() bool { return c.CreatedByInstaller() && c.identity.ContainerID == "" }

// Usable reports whether the cluster is complete and, if it is a member, was created by karmada-install.
func (c *Cluster) Usable() bool {
	return c.Exists() && !c.Interrupted() && (c.Member == "" || c.CreatedByInstaller())
}

// IsNew reports whether the cluster is still to be created.
func (c *Cluster) IsNew() bool { return c.Requested && (!c.Exists() || c.Interrupted()) }

// NodeNames lists the cluster's containers.
func (c *Cluster) NodeNames() (names []string) {
	for _, node := range c.nodes {
		names = append(names, node.name())
	}
	return names
}

// Endpoint is the API server's address for other kind clusters. Unlike a node's IP, it stays the same after a restart.
func (c *Cluster) Endpoint() string { return Endpoint(c.Name + controlPlaneSuffix) }

// Endpoint is the API server's address on a control-plane node.
func Endpoint(node string) string { return "https://" + node + ":6443" }

// controlPlane is the zero value if there is none.
func (c *Cluster) controlPlane() container {
	if i := slices.IndexFunc(c.nodes, func(node container) bool { return strings.HasSuffix(node.name(), controlPlaneSuffix) }); i >= 0 {
		return c.nodes[i]
	}
	return container{}
}

// RemoveCommand deletes the cluster and all that is in it.
func (c *Cluster) RemoveCommand() string {
	return string(c.set.Engine) + " rm --force --volumes " + strings.Join(c.NodeNames(), " ")
}
