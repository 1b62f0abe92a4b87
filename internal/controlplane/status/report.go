// Package status describes how an install is doing. It needs only the host, so it also works while Karmada is down.
package status

import (
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
)

// Report is the output of status -o json. Fields may be added, never renamed.
type Report struct {
	Healthy bool `json:"healthy"`
	// Problems says why it is not healthy.
	Problems []string `json:"problems"`
	// Warnings do not count against health.
	Warnings     []string      `json:"warnings"`
	Context      string        `json:"context"`
	Namespace    string        `json:"namespace"`
	Version      string        `json:"version"`
	State        string        `json:"state"`
	API          API           `json:"api"`
	Components   []Component   `json:"components"`
	Addons       []string      `json:"addons"`
	Certificates []Certificate `json:"certificates"`
	Members      []Member      `json:"members"`
	// Etcd is empty for an external etcd.
	Etcd []etcdapi.Health `json:"etcd"`
	// LastBackup is the latest that any run has taken, automatic ones included.
	LastBackup time.Time `json:"lastBackup,omitzero"`
	// Held is set while a restored control plane writes to no member.
	Held bool `json:"held"`
	// CARotation is started, prepared or completing while one is under way.
	CARotation string `json:"caRotation,omitempty"`
	// Findings are the problems and the warnings again, each with its fix.
	Findings []*Finding `json:"-"`
}

// Finding is one problem or warning.
type Finding struct {
	Text, Hint string
	IsWarning  bool
	// Fix is the command that helps, if there is one.
	Fix []string
}

// API says whether the Karmada API works, and apart from that whether its address does.
type API struct {
	Address string `json:"address"`
	// Serving is tried through the host; Reachable, at the address from this machine.
	Serving   bool `json:"serving"`
	Reachable bool `json:"reachable"`
	// Detail says why it is not reachable.
	Detail string `json:"detail,omitempty"`
}

// Component is one workload on the host.
type Component struct {
	Name     string `json:"name"`
	Healthy  bool   `json:"healthy"`
	Ready    int    `json:"ready"`
	Desired  int    `json:"desired"`
	Image    string `json:"image"`
	Version  string `json:"version"`
	Restarts int    `json:"restarts"`
	Cause    string `json:"cause,omitempty"`
	Hint     string `json:"hint,omitempty"`
	// Held is set for one that a restore keeps stopped.
	Held bool `json:"held,omitempty"`
}

// Certificate is one of the install's. DaysLeft is negative once it has expired.
type Certificate struct {
	Name     string    `json:"name"`
	CA       bool      `json:"ca"`
	NotAfter time.Time `json:"notAfter"`
	DaysLeft int       `json:"daysLeft"`
}

// Member is a joined cluster.
type Member struct {
	Name    string `json:"name"`
	Mode    string `json:"mode"`
	Ready   bool   `json:"ready"`
	Version string `json:"version,omitempty"`
	Cause   string `json:"cause,omitempty"`
}
