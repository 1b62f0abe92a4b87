package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// RestoredSettings is the record that a restore's settings are resolved from, in place of the host's, which may be nil.
// They are the backup's. An install that holds data keeps its storage and its address, and a rerun all that it was given.
func RestoredSettings(file *backup.File, stored *state.State) *state.State {
	if stored != nil && stored.Restoring.Checksum == file.Checksum {
		return stored
	}
	settings := &state.State{Config: file.State.Config.Clone()}
	if stored != nil && stored.HoldsData {
		c, kept := &settings.Config, stored.Config.Clone()
		kept.Components.APIServer.Component = c.Components.APIServer.Component
		c.Etcd, c.Certificates, c.HostCluster, c.Components.APIServer = kept.Etcd, kept.Certificates, kept.HostCluster, kept.Components.APIServer
		settings.HoldsData = true
	}
	return settings
}

// DescribeBackup says what a backup holds. It needs no host.
func DescribeBackup(file *backup.File) engine.Plan {
	m := backedUp(file)
	plan := engine.Plan{Summary: fmt.Sprintf("%s is a complete backup, and its checksum is right.", file.Path)}
	plan.Explain("Backup",
		fmt.Sprintf("Taken at %s (%s ago) from %s, at revision %d", file.Taken.Format(time.RFC3339), duration.HumanDuration(time.Since(file.Taken)), file.Source, file.Revision),
		fmt.Sprintf("Karmada %s at %s, with etcd as %s", m.Config.KarmadaVersion, m.Endpoint(), preflight.Storage(m.Config)),
		fmt.Sprintf("%d objects; members: %s", file.Objects, cmp.Or(fault.Abridge(file.Members), "none")))
	return plan
}

func backedUp(file *backup.File) manifests.Builder {
	return manifests.Builder{Config: &file.State.Config, Facts: file.State.Facts, Keys: file.Keys}
}

// Plan reads only.
func (r *Restore) Plan(ctx context.Context) (engine.Plan, error) {
	plan := DescribeBackup(r.File)
	if err := r.adoptBackup(ctx); err != nil {
		return plan, err
	}
	effect := fmt.Sprintf("Karmada is installed on %s with the backup's data and keys, and with etcd as %s.", r.Target(), preflight.Storage(r.Config))
	if r.replacesData() {
		effect = fmt.Sprintf("Karmada on %s stops, and the backup replaces all of its data. What it holds now is backed up first, if that can be read.", r.Target())
	}
	plan.Explain("Restore", effect, "No member is written to while it differs from the backup. The control plane is then held, until resume.")
	plan = r.plan(ctx, plan)
	if api := r.Config.Components.APIServer; !r.replacesData() && !r.sameHost && api.AdvertiseAddress+api.AdvertiseURL != "" && r.Manifests().Endpoint() == backedUp(r.File).Endpoint() {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("The API keeps the address %s, which was given for another host.", r.Manifests().Endpoint()).
			WithHint("Point that address at this host, or give another with --karmada-apiserver-advertise-url or --karmada-apiserver-advertise-address."))
	}
	return plan, nil
}

// Check refuses a restore that would fail, or that would replace another install.
func (r *Restore) Check(ctx context.Context, emit event.Sink) error {
	if err := r.adoptBackup(ctx); err != nil {
		return err
	}
	if err := r.checkEtcdNodes(ctx); err != nil {
		return err
	}
	_, err := r.check(ctx, emit, state.Restore, r.Manifests().CheckOnePrefix())
	return err
}

func (r *Restore) replacesData() bool { return r.Stored != nil && r.Stored.HoldsData }

// adoptBackup takes the keys, the CRDs and the install's identity from the backup, where the host has none.
func (r *Restore) adoptBackup(ctx context.Context) error {
	hostID, err := r.hostID(ctx)
	if err != nil {
		return kube.Unreachable(r.Host, err)
	}
	r.sameHost = hostID != "" && hostID == r.File.HostID
	if err := r.checkFits(); err != nil {
		return err
	}
	// Keys that have been rotated since the backup stay rotated.
	old := backedUp(r.File)
	if !r.replacesData() || r.keys[pki.CA].Key == nil {
		r.keys, r.record.Rotation = maps.Clone(old.Keys), r.File.State.Rotation
	}
	if given := r.files.keys[pki.CA].Fingerprint(); given != "" && given != r.keys[pki.CA].Fingerprint() {
		return fault.Refusef("the backup has another CA than %s", r.Config.Certificates.CACertFile).Hintf("Leave out --ca-cert-file. After the restore, certs rotate-ca changes the CA.")
	}
	if r.files.crds == nil && len(r.File.CRDs) > 0 {
		if r.files.crds, err = crds.Read(bytes.NewReader(r.File.CRDs)); err != nil {
			return fault.Refusef("cannot use the CRDs in the backup: %v", err).Hintf("Give the release's with --crds.")
		}
	}
	seed, err := r.etcdSeed()
	if err != nil {
		return err
	}
	r.amendFacts = func(facts *manifests.Facts) {
		facts.EtcdSeed = seed
		facts.InstallID = cmp.Or(facts.InstallID, old.Facts.InstallID)
		if r.sameHost {
			facts.NodePort = cmp.Or(facts.NodePort, old.Facts.NodePort)
		}
		nodes := r.survey.FillEtcdNodes(r.Config, *facts, func(_ int, hostname string) bool { return !r.survey.Lacks(hostname) })
		if len(nodes) >= len(facts.EtcdNodes) { // otherwise the checks say which nodes are missing
			facts.EtcdNodes = nodes
		}
	}
	return nil
}

func (r *Restore) checkFits() error {
	old, current := backedUp(r.File), r.Manifests()
	sameInstall := current.InstallID() == old.InstallID() || current.Facts.DataID == r.File.DataID
	switch {
	case r.Config.Namespace() != old.Config.Namespace():
		return fault.Refusef("the backup is of namespace %s, and its data and certificates name that namespace", old.Config.Namespace()).Hintf("Restore it there, and not in %s.", r.Config.Namespace())
	case r.Config.KarmadaVersion != old.Config.KarmadaVersion:
		return fault.Refusef("the backup is of Karmada %s, and restore does not change it to %s", old.Config.KarmadaVersion, r.Config.KarmadaVersion).Hintf("Restore that version, and then run upgrade.")
	case !sameInstall && (r.replacesData() || r.Stored == nil && r.keys[pki.CA].Cert != nil):
		return fault.Refusef("%s holds another install than the one in the backup, which is from %s", r.Target(), r.File.Source).
			WithCommand("Check --context. To delete that install with its data first", r.Commands().Installer("uninstall", "--purge-data"))
	}
	return nil
}

// etcdSeed has a revision above any that a client may have seen, so that old watches get 410 and list again.
// The clock makes it higher than that of an earlier restore of the same backup, unless etcd had over 10,000 writes a second.
func (r *Restore) etcdSeed() (seed manifests.EtcdSeed, err error) {
	if r.Config.Etcd.IsExternal() {
		return seed, nil
	}
	const writesSinceBackup = 1_000_000_000 // as etcd's recovery guide suggests
	seed.Database, err = etcd.SeedDatabase(max(r.File.Revision+writesSinceBackup, time.Now().UnixMilli()*10))
	return seed.WithImageOf(r.Config), err
}
