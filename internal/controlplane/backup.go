package controlplane

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Backup writes an install to one file. It takes no lock, and stops nothing.
type Backup struct {
	*Installation
	Path string

	objects int
}

// Plan reads only.
func (b *Backup) Plan(ctx context.Context) (engine.Plan, error) {
	if err := b.Check(ctx, nil); err != nil {
		return engine.Plan{}, err
	}
	plan := engine.Plan{Summary: fmt.Sprintf("The data, keys, settings and CRDs of Karmada on %s will be written to %s. Nothing stops.", b.Target(), b.Path)}
	if _, err := os.Stat(b.Path); err == nil {
		plan.Findings = append(plan.Findings, fault.Warning.Findingf("%s exists, and will be replaced.", b.Path))
	}
	return plan, nil
}

// Check refuses an install that has nothing to back up, and a path that no file can take.
func (b *Backup) Check(ctx context.Context, _ event.Sink) error {
	if err := b.mustExist(ctx); err != nil {
		return err
	}
	switch info, err := os.Stat(b.Path); {
	case err == nil && !info.Mode().IsRegular():
		return fault.Refusef("%s exists, and is not a regular file", b.Path).Hintf("Give the name of the file to write.")
	case b.keysHidden:
		return preflight.KeysHidden.Err().WithKind(fault.Refused)
	case b.Stored.Restoring.Stage == state.Loading:
		return b.Stored.Blocks(state.Install, b.Commands())
	case !b.Stored.HoldsData || b.keys[pki.CA].Key == nil:
		return fault.Refusef("the install has no data or no keys to back up").WithCommand("See", b.Commands().Installer("status"))
	}
	if err := preflight.Writable(filepath.Dir(b.Path)); err != nil {
		return fault.Refusef("cannot write to %s: %v", filepath.Dir(b.Path), err)
	}
	return nil
}

// Write is the backup's one step.
func (b *Backup) Write(ctx context.Context, progress *engine.Progress) (err error) {
	b.objects, err = b.writeBackup(ctx, b.Stored, b.Path, progress.Emit, progress)
	return err
}

// Finish adds the summary.
func (b *Backup) Finish(_ context.Context, _ event.Sink, result *event.Result) {
	if info, err := os.Stat(b.Path); result.OK && err == nil {
		result.Outputs["backup"], _ = filepath.Abs(b.Path)
		result.Summary = fmt.Sprintf("Saved %d objects of %s in %s (%s). %s", b.objects, b.Target(), b.Path, humanize.IBytes(uint64(info.Size())), b.describeEncryption())
	}
}

func (in *Installation) describeEncryption() string {
	if in.backupKey.Encrypts() {
		return "It is encrypted."
	}
	return "It is not encrypted, and holds the keys and every member's token. Like the admin kubeconfig, only you can read it."
}

// writeBackup backs up the install that a record describes, and returns the number of its objects.
func (in *Installation) writeBackup(ctx context.Context, record *state.State, path string, emit event.Sink, progress rollout.Reporter) (objects int, err error) {
	m := manifests.Builder{Config: &record.Config, Facts: record.Facts, Keys: in.Manifests().Keys}
	if err := m.CheckOnePrefix(); err != nil {
		return 0, err
	}
	client, done, err := in.connectToData(ctx, m)
	if err != nil {
		return 0, err
	}
	defer done()
	install := backup.Install{Header: backup.Header{Format: backup.Format, Taken: time.Now().UTC().Truncate(time.Second), Source: in.Target()}, State: record, Keys: m.Keys}
	var reading errgroup.Group
	reading.Go(func() error { return in.readHostForBackup(ctx, &install) })
	reading.Go(func() (err error) {
		install.Revision, err = in.chooseRevision(ctx, client, record, m.EtcdPrefix())
		return err
	})
	if err := reading.Wait(); err != nil {
		return 0, err
	}
	err = backup.Write(path, in.backupKey, install, func(add func([]*etcd.Entry) error) error {
		read := 0
		return client.Read(ctx, m.EtcdPrefix(), install.Revision, func(page []*etcd.Entry, left int) error {
			read += len(page)
			progress.Report(engine.Status{Ready: read, Desired: read + left})
			page = backup.Lasting(page, m.EtcdPrefix())
			objects += len(page)
			return add(page)
		})
	})
	if err != nil {
		return 0, fmt.Errorf("cannot write the backup %s: %w", path, err)
	}
	if err := state.RecordBackup(ctx, in.Host, in.Config.Namespace(), install.Taken); err != nil && !apierrors.IsNotFound(err) {
		emit.Warnf("status will not show this backup: %v", err)
	}
	return objects, nil
}

// chooseRevision returns etcd's current revision, if that holds the install's data.
func (in *Installation) chooseRevision(ctx context.Context, client *etcd.Client, record *state.State, prefix string) (int64, error) {
	value, revision, err := client.Get(ctx, prefix+backup.IdentityKey)
	if err != nil {
		return 0, fault.New("cannot read etcd: %v", err).WithCommand("See", in.Commands().Installer("status"))
	}
	if found := backup.Identity(value); found == "" || record.Facts.DataID != "" && found != record.Facts.DataID {
		return 0, dataLossError{record.DataLoss(in.Commands())}
	}
	// With no lock, a restore may have begun since the record was read.
	current, err := state.Load(ctx, in.Host, in.Config.Namespace())
	if current != nil && current.Restoring.Stage == state.Loading {
		return 0, current.Blocks(state.Install, in.Commands())
	}
	return revision, err
}

func (in *Installation) readHostForBackup(ctx context.Context, install *backup.Install) error {
	var reading errgroup.Group
	reading.Go(func() (err error) {
		install.HostID, err = in.hostID(ctx)
		return err
	})
	reading.Go(func() error {
		archives, err := state.LoadArchives(ctx, in.Host, in.Config.Namespace())
		install.CRDs = archives[install.State.Config.KarmadaVersion]
		return err
	})
	reading.Go(func() (err error) {
		install.Estimators, err = in.estimatedMembers(ctx)
		return err
	})
	return reading.Wait()
}

func (in *Installation) hostID(ctx context.Context) (types.UID, error) {
	system, err := in.Host.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	return system.GetUID(), err
}

// estimatedMembers names the members that have an estimator on the host.
func (in *Installation) estimatedMembers(ctx context.Context) (members []string, err error) {
	deployments, err := in.Host.Inventory(ctx, in.Config.Namespace(), kube.Selector{}, kube.Deployments)
	for _, deployment := range deployments {
		if member, found := strings.CutPrefix(deployment.Name, "karmada-scheduler-estimator-"); found {
			members = append(members, member)
		}
	}
	return members, err
}

// dataLossError says that etcd has answered, and no longer holds the install's data.
type dataLossError struct{ *fault.Fault }

func (e dataLossError) Unwrap() error { return e.Fault }
