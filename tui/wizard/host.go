package wizard

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Host gives the wizard access to clusters and files. Only Save changes anything.
// The wizard escapes control characters in every text that it draws.
type Host interface {
	// Probe reads the facts of a context, and never uses the terminal.
	Probe(ctx context.Context, name string) (Facts, error)
	// SignIn runs a context's credential plugin, which may use the terminal.
	SignIn(ctx context.Context, name string) error
	// Review runs the preflight checks for a config, and says what installing it would do.
	Review(ctx context.Context, settings config.Config) Review
	// Save writes a config file. It never replaces one.
	Save(settings config.Config, path string) error
}

// Start is the initial state of the wizard.
type Start struct {
	Contexts []Context
	// Kind holds the settings for a new kind cluster.
	Kind config.Config
	// Selected names the context under the cursor. If no context has this name, the new kind cluster is selected.
	Selected string
	// Monitor keeps the home screen current. Without one, it shows what Probe found.
	Monitor Monitor
	// Namespace, if set, chooses among several installs on the selected context.
	Namespace string
	// Outcome, if set, says how the operation ended that was last started from the home screen.
	Outcome event.Notice
	// Demo labels the screens as a recording, and advances through them until a key is pressed.
	Demo bool
	// Passive reads no keys. It is only for a demo.
	Passive bool
}

// Context is a context of the kubeconfig.
type Context struct {
	Name   string `json:"name"`
	Server string `json:"server"`
}

// Facts describe a cluster that answered.
type Facts struct {
	Version string `json:"version"`
	// Login, if set, names a credential plugin that must run before anything but the version can be read.
	Login          string         `json:"login,omitempty"`
	Nodes          int            `json:"nodes"`
	StorageClasses []StorageClass `json:"storageClasses,omitempty"`
	// LoadBalancers is set if any Service has a load balancer.
	LoadBalancers bool      `json:"loadBalancers,omitempty"`
	Installs      []Install `json:"-"`
	// Settings are those of a new install: the defaults for this cluster, overridden by the user's file and flags.
	Settings config.Config `json:"-"`
}

// StorageClass is a StorageClass of the cluster.
type StorageClass struct {
	Name        string `json:"name"`
	Provisioner string `json:"provisioner"`
	Default     bool   `json:"default,omitempty"`
}

// Install is a Karmada found on a cluster.
type Install struct {
	Namespace string
	Version   string
	// Owner is set if another tool has made it.
	Owner string
	// Verified is false for an install that never finished.
	Verified bool
	// HoldsData is set once the storage can no longer be changed.
	HoldsData bool
	Workloads []Workload
	// Settings are the stored ones, overridden by the user's file and flags.
	Settings config.Config
}

// Workload is one component of an install.
type Workload struct {
	Name           string
	Ready, Desired int
}

// Review is what the user reads before confirming. A finding at the error level blocks the install.
type Review struct {
	Findings []event.Notice
	// Creates lists what is created besides the components, such as "5 Secrets".
	Creates []string
	// Pull says how much is pulled. Route says how, and with which privileges.
	Pull  string
	Route []string
	// Command does the same without questions.
	Command string
}

// Decision is what the user chose.
type Decision struct {
	// Settings name the cluster and the namespace, and are what to install.
	Settings config.Config
	// Command is empty for an install. Otherwise it is another command with its own arguments, such as "upgrade".
	Command []string
	// FromHome is set if it was chosen on the home screen of an install. Quit is set if that choice was to leave.
	FromHome, Quit bool
}

// Monitor gives the home screen access to an install that exists. It changes nothing.
type Monitor interface {
	// Follow calls show with the install's state, now and after each change, until ctx ends.
	Follow(ctx context.Context, settings config.Config, show func(report.Status, error))
	// Inspect reads the events and the log tail of a component.
	Inspect(ctx context.Context, settings config.Config, component string) (event.Inspection, error)
	// Trace follows one object to its members.
	Trace(ctx context.Context, settings config.Config, object report.Object) (*report.Trace, error)
	// Namespaces lists those to promote from on a member, or with no member those to demote from.
	Namespaces(ctx context.Context, settings config.Config, member string) ([]string, error)
	// Objects lists what is left to promote or demote there, as KIND/NAME. With no namespace it lists the cluster-scoped ones.
	Objects(ctx context.Context, settings config.Config, member, namespace string) ([]string, error)
	// Contexts lists those of a kubeconfig. An empty path is the user's own.
	Contexts(path string) ([]Context, error)
}
