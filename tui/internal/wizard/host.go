package wizard

import (
	"context"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Host is all that the wizard knows of the world. Only Save changes anything.
// The wizard makes every text harmless before it draws it.
type Host interface {
	// Probe looks at a context, and never uses the terminal.
	Probe(ctx context.Context, name string) (Facts, error)
	// SignIn runs a context's login program, which has the terminal meanwhile.
	SignIn(ctx context.Context, name string) error
	// Review runs the preflight checks for a config, and says what installing it would do.
	Review(ctx context.Context, settings config.Config) Review
	// Save writes a config file. It never replaces one.
	Save(settings config.Config, path string) error
}

// Start is what the wizard opens with.
type Start struct {
	Contexts []Context
	// Kind holds the settings for a new kind cluster.
	Kind config.Config
	// Selected names the context under the cursor. If there is none such, that is the kind cluster.
	Selected string
	// Demo labels the screens as a recording, and walks through them until a key is pressed.
	Demo bool
	// Passive reads no keys, which only a demo can do without.
	Passive bool
}

// Context is one of the kubeconfig's.
type Context struct {
	Name   string `json:"name"`
	Server string `json:"server"`
}

// Facts describe a cluster that answered.
type Facts struct {
	Version string `json:"version"`
	// Login, if set, names a program that must sign in before more than the version can be known.
	Login          string         `json:"login,omitempty"`
	Nodes          int            `json:"nodes"`
	StorageClasses []StorageClass `json:"storageClasses,omitempty"`
	// LoadBalancers is set if some Service has been given one.
	LoadBalancers bool      `json:"loadBalancers,omitempty"`
	Installs      []Install `json:"-"`
	// Foreign lists the namespaces with a Karmada that something else installed.
	Foreign []string `json:"foreign,omitempty"`
	// Settings are those of a new install: the defaults that suit the cluster, under the user's file and flags.
	Settings config.Config `json:"-"`
}

// StorageClass is one of the cluster's.
type StorageClass struct {
	Name        string `json:"name"`
	Provisioner string `json:"provisioner"`
	Default     bool   `json:"default,omitempty"`
}

// Install is a Karmada found on a cluster.
type Install struct {
	Namespace string
	Version   string
	// Verified is false for an install that never finished.
	Verified bool
	// HoldsData is set once the storage is fixed.
	HoldsData bool
	Workloads []Workload
	// Settings are the stored ones, under the user's file and flags.
	Settings config.Config
}

// Workload is one component of an install.
type Workload struct {
	Name           string
	Ready, Desired int
}

// Review is what the user reads before confirming. A finding at the error level forbids the install.
type Review struct {
	Findings []event.Notice
	// Creates lists what is made besides the components, such as "5 Secrets".
	Creates []string
	// Pull says how much is pulled; Route, which way it takes and with what privileges.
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
}
