package tui

import (
	"context"

	"github.com/karmada-install/karmada-install/tui/internal/wizard"
)

// What the wizard is given, and what it gives back.
type (
	// Host is how the wizard learns of clusters.
	Host = wizard.Host
	// Start is what the wizard opens with.
	Start = wizard.Start
	// Context is one of the kubeconfig's.
	Context = wizard.Context
	// Facts describe a cluster.
	Facts = wizard.Facts
	// StorageClass is one of a cluster's.
	StorageClass = wizard.StorageClass
	// Install is a Karmada found on a cluster.
	Install = wizard.Install
	// Workload is one component of an Install.
	Workload = wizard.Workload
	// Review is what the user reads before confirming.
	Review = wizard.Review
	// Decision is what the user chose.
	Decision = wizard.Decision
)

// Wizard asks what to do, on stderr. Leaving it without a decision gives a fault.Interrupted error.
func Wizard(ctx context.Context, host Host, start Start) (Decision, error) {
	return wizard.Run(ctx, host, start)
}
