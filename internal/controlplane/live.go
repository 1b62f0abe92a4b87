package controlplane

import (
	"bytes"
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/crds"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// asFound has what is read only once in a run, by whichever part asks first.
type asFound struct {
	karmada once[*kube.Cluster]
	etcd    once[[]report.EtcdMember]
	crds    once[CRDs]
}

type once[T any] struct {
	done  sync.Once
	value T
	err   error
}

func (o *once[T]) get(read func() (T, error)) (T, error) {
	o.done.Do(func() { o.value, o.err = read() })
	return o.value, o.err
}

// KarmadaAsFound is one connection for the reads that come before any change.
func (in *Installation) KarmadaAsFound() (*kube.Cluster, error) {
	return in.asFound.karmada.get(func() (*kube.Cluster, error) { return karmadaapi.Connect(in.Host, in.Manifests()) })
}

// ServesItsData reports whether the Karmada API answers, with the data that the install had.
func (in *Installation) ServesItsData(ctx context.Context) bool {
	karmada, err := karmadaapi.Connect(in.Host, in.Manifests())
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	lost, err := in.Stored.DataLost(ctx, karmada)
	return !lost && err == nil
}

// EtcdHealth asks each member that the stored install has.
func (in *Installation) EtcdHealth(ctx context.Context) []report.EtcdMember {
	return etcdapi.CheckHealth(ctx, in.Host, in.Manifests(), in.Stored.EtcdMembers())
}

// EtcdAsFound is EtcdHealth at the first call. It is empty unless karmada-install runs a local etcd there.
func (in *Installation) EtcdAsFound(ctx context.Context) []report.EtcdMember {
	members, _ := in.asFound.etcd.get(func() ([]report.EtcdMember, error) {
		if in.recorded == nil || !in.Exists() || !in.HoldsData() {
			return nil, nil
		}
		return in.EtcdHealth(ctx), nil
	})
	return members
}

// HostID is empty if the user may not read it.
func (in *Installation) HostID(ctx context.Context) (types.UID, error) {
	system, err := in.Host.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return "", nil
	}
	return system.GetUID(), err
}

// CRDs are those that a run installs, and the archives that the host keeps.
type CRDs struct {
	*crds.Archive
	Kept state.Archives
}

// CRDs takes a local file, or what the host keeps from an earlier run with the same source, or else downloads.
func (in *Installation) CRDs(ctx context.Context, emit event.Sink) (CRDs, error) {
	return in.asFound.crds.get(func() (found CRDs, err error) {
		host, err := in.Host.WithRetries(engine.ShowProblem)
		if err != nil {
			return found, err
		}
		found.Archive = in.Files.CRDs
		if found.Kept, err = state.LoadArchives(ctx, host, in.Config.Namespace()); err != nil || found.Archive != nil {
			return found, err
		}
		sameSource := in.Config.CRDs == "" || in.Stored != nil && in.Config.CRDs == in.Stored.Config.CRDs
		if kept := found.Kept[in.Config.KarmadaVersion]; kept != nil && sameSource {
			if found.Archive, err = crds.Read(bytes.NewReader(kept)); err == nil {
				return found, nil
			}
		}
		found.Archive, err = crds.Fetch(ctx, in.Config, emit)
		return found, err
	})
}
