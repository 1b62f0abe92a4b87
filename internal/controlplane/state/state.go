// Package state keeps an install's record, keys and lock in the host, so that any machine can continue.
package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const (
	// Name is that of the ConfigMap with the record, and of the Lease.
	Name = "karmada-install"
	// Format is the latest version of everything that this package stores. A later release must read every earlier one.
	Format = 3

	formatKey = "format"
	recordKey = "state.json"
)

// Status is how the last run left the install.
type Status string

// The statuses of an install.
const (
	// Unfinished means that a run is under way, or that the last one failed or was stopped.
	Unfinished Status = "unfinished"
	Verified   Status = "verified"
	// Uninstalled means that only the data and the keys are left.
	Uninstalled Status = "uninstalled"
)

// Operation is a command that changes an install.
type Operation string

// The operations.
const (
	Install   Operation = "install"
	Upgrade   Operation = "upgrade"
	Renewal   Operation = "certs renew"
	Uninstall Operation = "uninstall"
	Restore   Operation = "restore"
	Resume    Operation = "resume"
	Replace   Operation = "etcd replace"
	Rotate    Operation = "certs rotate-ca"
	Adopt     Operation = "adopt"
)

// State is the record of an install.
type State struct {
	Status Status `json:"status"`
	// Operation is the command that has begun and not finished, if any.
	Operation Operation       `json:"operation,omitempty"`
	Config    config.Config   `json:"config"`
	Facts     manifests.Facts `json:"facts"`
	// Prepared is set once etcd's directories are marked as this install's, so that a purge has something to do.
	Prepared bool `json:"prepared,omitempty"`
	// HoldsData is set once etcd has run. From then on its storage, its nodes and the CA are fixed.
	HoldsData bool `json:"holdsData,omitempty"`
	// Verified has the versions that last passed verification. The upgrade rules count from them.
	Verified Versions `json:"verified,omitzero"`
	// BeforeUpgrade is the config that last passed verification, kept while an upgrade from it is unfinished.
	BeforeUpgrade *config.Config `json:"wayBack,omitempty"`

	// ConsumersOutdated is set from a change of the shared certificate until the Deployments that mount it have restarted.
	ConsumersOutdated bool `json:"consumersOutdated,omitempty"`
	// Restoring is set from the start of a restore until its controllers are verified.
	Restoring Restoring `json:"restoring,omitzero"`
	// EtcdPods is set while etcd's members change. No member has a higher number than EtcdPods-1.
	EtcdPods  int       `json:"etcdPods,omitempty"`
	Replacing Replacing `json:"replacing,omitzero"`
	Rotation  Rotation  `json:"rotation,omitempty"`

	// Adopting is set until what another tool has made is removed, or runs again.
	Adopting Adopting `json:"adopting,omitzero"`
	// EarlierFormat is set if an earlier release wrote the record. It may have made other objects of the same settings.
	EarlierFormat bool `json:"-"`
}

// UpgradeUnfinished reports whether only upgrade may continue from here. Records without an Operation show it by their versions.
func (s *State) UpgradeUnfinished() bool {
	if s.Status != Unfinished || s.Verified.Karmada == "" {
		return false
	}
	return s.Operation == Upgrade || s.BeforeUpgrade != nil || s.Verified.Karmada != s.Config.KarmadaVersion
}

// ValidateChange validates a config that was made from the stored one. s may be nil.
func (s *State) ValidateChange(c *config.Config) error {
	if s == nil {
		return c.Validate()
	}
	return c.ValidateNew(s.Config)
}

// ForgetData is for data that was deleted on purpose.
func (s *State) ForgetData() {
	s.Facts.DataID, s.Verified, s.BeforeUpgrade = "", Versions{}, nil
	s.Restoring, s.EtcdPods, s.Replacing = Restoring{}, 0, Replacing{}
}

// Versions are image tags. One is empty where a digest alone pins the image, or etcd is external.
type Versions struct {
	Karmada    string `json:"karmada,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Etcd       string `json:"etcd,omitempty"`
}

// VersionsOf returns the versions that a config installs.
func VersionsOf(c *config.Config) Versions {
	versions := Versions{Karmada: c.KarmadaVersion, Kubernetes: config.TagOf(c.Image(config.NameAPIServer))}
	if !c.Etcd.IsExternal() {
		versions.Etcd = config.TagOf(c.Image(config.NameEtcd))
	}
	return versions
}

// Load returns the install in a namespace, or nil if there is none.
func Load(ctx context.Context, host *kube.Cluster, namespace string) (*State, error) {
	stored, err := host.CoreV1().ConfigMaps(namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return decode(stored)
}

func decode(stored *corev1.ConfigMap) (*State, error) {
	return Decode(stored.Data, fmt.Sprintf("ConfigMap %s/%s", stored.Namespace, stored.Name))
}

// Decode reads what Encode returned, in any release up to this one. where names its source in an error.
func Decode(files map[string]string, where string) (*State, error) {
	format, err := strconv.Atoi(files[formatKey])
	if err == nil && format > Format {
		return nil, fault.Refusef("the install's state in %s has format %d, and this release reads up to format %d", where, format, Format).
			Hintf("A newer karmada-install wrote it; use that release or a later one. Nothing was changed.")
	}
	s := &State{Config: config.Default(), EarlierFormat: format < Format}
	if err == nil {
		err = json.Unmarshal([]byte(files[recordKey]), s)
	}
	// These two are parsed later, so they must parse. No rule of what a user may type applies here.
	if err == nil {
		_, err = version.ParseSemantic(s.Config.KarmadaVersion)
	}
	if err == nil && !s.Config.Etcd.IsExternal() {
		_, err = resource.ParseQuantity(s.Config.Etcd.Local.PVCSize)
	}
	if err != nil {
		return nil, fault.Refusef("the install's state in %s cannot be read: %v", where, err).
			Hintf("Undo any edit to it. Nothing was changed.")
	}
	return s, nil
}

// Encode returns the record as files.
func (s *State) Encode() map[string]string {
	record, _ := json.MarshalIndent(s, "", "  ") // a State holds only what JSON can carry
	return map[string]string{formatKey: strconv.Itoa(Format), recordKey: string(record)}
}

// Save writes the record.
func (s *State) Save(ctx context.Context, lock *Lock) error {
	return lock.apply(ctx, &corev1.ConfigMap{ObjectMeta: manifests.Meta(s.Config.Namespace(), Name), Data: s.Encode()})
}

// Manifests builds the objects that the state describes.
func (s *State) Manifests(ctx context.Context, host *kube.Cluster) (manifests.Builder, error) {
	keys, err := LoadKeys(ctx, host, s.Config.Namespace())
	return manifests.Builder{Config: &s.Config, Facts: s.Facts, Keys: keys}, err
}
