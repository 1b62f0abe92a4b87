package cri

import (
	"context"
	"time"

	leasesapi "github.com/containerd/containerd/api/services/leases/v1"
	"github.com/containerd/containerd/v2/core/leases"
	leasesproxy "github.com/containerd/containerd/v2/core/leases/proxy"
	"github.com/containerd/errdefs"
	"github.com/opencontainers/go-digest"

	"github.com/karmada-install/karmada-install/imagepull/internal/pod"
)

// leaseExpiration frees the space if the installer is killed and never run again.
const leaseExpiration = 24 * time.Hour

// leaseOf names the lease that keeps an image's partial layers from containerd's garbage collector between tries,
// and lists what its pull has fetched so far.
// It is the same in every run, so that a run takes over the partial layers of a killed one.
func leaseOf(ref string) leases.Lease {
	return leases.Lease{ID: "karmada-install-" + digest.FromString(ref).Encoded()[:16]}
}

func (s *store) leases() leases.Manager {
	return leasesproxy.NewLeaseManager(leasesapi.NewLeasesClient(s.conn))
}

// withLease returns a context whose calls put what they store under the image's lease.
func (s *store) withLease(ctx context.Context, ref string) (context.Context, error) {
	id := leaseOf(ref).ID
	_, err := s.leases().Create(ctx, leases.WithID(id), leases.WithLabel(pod.Label, "true"), leases.WithExpiration(leaseExpiration))
	if err != nil && !errdefs.IsAlreadyExists(err) {
		return nil, err
	}
	return leases.WithLease(ctx, id), nil
}

// deleteLeases deletes the installer's leases, those of earlier runs included. Any that it misses expire.
func (s *store) deleteLeases(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pod.CleanupTimeout)
	defer cancel()
	held, _ := s.leases().List(ctx, `labels."`+pod.Label+`"`)
	for _, lease := range held {
		_ = s.leases().Delete(ctx, lease)
	}
}
