package controlplane

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Decide returns what a command does to an install, or refuses it. It only reads, and is called for the plan and again for the run.
type Decide func(context.Context, *Installation) (Operation, error)

// Operation is what one command has decided. Package reconcile makes phases of it, and uses its fields in this order.
// Only From and Summarize are required.
type Operation struct {
	// From is the install as the operation starts from it.
	From *Installation
	// Kind decides which unfinished operations it may continue from.
	Kind state.Operation

	// Plan has every harmful change. MorePlan adds what takes further reads, and is not called for a run.
	Plan     engine.Plan
	MorePlan func(context.Context) (engine.Plan, error)

	// GivesUpNode keeps the run from waiting for a node that seems to be starting.
	GivesUpNode bool
	// Checks run beside the preflight checks. CheckMembers follows once all have passed.
	Checks       []Check
	CheckMembers func(context.Context, event.Sink) error

	// Pull follows the pull of the control plane's images.
	Pull func(context.Context, *Locked, event.Sink) error

	Backup Backup
	// Record marks the state, so that any machine can finish the operation.
	// Prepare returns further marks, which depend on what it finds under the lock.
	Record  func(*state.State)
	Prepare func(context.Context, *Locked, event.Sink) (func(*state.State), error)

	// RenewsLeaves says that the steps replace every leaf certificate, for a diff.
	RenewsLeaves bool
	// ReportsChanges has the run name the drift that it repairs, and say whether it changed anything.
	ReportsChanges bool
	// Summarize fills in the result of a run that has succeeded.
	Summarize func(context.Context, *Locked, event.Sink, *event.Result)
}

// Check is a reason to refuse an operation, under the name that its finding has.
type Check struct {
	Name string
	Run  func(context.Context) error
}

// Backup is the automatic backup before an operation. The zero value takes none.
type Backup struct {
	// Before names the operation in the file's name.
	Before string
	// Required refuses the operation if an install that works cannot be backed up. A repair continues without a backup.
	Required bool
}
