package config

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Member is a cluster that install joins.
type Member struct {
	Name string `json:"name"`
	// Kubeconfig defaults to the host's, and Context to the one with the member's name, or else the current one. The host stores neither.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// Mode is push or pull.
	Mode string `json:"mode,omitempty"`
	// Endpoint is the member's address as the control plane reaches it, and KarmadaEndpoint the reverse, for an agent.
	Endpoint        string            `json:"endpoint,omitempty"`
	KarmadaEndpoint string            `json:"karmadaEndpoint,omitempty"`
	Provider        string            `json:"provider,omitempty"`
	Region          string            `json:"region,omitempty"`
	Zones           []string          `json:"zones,omitempty"`
	Labels          map[string]string `json:"labels,omitempty"`
	Estimator       bool              `json:"estimator,omitempty"`
}

// HasCredentials is false for a member from the stored settings, which a run leaves as it is.
func (m Member) HasCredentials() bool { return m.Kubeconfig+m.Context != "" }

func validateMembers(p *problems, members []Member) {
	for i := range members {
		m, at := &members[i], setting{key: "members"}.index(i)
		p.rules(at, m.Name, validation.IsDNS1123Label)
		if slices.ContainsFunc(members[:i], func(earlier Member) bool { return earlier.Name == m.Name }) {
			p.addf(at, "member %s is listed twice", m.Name)
		}
		if m.Mode != "" {
			choose(p, at, &m.Mode, "push", "pull")
		}
		p.labels(at, m.Labels)
	}
}
