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

// CheckKindName refuses a name that is not valid for a directory and a node.
func CheckKindName(name string) error {
	if !kindName.MatchString(name) {
		return fmt.Errorf("%q must be up to 40 lower-case letters, digits and dashes, with no dash at either end", name)
	}
	return nil
}

func (h *HostCluster) bindKind(b binder) {
	b.BoolVar(&h.Kind, "kind", h.Kind, "the host is a kind cluster on this machine: install creates it, and uninstall deletes it")
	b.text(&h.KindName, "kind-name", "name of that kind cluster (default "+DefaultKindName+")")
	b.text(&h.KindImage, "kind-image", "node image of new kind clusters (default: one that this machine can run)")
	b.Int32Var(&h.KindWorkers, "kind-workers", h.KindWorkers, "worker nodes of the kind host, in addition to its control-plane node")
	b.Int32Var(&h.KindMembers, "kind-members", h.KindMembers, "kind clusters to create and join, as member1, member2 and so on")
}

var kindNameSetting = named("hostCluster.kindName", "--kind-name")

func (h *HostCluster) validateKind(p *problems) {
	kind, image := named("hostCluster.kind", "--kind"), named("hostCluster.kindImage", "--kind-image")
	workers, members := named("hostCluster.kindWorkers", "--kind-workers"), named("hostCluster.kindMembers", "--kind-members")
	name := cmp.Or(h.KindName, DefaultKindName)
	p.check(kindNameSetting, CheckKindName(name))
	p.image(image, h.KindImage)
	p.between(workers, h.KindWorkers, 0, MaxKindNodes)
	p.between(members, h.KindMembers, 0, MaxKindNodes)
	// Ignoring these would install on the current context, which may be a production cluster.
	p.needs(kindNameSetting, name != DefaultKindName, kind, h.Kind)
	p.needs(image, h.KindImage != "", kind, h.Kind)
	p.needs(workers, h.KindWorkers != 0, kind, h.Kind)
	p.needs(members, h.KindMembers != 0, kind, h.Kind)
}
