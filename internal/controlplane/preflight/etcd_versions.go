package preflight

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// EtcdChange is what a run does to a local etcd. A version that cannot be parsed is not judged.
type EtcdChange struct {
	// Running has the members' versions. It is empty for a new etcd.
	Running        []string
	To             string
	ChangesMembers bool
}

var (
	// etcdWithProbes is the first version that serves /readyz and /livez.
	etcdWithProbes = version.MustParseGeneric("3.5.11")
	// etcd35Safe stores a learner's promotion, without which 3.6 may refuse to start; see etcd's issue 19557.
	etcd35Safe = version.MustParseGeneric("3.5.26")
	etcd36     = version.MustParseGeneric("3.6.0")
	// etcd36Safe does not panic as it replays the promotion of a member that was removed since; see etcd's issue 20340.
	etcd36Safe = version.MustParseGeneric("3.6.4")
)

// Check refuses what is known to leave an etcd that cannot start.
func (c EtcdChange) Check(commands cmdline.Target) error {
	upgradeTo := func(safe *version.Version) string {
		return commands.Installer("upgrade", "--etcd-image", fmt.Sprintf("registry.k8s.io/etcd:%s-0", safe))
	}
	to, err := version.ParseGeneric(c.To)
	if err != nil {
		return nil //nolint:nilerr // the tag is no version
	}
	if to.LessThan(etcdWithProbes) {
		return fault.Refusef("etcd %s has no /readyz, so its pod would never be ready", c.To).Hintf("Use etcd %s or later.", etcdWithProbes)
	}
	var oldest *version.Version
	for _, text := range c.Running {
		if running, err := version.ParseGeneric(text); err == nil && (oldest == nil || running.LessThan(oldest)) {
			oldest = running
		}
	}
	switch {
	case oldest == nil:
	case to.WithPatch(0).LessThan(oldest.WithPatch(0)):
		return fault.Refusef("every member of etcd runs %d.%d, and etcd %s cannot start on their data", oldest.Major(), oldest.Minor(), c.To).
			WithCommand("Leave out --etcd-image. To go back to that version, take a backup, and run", commands.Installer("restore", "FILE", "--etcd-image", "IMAGE"))
	case oldest.LessThan(etcd35Safe) && to.AtLeast(etcd36):
		return fault.Refusef("etcd %s may not start on the data of %s", c.To, oldest).WithCommand("Go to the last 3.5 first", upgradeTo(etcd35Safe))
	case !c.ChangesMembers:
	case oldest.LessThan(etcd35Safe):
		return fault.Refusef("etcd %s does not store a change of its members safely", oldest).WithCommand("Upgrade it first", upgradeTo(etcd35Safe))
	case oldest.AtLeast(etcd36) && oldest.LessThan(etcd36Safe):
		return fault.Refusef("etcd %s may not start again after a change of its members", oldest).
			WithCommand("Upgrade it first", upgradeTo(version.MustParseGeneric("3.6.8")))
	}
	return nil
}
