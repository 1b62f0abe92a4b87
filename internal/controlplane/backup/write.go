package backup

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config/privatefile"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcd"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func describeEncryption(in *controlplane.Installation) string {
	if in.BackupKey.Encrypts() {
		return "It is encrypted."
	}
	return "It is not encrypted, and holds the keys and every member's token. Like the admin kubeconfig, only you can read it."
}

// destination passes a writer to its argument, and keeps what was written only if that succeeds.
type destination func(write func(io.Writer) error) error

func toFile(path string) destination {
	return func(write func(io.Writer) error) error { return privatefile.Stream(path, write) }
}

// write returns the number of objects in the backup.
func write(ctx context.Context, in *controlplane.Installation, source *discover.Karmada, to destination, emit event.Sink, progress rollout.Reporter) (objects int, err error) {
	m := source.Manifests
	keys, err := source.LastingKeys()
	if err != nil {
		return 0, err
	}
	if err := m.CheckOnePrefix(); err != nil {
		return 0, err
	}
	client, done, err := etcd.Connect(ctx, in.Host, m)
	if err != nil {
		return 0, err
	}
	defer done()
	install := backupfile.Install{Header: backupfile.Header{Format: backupfile.Format, Taken: time.Now().UTC().Truncate(time.Second),
		Source: in.Target()}, State: source.Record, Keys: keys}
	var reading errgroup.Group
	reading.Go(func() error { return readHost(ctx, in, &install, emit) })
	reading.Go(func() (err error) {
		install.Revision, err = CurrentRevision(ctx, in, client, source.Record, m.EtcdPrefix())
		return err
	})
	if err := reading.Wait(); err != nil {
		return 0, err
	}
	data := func(add func([]*etcdapi.Entry) error) error {
		read := 0
		return client.Read(ctx, m.EtcdPrefix(), install.Revision, func(page []*etcdapi.Entry, left int) error {
			read += len(page)
			progress.Report(engine.Status{Ready: read, Desired: read + left})
			if err := source.Decrypt(ctx, page); err != nil {
				return err
			}
			page = backupfile.Lasting(page, m.EtcdPrefix())
			objects += len(page)
			return add(page)
		})
	}
	if err := to(func(w io.Writer) error { return backupfile.Write(w, in.BackupKey, install, data) }); err != nil {
		return 0, fmt.Errorf("cannot write the backup: %w", err)
	}
	if source.IsForeign() {
		return objects, nil
	}
	if err := state.RecordBackup(ctx, in.Host, in.Config.Namespace(), install.Taken); err != nil && !apierrors.IsNotFound(err) {
		emit.Warnf("status will not show this backup: %v", err)
	}
	return objects, nil
}

// CurrentRevision returns etcd's current revision, if that holds the install's data.
func CurrentRevision(ctx context.Context, in *controlplane.Installation, client *etcdapi.Client, record *state.State, prefix string) (int64, error) {
	value, revision, err := client.Get(ctx, prefix+backupfile.IdentityKey)
	if err != nil {
		return 0, fault.New("cannot read etcd: %v", err).WithCommand("See", in.Commands().Installer("status"))
	}
	if found := backupfile.Identity(value); found == "" || record.Facts.DataID != "" && found != record.Facts.DataID {
		return 0, DataLossError{record.DataLoss(in.Commands())}
	}
	// With no lock, a restore may have begun since the record was read.
	current, err := state.Load(ctx, in.Host, in.Config.Namespace())
	if current != nil && current.Restoring.Stage == state.Loading {
		return 0, current.Blocks(state.Install, in.Commands())
	}
	return revision, err
}

func readHost(ctx context.Context, in *controlplane.Installation, install *backupfile.Install, emit event.Sink) error {
	var reading errgroup.Group
	reading.Go(func() (err error) {
		install.HostID, err = in.HostID(ctx)
		return err
	})
	reading.Go(func() error {
		archives, err := state.LoadArchives(ctx, in.Host, in.Config.Namespace())
		install.CRDs = archives[install.State.Config.KarmadaVersion]
		return err
	})
	reading.Go(func() (err error) {
		install.Estimators, err = EstimatedMembers(ctx, in)
		install.EstimatorKubeconfigs = map[string][]byte{}
		for _, member := range install.Estimators {
			name := manifests.EstimatorSecret(member)
			if secret, err := in.Host.CoreV1().Secrets(in.Config.Namespace()).Get(ctx, name, metav1.GetOptions{}); err == nil && secret.Data[name] != nil {
				install.EstimatorKubeconfigs[member] = secret.Data[name]
			} else {
				emit.Warnf("The backup lacks the estimator of %s, because its kubeconfig in Secret %s cannot be read.", member, name)
			}
		}
		return err
	})
	return reading.Wait()
}

// EstimatedMembers names the members that have an estimator on the host.
func EstimatedMembers(ctx context.Context, in *controlplane.Installation) (members []string, err error) {
	deployments, err := in.Host.Inventory(ctx, in.Config.Namespace(), kube.Selector{}, kube.Deployments)
	for _, deployment := range deployments {
		if member, found := strings.CutPrefix(deployment.Name, "karmada-scheduler-estimator-"); found {
			members = append(members, member)
		}
	}
	return members, err
}

// DataLossError says that etcd has answered, and no longer holds the install's data.
type DataLossError struct{ *fault.Fault }

func (e DataLossError) Unwrap() error { return e.Fault }
