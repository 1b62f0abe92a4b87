package tui

import (
	"context"

	"github.com/karmada-install/karmada-install/tui/internal/wizard"
)

// The input and the output of the wizard.
type (
	// Host gives the wizard access to clusters.
	Host = wizard.Host
	// Start is the initial state of the wizard.
	Start = wizard.Start
	// Context is a context of the kubeconfig.
	Context = wizard.Context
	// Facts describe a cluster.
	Facts = wizard.Facts
	// StorageClass is a StorageClass of a cluster.
	StorageClass = wizard.StorageClass
	// Install is a Karmada found on a cluster.
	Install = wizard.Install
	// Workload is one component of an Install.
	Workload = wizard.Workload
	// Review is what the user reads before confirming.
	Review = wizard.Review
	// Monitor keeps the home screen current.
	Monitor = wizard.Monitor
	// Overview is an install at one moment.
	Overview = wizard.Overview
	// Problem is one of an Overview's.
	Problem = wizard.Problem
	// Component is one of an Overview's.
	Component = wizard.Component
	// Member is one of an Overview's.
	Member = wizard.Member
	// Certificate is one of an Overview's.
	Certificate = wizard.Certificate
	// Decision is what the user chose.
	Decision = wizard.Decision
)

// Wizard asks what to do, on stderr. Leaving it without a decision gives a fault.Interrupted error.
func Wizard(ctx context.Context, host Host, start Start) (Decision, error) {
	return wizard.Run(ctx, host, start)
}
