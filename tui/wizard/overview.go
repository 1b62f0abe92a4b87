package wizard

import (
	"context"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Monitor gives the home screen access to an install that exists. It changes nothing.
type Monitor interface {
	// Follow calls show with the install's state, now and after each change, until ctx ends.
	Follow(ctx context.Context, settings config.Config, show func(Overview))
	// Inspect reads the events and the log tail of a component.
	Inspect(ctx context.Context, settings config.Config, component string) (event.Inspection, error)
	// Contexts lists those of a kubeconfig. An empty path is the user's own.
	Contexts(path string) ([]Context, error)
}

// Overview is an install at one moment.
type Overview struct {
	// Unreadable is why nothing else is known, if that is so.
	Unreadable       string
	Healthy, Held    bool
	Version, Address string
	LastBackup       time.Time
	// Rotating is set once a CA rotation waits to be completed.
	Rotating     bool
	Problems     []Problem
	Components   []Component
	Members      []Member
	Certificates []Certificate
}

// Problem is something that is wrong, with its cause.
type Problem struct {
	Text    string
	Warning bool
	// Fix is the command that helps, with its arguments, if one does.
	Fix []string
}

// Component is a workload on the host.
type Component struct {
	Workload
	Version       string
	Restarts      int
	Healthy, Held bool
	// Note is what else there is to know of it, such as the size of etcd's database.
	Note string
}

// Member is a joined cluster.
type Member struct {
	Name, Mode, Version string
	Ready               bool
}

// Certificate is one of the install's. DaysLeft is negative once it has expired.
type Certificate struct {
	Name     string
	DaysLeft int
}
