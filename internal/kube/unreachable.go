package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// RequestTimeout is how long a request may take before a cluster counts as unreachable.
const RequestTimeout = 8 * time.Second

// Unreachable explains a first request that failed. An error that is already explained stays as it is.
func Unreachable(cluster *Cluster, err error) error {
	if _, explained := errors.AsType[*fault.Fault](err); explained || err == nil {
		return err
	}
	hint := cluster.ConnectionHint(err, "Check --context, and any VPN or proxy between here and the cluster.")
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	server := fmt.Sprintf("cluster %s at %s", cluster.Context, cluster.REST.Host)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case apierrors.IsUnauthorized(err), strings.Contains(err.Error(), "getting credentials"), strings.Contains(err.Error(), "expired certificate"):
		return fault.Refusef("the credentials for %s are refused or have expired: %v", server, err).Hintf("Log in again, or get a new kubeconfig.")
	case apierrors.IsForbidden(err):
		return fault.Refusef("permission is missing on %s: %v", server, err).Hintf("Use credentials that have this permission.")
	case untrusted:
		return fault.Refusef("cannot trust %s: %v", server, err).Hintf("The cluster may have been recreated; get a new kubeconfig.")
	case errors.Is(err, context.DeadlineExceeded):
		err = errors.New("it does not answer")
	}
	if cluster.Source.KindName != "" {
		hint = "Its node runs, and may still be starting. Try again in a moment, or run install with --kind, which waits for it."
	} else if IsLocal(cluster.REST.Host) {
		hint = "That address is on this machine: start the cluster, or the tunnel to it. A kind cluster's containers stop with their engine."
	}
	return fault.Refusef("cannot reach %s: %v", server, err).Hintf("%s", hint)
}
