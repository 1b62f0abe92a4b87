package adopt

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// check returns what is lost with the user's consent, and refuses anything else that would be.
func check(ctx context.Context, in *controlplane.Installation, old *discover.Karmada) (findings []fault.Finding, err error) {
	causes := map[fault.Severity][]string{}
	for _, finding := range old.Findings {
		causes[finding.Severity] = append(causes[finding.Severity], finding.Cause)
	}
	switch lost := causes[fault.Conflict]; {
	case len(causes[fault.Fatal]) > 0:
		return nil, fault.Refusef("this install cannot be adopted: %s", strings.Join(causes[fault.Fatal], "; ")).Hintf("Nothing was changed.")
	case old.Record.Facts.DataID == "":
		return nil, fault.Refusef("the Karmada API does not answer, and adopt needs a control plane that runs").WithCommand("Nothing was changed. See", in.Commands().Installer("status"))
	case len(lost) > 0 && !slices.Contains(in.Config.IgnoreChecks, preflight.SettingsCheck):
		return nil, fault.Refusef("these settings cannot be carried over: %s", strings.Join(lost, "; ")).
			Hintf("Pass --ignore-checks %s to continue without them. spec.patches in a --config file can add them again.", preflight.SettingsCheck)
	}
	for _, cause := range causes[fault.Conflict] {
		findings = append(findings, fault.Warning.Findingf("This is not carried over: %s.", cause))
	}
	if err := checkCopy(in, old); err != nil {
		return nil, err
	}
	if err := checkOwner(ctx, in.Host, old); err != nil {
		refusal := fault.From(err)
		if !slices.Contains(in.Config.IgnoreChecks, preflight.OwnerCheck) {
			return nil, refusal.WithKind(fault.Refused).Hintf("%s If it cannot act any more, pass --ignore-checks %s.", refusal.Hint, preflight.OwnerCheck)
		}
		findings = append(findings, fault.Warning.Findingf("%s.", refusal.Cause))
	}
	return findings, nil
}

// checkCopy refuses settings under which the copy would replace the old data, or would not last.
func checkCopy(in *controlplane.Installation, old *discover.Karmada) error {
	m := in.Manifests()
	overlap := func(a, b string) bool {
		a, b = path.Clean(a)+"/", path.Clean(b)+"/"
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	switch directory := old.Objects.EtcdVolume().HostPath; {
	case in.Config.KarmadaVersion != old.Record.Config.KarmadaVersion:
		return fault.Refusef("it runs Karmada %s, and adopt does not change that to %s", old.Record.Config.KarmadaVersion, in.Config.KarmadaVersion).
			Hintf("Adopt that version, and then run upgrade.")
	case m.EtcdOnEmptyDir():
		return fault.Refusef("adopt moves no data to an emptyDir").Hintf("Use --etcd-storage-mode PVC or hostPath.")
	case m.EtcdOnHostPath() && directory != nil && overlap(directory.Path, in.Config.EtcdDataPath()):
		return fault.Refusef("the old etcd has its data in %s, and keeps it there", directory.Path).Hintf("Give another directory with --etcd-data, or none.")
	case in.Config.Etcd.IsExternal() && old.Objects.Etcd == nil && overlap(m.EtcdPrefix(), old.Manifests.EtcdPrefix()):
		return fault.Refusef("the old data stays under %s", old.Manifests.EtcdPrefix()).Hintf("Give another --external-etcd-key-prefix, or none.")
	}
	if err := cmp.Or(m.CheckOnePrefix(), old.Manifests.CheckOnePrefix()); err != nil {
		return fault.Refusef("%v", err)
	}
	return nil
}

// checkPrefixIsFree allows only for the copy that an undone adoption has left in an external etcd.
func checkPrefixIsFree(ctx context.Context, run *controlplane.Locked) error {
	m := run.Manifests()
	if !run.Config.Etcd.IsExternal() {
		return nil
	}
	client, done, err := etcd.Connect(ctx, run.Client, m)
	if err != nil {
		return err
	}
	defer done()
	return client.Read(ctx, m.EtcdPrefix(), 0, func(page []*etcdapi.Entry, _ int) error {
		value, _, err := client.Get(ctx, m.EtcdPrefix()+backupfile.IdentityKey)
		if err == nil && len(page) > 0 && backupfile.Identity(value) != run.State().Adopting.DataID {
			return fault.Refusef("the external etcd holds other data under %s", m.EtcdPrefix()).Hintf("Give another --external-etcd-key-prefix.")
		}
		return err
	})
}

// checkOwner refuses an owner that cannot be detached, or that a GitOps tool would bring back.
func checkOwner(ctx context.Context, host *kube.Cluster, old *discover.Karmada) error {
	made, err := ownerOf(host, old).check(ctx)
	if err != nil {
		return err
	}
	for _, object := range append(made, old.Objects.Deployments[config.NameAPIServer]) {
		deployer, found := kube.DeployerOf(object)
		if !found {
			continue
		}
		// A tool that runs in another cluster cannot be asked.
		if remaining, err := host.Inventory(ctx, metav1.NamespaceAll, kube.Named(deployer.Name), deployer.Kind); err == nil && len(remaining) == 0 && deployer.Name != "" {
			continue
		}
		return fault.New("%s deploys %s, and would bring it back or delete it", deployer, object.GetName()).Hintf("Take it out of Git with pruning turned off, or %s.", deployer.HowToRemove)
	}
	return nil
}
