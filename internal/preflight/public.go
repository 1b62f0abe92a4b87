package preflight

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// PublicVersion asks a server for its version without a login. One that answers but will not tell gives "".
func PublicVersion(ctx context.Context, cluster *kube.Cluster) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	found, err := serverVersion(ctx, cluster)
	switch {
	case err == nil:
		return "v" + found.String(), nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return "", nil
	default:
		return "", Unreachable(cluster, err)
	}
}
