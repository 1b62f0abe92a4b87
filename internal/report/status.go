// Package report has what the commands that only read have found, as data. The text, the JSON and the home screen are made from it.
// JSON fields may be added, never renamed.
package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// Status is how an install is doing.
type Status struct {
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
	// Owner is karmada-install, karmadactl, helm, operator or manifests. OwnerName is the Helm release, or the operator's Karmada resource.
	Owner     string `json:"owner"`
	OwnerName string `json:"ownerName,omitempty"`
	// OwnedBy says both in words. It is empty for an install by karmada-install.
	OwnedBy string `json:"-"`
	// Etcd is empty for an external etcd.
	Etcd []EtcdMember `json:"etcd"`
	// LastBackup is the latest that any run has taken, automatic ones included.
	LastBackup time.Time `json:"lastBackup,omitzero"`
	// Held is set while a restored control plane writes to no member.
	Held bool `json:"held"`
	// CARotation is started, prepared or completing while one is under way.
	CARotation string `json:"caRotation,omitempty"`
	// Applications is set once they have been read.
	Applications *Summary `json:"applications,omitempty"`
	// Apps has all that Applications counts.
	Apps *Apps `json:"-"`
	// RotationIsPrepared is set once that rotation waits to be completed.
	RotationIsPrepared bool `json:"-"`
	// Findings are the problems and the warnings again, each with its fix.
	Findings []*Finding `json:"-"`
}

// Finding is one problem or warning.
type Finding struct {
	Text, Hint string
	IsWarning  bool
	// Fix is the command that helps, if there is one.
	Fix []string
	// Member is set if the finding is that a member is not ready.
	Member string
}

// FixedBy names the command that helps.
func (f *Finding) FixedBy(command ...string) { f.Fix = command }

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

// Member is a joined cluster, as it has last reported itself.
type Member struct {
	Name    string `json:"name"`
	Mode    string `json:"mode"`
	Ready   bool   `json:"ready"`
	Version string `json:"version,omitempty"`
	Cause   string `json:"cause,omitempty"`
	// AgentVersion is set for a pull member that Karmada's proxy reaches.
	AgentVersion string `json:"agentVersion,omitempty"`
	Drained      bool   `json:"drained,omitempty"`
	// Since is when it last became ready or not ready.
	Since      time.Time `json:"since,omitzero"`
	Provider   string    `json:"provider,omitempty"`
	Region     string    `json:"region,omitempty"`
	Zones      []string  `json:"zones,omitempty"`
	Taints     []string  `json:"taints,omitempty"`
	Nodes      int       `json:"nodes"`
	ReadyNodes int       `json:"readyNodes"`
	// Capacity changes with every pod, so it is left out of the JSON, which --watch prints after each change.
	Capacity []Capacity `json:"-"`
}

// Capacity is how much of one resource a member's pods request, and how much its nodes have for them. CPU is in cores, and memory in bytes.
type Capacity struct {
	Resource               string
	Requested, Allocatable float64
}

// EtcdMember is how one member of etcd is doing.
type EtcdMember struct {
	Name    string `json:"name"`
	Healthy bool   `json:"healthy"`
	Leader  bool   `json:"leader"`
	// DatabaseBytes may grow up to QuotaBytes. Then etcd refuses all writes.
	DatabaseBytes int64 `json:"databaseBytes"`
	QuotaBytes    int64 `json:"quotaBytes"`
	// InUseBytes is the part of the database that a defragmentation would keep.
	InUseBytes int64 `json:"inUseBytes"`
	// NoSpace is set while etcd refuses writes, because a member has reached its quota.
	NoSpace bool   `json:"noSpace,omitempty"`
	Version string `json:"version,omitempty"`
	Cause   string `json:"cause,omitempty"`
}

// Answers reports whether the member could be asked.
func (h EtcdMember) Answers() bool { return h.Version != "" }

// DatabaseSize is empty for a member that does not answer.
func (h EtcdMember) DatabaseSize() string {
	if !h.Answers() {
		return ""
	}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	return fmt.Sprintf("%s of %s, %s in use", size(h.DatabaseBytes), size(h.QuotaBytes), size(h.InUseBytes))
}
