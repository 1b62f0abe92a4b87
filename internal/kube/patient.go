package kube

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/karmada-install/karmada-install/internal/run"
)

// Patient returns clients whose requests outlast an outage of the API server: they are
// retried until their context ends, and the step that made them shows why it waits.
func (c *Cluster) Patient() (*Cluster, error) {
	return c.over(&http.Client{Transport: patientTransport{c.HTTP.Transport}})
}

type patientTransport struct{ next http.RoundTripper }

const firstRetry, slowestRetry = 100 * time.Millisecond, 2 * time.Second

func (t patientTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	for wait, shown := firstRetry, false; ; wait = min(2*wait, slowestRetry) {
		response, err := t.next.RoundTrip(request)
		if ctx.Err() != nil || !worthRetrying(request, response, err) {
			return response, err
		}
		if err == nil {
			_ = response.Body.Close()
			err = errors.New(response.Status)
		}
		// One failure is no news: a connection may just have gone stale.
		if !shown && wait > firstRetry {
			shown = true
			over := run.Trouble(ctx, fmt.Sprintf("the API server at %s does not answer: %v", request.URL.Host, err))
			defer over()
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(wait):
		}
		if request.GetBody != nil {
			request = request.Clone(ctx)
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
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
