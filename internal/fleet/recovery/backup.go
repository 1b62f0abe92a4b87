package recovery

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// DescribeBackup says what a backup holds. It needs no host.
func DescribeBackup(file *backupfile.File) engine.Plan {
	m := backedUp(file)
	plan := engine.Plan{Summary: fmt.Sprintf("%s is a complete backup, and its checksum is right.", file.Path)}
	plan.Explain("Backup",
		fmt.Sprintf("Taken at %s (%s ago) from %s, at revision %d", file.Taken.Format(time.RFC3339),
			duration.HumanDuration(time.Since(file.Taken)), file.Source, file.Revision),
		fmt.Sprintf("Karmada %s at %s, with etcd as %s", m.Config.KarmadaVersion, m.Endpoint(), preflight.Storage(m.Config)),
		fmt.Sprintf("%d objects; members: %s", file.Objects, cmp.Or(fault.FirstFew(file.Members), "none")))
	return plan
}

func backedUp(file *backupfile.File) manifests.Builder {
	return manifests.Builder{Config: &file.State.Config, Facts: file.State.Facts, Keys: file.Keys}
}

func checkFits(in *controlplane.Installation, file *backupfile.File) error {
	old, current := backedUp(file), in.Manifests()
	sameInstall := current.InstallID() == old.InstallID() || current.Facts.DataID == file.DataID
	switch {
	case in.Config.Namespace() != old.Config.Namespace():
		return fault.Refusef("the backup is of namespace %s, and its data and certificates name that namespace", old.Config.Namespace()).
			Hintf("Restore it there, and not in %s.", in.Config.Namespace())
	case in.Config.KarmadaVersion != old.Config.KarmadaVersion:
		return fault.Refusef("the backup is of Karmada %s, and restore does not change it to %s", old.Config.KarmadaVersion, in.Config.KarmadaVersion).
			Hintf("Restore that version, and then run upgrade.")
	case !sameInstall && (in.HoldsData() || in.Stored == nil && in.Keys()[pki.CA].Cert != nil):
		return fault.Refusef("%s holds another install than the one in the backup, which is from %s", in.Target(), file.Source).
			WithCommand("Check --context. To delete that install with its data first", in.Commands().Installer("uninstall", "--purge-data"))
	}
	return nil
}

// startingFrom takes the keys, the CRDs and the install's identity from the backup, where the host has none.
func startingFrom(in *controlplane.Installation, file *backupfile.File, sameHost bool) (_ *controlplane.Installation, err error) {
	old, archive := backedUp(file), in.Files.CRDs
	if archive == nil && len(file.CRDs) > 0 {
		if archive, err = crds.Read(bytes.NewReader(file.CRDs)); err != nil {
			return nil, fault.Refusef("cannot use the CRDs in the backup: %v", err).Hintf("Give the release's with --crds.")
		}
	}
	seed, err := etcd.Seed(in.Config, file.Revision)
	if err != nil {
		return nil, err
	}
	in = in.With(func(start *controlplane.Start) {
		// Keys that have been rotated since the backup stay rotated.
		if !in.HoldsData() || start.Keys[pki.CA].Key == nil {
			start.Keys, start.Record.Rotation = maps.Clone(old.Keys), file.State.Rotation
		}
		facts := &start.Record.Facts
		start.Files.CRDs, facts.EtcdSeed, facts.InstallID = archive, seed, cmp.Or(facts.InstallID, old.Facts.InstallID)
		if !in.HoldsData() { // clients in the host use its name
			facts.APIService = cmp.Or(facts.APIService, old.Facts.APIService)
		}
		if sameHost {
			facts.NodePort = cmp.Or(facts.NodePort, old.Facts.NodePort)
		}
		nodes := in.Survey.FillEtcdNodes(in.Config, *facts, func(_ int, hostname string) bool { return !in.Survey.Lacks(hostname) })
		if len(nodes) >= len(facts.EtcdNodes) { // otherwise the checks say which nodes are missing
			facts.EtcdNodes = nodes
		}
	})
	if given := in.Files.Keys[pki.CA].Fingerprint(); given != "" && given != in.Keys()[pki.CA].Fingerprint() {
		return nil, fault.Refusef("the backup has another CA than %s", in.Config.Certificates.CACertFile).
			Hintf("Leave out --ca-cert-file. After the restore, certs rotate-ca changes the CA.")
	}
	return in, nil
}
