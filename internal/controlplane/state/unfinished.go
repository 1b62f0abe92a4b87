package state

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Restoring is a restore that has not ended.
type Restoring struct {
	// Checksum and Taken are those of the backup.
	Checksum string       `json:"checksum"`
	Taken    time.Time    `json:"taken"`
	Stage    RestoreStage `json:"stage"`
	// OldAddress is that of the backup's control plane, if this one has another host or another address.
	OldAddress string `json:"oldAddress,omitempty"`
	// BackedUp is set if the data that the restore replaces is in a backup.
	BackedUp bool `json:"backedUp,omitempty"`
	// UsersKnown is set if that data could be read. Users then has the UIDs of the accounts and bindings that were not revoked.
	UsersKnown bool        `json:"usersKnown,omitempty"`
	Users      []types.UID `json:"users,omitempty"`
	// KeepMembers is set only in records of earlier releases. Such a resume stopped halfway, so the next one holds the control plane again.
	KeepMembers bool `json:"keepMembers,omitempty"`
}

// RestoreStage says how far a restore is.
type RestoreStage string

// The stages, in order.
const (
	// Loading means that etcd may hold any part of the backup, so that no API server may run.
	Loading RestoreStage = "loading"
	// Held means that etcd holds the backup, and that no Work may be applied.
	Held RestoreStage = "held"
	// Resuming means that Works may have been applied.
	Resuming RestoreStage = "resuming"
)

// Adopting is an adoption that has not ended.
type Adopting struct {
	// DataID is the identity of the data in the old etcd.
	DataID types.UID `json:"dataID"`
	// Undoing is set once the user has chosen to go back.
	Undoing bool `json:"undoing,omitempty"`
}

// Replacing is an etcd member that is being replaced.
type Replacing struct {
	Pod string `json:"pod"`
	// OldID is the etcd ID of the old member, so that a rerun does not remove the new one.
	OldID uint64 `json:"oldID,string"`
	// Released is set once its old volume is deleted.
	Released bool `json:"released,omitempty"`
}

// Rotation says how far the replacement of the CAs is. It is empty if none is under way.
type Rotation string

// The stages of a rotation, in order.
const (
	RotationStarted    Rotation = "started"
	RotationPrepared   Rotation = "prepared"
	RotationCompleting Rotation = "completing"
)

// Blocks is the refusal for an operation that must not continue from what an earlier one has left, or else nil. s may be nil.
// A restore may start from anything that karmada-install runs.
func (s *State) Blocks(operation Operation, commands cmdline.Target) error {
	switch {
	case s.IsBeingAdopted():
		return s.blocksDuringAdoption(operation, commands)
	case s == nil || operation == Restore:
		return nil
	case s.Restoring.Stage == Loading || s.Restoring.Stage != "" && s.Status == Uninstalled:
		return fault.Refusef("the restore of the backup from %s has not finished", s.Restoring.Taken.Format(time.RFC3339)).
			WithCommand("Run it again, with that backup or another", commands.Installer("restore", "FILE"))
	case s.Restoring.Stage == Held && operation != Resume:
		return fault.Refusef("the control plane is held after a restore, and writes to no member").
			WithCommand("To see what it would change, and to continue", commands.Installer("resume"))
	case s.Restoring.Stage == Resuming && operation != Resume:
		return fault.Refusef("the control plane has not finished resuming after a restore").WithCommand("To finish", commands.Installer("resume"))
	case s.Replacing != (Replacing{}) && operation != Replace:
		return s.UnfinishedReplacement(commands)
	case s.Replacing == (Replacing{}) && s.EtcdPods > 0 && operation != Install:
		return fault.Refusef("the change to %d etcd members has not finished", s.Config.Etcd.Local.Replicas).
			WithCommand("To finish it, or with --etcd-replicas to go back", commands.Installer("install", "--yes"))
	}
	return nil
}

func (s *State) blocksDuringAdoption(operation Operation, commands cmdline.Target) error {
	switch {
	case s.Adopting.Undoing:
		return fault.Refusef("the adoption of this install is not yet undone").WithCommand("To finish that", commands.Installer("adopt", "undo"))
	case operation == Adopt, operation == Restore && !s.IsBeingAdoptedInPlace(), operation == Resume && (s.Restoring.Stage == Held || s.Restoring.Stage == Resuming):
		return nil
	}
	hint := fault.CommandHint("To finish it", commands.Installer(s.FinishingCommand()[0]))
	if s.CanUndoAdoption() {
		hint += "\n" + fault.CommandHint("To go back", commands.Installer("adopt", "undo"))
	}
	return fault.Refusef("the adoption of this install has not finished").Hintf("%s", hint)
}

// FinishingCommand names the command that Blocks asks for.
func (s *State) FinishingCommand() []string {
	switch {
	case s.Adopting.Undoing:
		return []string{string(Adopt), "undo"}
	case s.IsBeingAdopted() && s.Restoring.Stage != Held:
		return []string{string(Adopt)}
	case s.IsBeingAdopted():
		return []string{string(Resume)}
	}
	for _, operation := range []Operation{Install, Resume} {
		if s.Blocks(operation, cmdline.Target{}) == nil {
			return []string{string(operation)}
		}
	}
	if s.Restoring.Stage == "" {
		return []string{"etcd", "replace", s.Replacing.Pod}
	}
	return []string{string(Restore)}
}

// IsBeingAdopted reports whether another tool's pods may still run. s may be nil.
func (s *State) IsBeingAdopted() bool {
	return s != nil && (s.Operation == Adopt || s.Adopting != Adopting{})
}

// IsBeingAdoptedInPlace is true of a record in format 2 or earlier, whose adoption gave karmadactl's own volume to a new etcd.
func (s *State) IsBeingAdoptedInPlace() bool { return s.IsBeingAdopted() && s.Adopting == Adopting{} }

// CanUndoAdoption reports whether the old etcd is still there to go back to. s may be nil.
func (s *State) CanUndoAdoption() bool {
	return s != nil && s.Adopting != Adopting{} && s.Status != Verified
}

// UnfinishedReplacement refuses anything but the end of the replacement that has begun.
func (s *State) UnfinishedReplacement(commands cmdline.Target) error {
	return fault.Refusef("the replacement of %s has not finished", s.Replacing.Pod).WithCommand("To finish it", commands.Installer("etcd", "replace", s.Replacing.Pod))
}

// ResizesEtcd reports whether a config changes the number of members that hold data, or continues such a change. s may be nil.
func (s *State) ResizesEtcd(c *config.Config) bool {
	if s == nil || !s.HoldsData || c.Etcd.IsExternal() || c.Etcd.Local.StorageMode == config.EmptyDir {
		return false
	}
	return s.Config.Etcd.Local.Replicas != c.Etcd.Local.Replicas || s.EtcdPods > 0 && s.Replacing == Replacing{}
}

// EtcdMembers is how many members a local etcd may have now. It is zero for an external one.
func (s *State) EtcdMembers() int {
	return cmp.Or(s.EtcdPods, manifests.Builder{Config: &s.Config}.EtcdMembers())
}
