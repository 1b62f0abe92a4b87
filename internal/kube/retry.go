package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/karmada-install/karmada-install/internal/engine/retry"
)

// WithRetries returns clients whose requests are retried until their context ends, so that they survive an outage
// of the API server. report is told why a request waits, and what it returns is called when that wait is over.
func (c *Cluster) WithRetries(report func(ctx context.Context, problem string) (over func())) (*Cluster, error) {
	return c.over(&http.Client{Transport: retrying(c.HTTP.Transport, report)})
}

func retrying(next http.RoundTripper, report func(context.Context, string) func()) roundTripper {
	return func(request *http.Request) (response *http.Response, err error) {
		ctx, over := request.Context(), func() {}
		defer func() { over() }()
		err = retry.Do(ctx, 100*time.Millisecond, 2*time.Second, func(attempt int) (again bool, err error) {
			if attempt > 1 && request.GetBody != nil {
				request = request.Clone(ctx)
				if request.Body, err = request.GetBody(); err != nil {
					return false, err
				}
			}
			response, err = next.RoundTrip(request) //nolint:bodyclose // the caller closes it
			if ctx.Err() != nil || !worthRetrying(request, response, err) {
				return false, err
			}
			if err == nil {
				_ = response.Body.Close()
				response, err = nil, errors.New(response.Status)
			}
			if attempt == 2 { // one failure may be only a stale connection
				over = report(ctx, fmt.Sprintf("the API server at %s does not answer: %v", request.URL.Host, err))
			}
			return true, err
		})
		return response, err
	}
}

func worthRetrying(request *http.Request, response *http.Response, err error) bool {
	if request.Body != nil && request.Body != http.NoBody && request.GetBody == nil {
		return false
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return true
	}
	// A create is sent twice only if its reply was cut. Callers then expect AlreadyExists.
	if request.Method == http.MethodPost {
		return errors.Is(err, io.ErrUnexpectedEOF)
	}
	return err != nil || response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout
}

// RetryOnConflict repeats a read and write after another writer came first. client-go's function
// of this name reports success when the attempt fails with its context's error.
func RetryOnConflict(ctx context.Context, update func() error) error {
	return retry.Do(ctx, 5*time.Millisecond, 100*time.Millisecond, func(attempt int) (bool, error) {
		err := update()
		return attempt < 20 && apierrors.IsConflict(err), err
	})
}
