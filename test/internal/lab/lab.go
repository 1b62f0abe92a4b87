//go:build linux

// Package lab runs throwaway Kubernetes clusters on one Linux machine, with no
// route out. A lab has either clusters of its own, or a Docker to run kind in.
//
// A lab is one process tree. Its root, the hub, owns a private network with the
// control planes, DNS and a registry. Each node is a child of the hub, with
// namespaces and a root directory of its own. No namespace is pinned by a mount, so
// when the hub ends the kernel removes all but the files and the cgroups.
package lab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

const (
	maxNodes   = 9
	maxMembers = 8
)

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,39}$`)

// Options describe a lab. The zero value is a host cluster with one node.
type Options struct {
	Nodes         int    // host nodes, named node1, node2 and so on
	Members       int    // member clusters, named member1, member2 and so on
	MemberNodes   int    // how many of the members, from the first, have a node
	IPv6          bool   // pods, Services and node addresses are IPv6 only
	ClusterDomain string // the host's; cluster.local if empty
	// MaxPods has the pod limit of those nodes that do not have the kubelet's default.
	MaxPods map[string]int
	// NoNodes leaves only API servers and controllers, which start in seconds. A test may create Node objects.
	NoNodes bool
	// ReservesCriticalPriority makes the API servers refuse the critical priority classes without a quota for them, as GKE's do.
	ReservesCriticalPriority bool
	// Kind gives the lab Docker and kind, and no cluster of its own.
	Kind bool
	// ContainerdStore makes that Docker keep its images in containerd, as Docker Desktop does.
	ContainerdStore bool
	Transient       bool // the lab ends with the process that started it
}

func (o Options) complete() (Options, error) {
	if o.Nodes == 0 {
		o.Nodes = 1
	}
	if o.ClusterDomain == "" {
		o.ClusterDomain = defaultDomain
	}
	switch {
	case o.Kind && (o.Nodes > 1 || o.Members > 0 || o.IPv6):
		return o, errors.New("a lab for kind has no nodes or members of its own, and uses IPv4")
	case o.Nodes < 1 || o.Nodes > maxNodes:
		return o, fmt.Errorf("a lab has 1 to %d nodes, not %d", maxNodes, o.Nodes)
	case o.Members < 0 || o.Members > maxMembers:
		return o, fmt.Errorf("a lab has 0 to %d members, not %d", maxMembers, o.Members)
	case o.MemberNodes < 0 || o.MemberNodes > o.Members:
		return o, fmt.Errorf("%d of %d members cannot have a node", o.MemberNodes, o.Members)
	case !validDomain.MatchString(o.ClusterDomain):
		return o, fmt.Errorf("cluster domain %q is not a DNS name", o.ClusterDomain)
	}
	return o, nil
}

// A Lab is a handle on one lab. Any process may open one by name.
type Lab struct {
	Options
	Name    string
	Cache   Cache
	Cgroups []cgroup

	inside bool // this process is one of the lab's own
}

// Open returns the running lab with this name.
func Open(name string) (*Lab, error) {
	l, err := named(name)
	if err != nil {
		return nil, err
	}
	if !l.running() {
		return nil, fmt.Errorf("no lab named %q is running", name)
	}
	return l, nil
}

// named returns a handle on a lab that need not be running, or even exist.
func named(name string) (*Lab, error) {
	if !validName.MatchString(name) {
		return nil, fmt.Errorf("lab name %q must be at most 40 lower-case letters, digits and hyphens", name)
	}
	cache, err := DefaultCache()
	if err != nil {
		return nil, err
	}
	l := &Lab{Name: name, Cache: cache}
	data, err := os.ReadFile(l.Path("lab.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err != nil {
		return nil, err
	}
	return l, json.Unmarshal(data, l)
}

func (l *Lab) save() error {
	data, err := json.MarshalIndent(l, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(l.Path("lab.json"), data)
}

// Path names a file in the lab's own directory, which Down removes.
func (l *Lab) Path(elem ...string) string {
	return l.Cache.path("labs", l.Name, filepath.Join(elem...))
}

// Kubeconfig is the path of the admin kubeconfig of "host", "member1" and so on.
func (l *Lab) Kubeconfig(cluster string) string { return l.Path(cluster + ".config") }

// Flags are the install flags that match the lab's CRDs and images. The
// installer and karmadactl init both take them.
func (l *Lab) Flags() []string {
	return []string{"--crds", l.Cache.CRDs(KarmadaVersion), "--kube-image-tag", KubeVersion, "--etcd-image", EtcdImage}
}
