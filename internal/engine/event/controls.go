package event

import "context"

// Controls are all that a live view may do to a running operation. A replay has none.
type Controls interface {
	// WaitLonger gives a step its timeout once more.
	WaitLonger(step string)
	// GiveUp fails an overdue step with its cause.
	GiveUp(step string)
	// Inspect fetches what the cluster says of a step's component. It also works after the run.
	Inspect(ctx context.Context, step string) (Inspection, error)
}

// Inspection holds a component's recent events and log tail, oldest first. The lines are untrusted text.
type Inspection struct {
	Events []string
	Log    []string
}
