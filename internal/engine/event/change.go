package event

import "strings"

// Effect is what a change does to its object.
type Effect string

// The effects.
const (
	EffectKeep    Effect = "keep"
	EffectCreate  Effect = "create"
	EffectUpdate  Effect = "update"
	EffectRestart Effect = "restart"
	// EffectAbandon leaves an object that should be deleted, and cannot be reached.
	EffectAbandon Effect = "abandon"
	// EffectRelease ends Karmada's control of an object, which keeps running.
	EffectRelease Effect = "release"
	// EffectRecreate brings back an object that someone has deleted.
	EffectRecreate  Effect = "recreate"
	EffectOverwrite Effect = "overwrite"
	EffectDelete    Effect = "delete"
)

// IsHarmful reports whether the effect undoes something that the user may want to keep.
func (e Effect) IsHarmful() bool {
	return e == EffectRelease || e == EffectRecreate || e == EffectOverwrite || e == EffectDelete
}

// Cluster says where an object is.
type Cluster string

// The clusters that are not members.
const (
	OnHost    Cluster = "host"
	InKarmada Cluster = "karmada"
)

// OnMember is the cluster of a member.
func OnMember(name string) Cluster { return Cluster("member/" + name) }

// Change is one line of a plan. A line with no effect only explains the others.
type Change struct {
	Effect  Effect  `json:"effect"`
	Cluster Cluster `json:"cluster"`
	// Object is a kind and a name, such as "Deployment shop/web".
	Object string `json:"object"`
	Detail string `json:"detail,omitempty"`
	// Indent places the line in a tree.
	Indent string `json:"-"`
	// Checksum covers values that the line does not show, so that a later change to them is noticed.
	Checksum string `json:"-"`
}

func (c Change) String() string {
	if c.Object == "" || c.Detail == "" {
		return c.Indent + c.Object + c.Detail
	}
	return c.Indent + c.Object + ": " + c.Detail
}

// Sentence also says the effect and the cluster.
func (c Change) Sentence() string {
	c.Indent = ""
	return string(c.Effect) + " on " + strings.TrimPrefix(string(c.Cluster), "member/") + ", " + c.String()
}
