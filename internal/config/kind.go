package config

import (
	"cmp"
	"fmt"
	"regexp"
)

// DefaultKindName is the name of the kind cluster that --kind creates.
const DefaultKindName = "karmada"

// MaxKindNodes bounds the workers, and the members.
const MaxKindNodes = 9

// KindCluster is the name of the host's kind cluster, or "" if the host is not one.
func (h HostCluster) KindCluster() string {
	if !h.Kind {
		return ""
	}
	return cmp.Or(h.KindName, DefaultKindName)
}

// OnKind returns the settings with a kind cluster as the host, in place of any other.
func (h HostCluster) OnKind() HostCluster {
	h.Kind, h.APIEndpoint, h.Kubeconfig, h.Context = true, "", "", ""
	return h
}

// A node's hostname has 63 characters at most, and the longest is NAME-member9-control-plane.
var kindName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?$`)

// CheckKindName refuses a name that could not be a directory's and a node's.
func CheckKindName(name string) error {
	if !kindName.MatchString(name) {
		return fmt.Errorf("%q is not up to 40 lower-case letters, digits and inner dashes", name)
	}
	return nil
}

func (h *HostCluster) bindKind(b binder) {
	b.BoolVar(&h.Kind, "kind", h.Kind, "the host is a kind cluster on this machine: install creates it, and uninstall deletes it")
	b.text(&h.KindName, "kind-name", "name of that kind cluster (default "+DefaultKindName+")")
	b.text(&h.KindImage, "kind-image", "node image of new kind clusters (default: one that this machine can run)")
	b.Int32Var(&h.KindWorkers, "kind-workers", h.KindWorkers, "worker nodes of the kind host, beside its control-plane node")
	b.Int32Var(&h.KindMembers, "kind-members", h.KindMembers, "kind clusters to create and join, as member1, member2 and so on")
}

func (h *HostCluster) validateKind(p *problems) {
	p.check("--kind-name", CheckKindName(cmp.Or(h.KindName, DefaultKindName)))
	if h.KindImage != "" {
		p.image("--kind-image", h.KindImage)
	}
	count := func(flag string, value int32) {
		if value < 0 || value > MaxKindNodes {
			p.addf(flag, "%d is not between 0 and %d", value, MaxKindNodes)
		}
	}
	count("--kind-workers", h.KindWorkers)
	count("--kind-members", h.KindMembers)
	// Ignoring them would install on the current context, which may be a production cluster.
	if !h.Kind && (h.KindWorkers != 0 || h.KindMembers != 0 || h.KindImage != "" || cmp.Or(h.KindName, DefaultKindName) != DefaultKindName) {
		p.addf("--kind", "the other kind settings need it (hostCluster.kind: true in a config file)")
	}
}
