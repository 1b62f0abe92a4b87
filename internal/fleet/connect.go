package fleet

import (
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
)

// connect reaches the control plane without the lock, and without retries, so that a member that is down gives an error.
func connect(r *controlplane.Reconciler) (*member.ControlPlane, error) {
	karmada, err := karmadaapi.Connect(r.Host, r.Manifests())
	if err != nil {
		return nil, err
	}
	return member.NewControlPlane(karmada, r.Host, r.Manifests())
}
