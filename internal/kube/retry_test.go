package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// outage fails every request until a moment, with an error or else a status.
type outage struct {
	until  time.Time
	err    error
	status int
	bodies []string
}

func (o *outage) RoundTrip(request *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(request.Body)
	o.bodies = append(o.bodies, string(body))
	switch {
	case time.Now().After(o.until):
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, nil
	case o.err != nil:
		return nil, o.err
	}
	return &http.Response{StatusCode: o.status, Body: http.NoBody}, nil
}

func (o *outage) send(ctx context.Context, method string) (status int, err error) {
	request, _ := http.NewRequestWithContext(ctx, method, "https://host.invalid", strings.NewReader("object"))
	response, err := retrying(o, noReport).RoundTrip(request)
	if err != nil {
		return 0, err
	}
	return response.StatusCode, response.Body.Close()
}

var refused = &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}

func TestRetryingRequestsWaitOutAnOutageWhereThatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		method  string
		server  outage
		retried bool
	}{
		"refused":              {http.MethodPatch, outage{err: refused}, true},
		"cut":                  {http.MethodPatch, outage{err: io.ErrUnexpectedEOF}, true},
		"balancer's 502":       {http.MethodGet, outage{status: http.StatusBadGateway}, true},
		"starting up":          {http.MethodDelete, outage{status: http.StatusServiceUnavailable}, true},
		"create, never sent":   {http.MethodPost, outage{err: refused}, true},
		"create, perhaps sent": {http.MethodPost, outage{err: syscall.ECONNRESET}, false},
		"create, reply cut":    {http.MethodPost, outage{err: io.ErrUnexpectedEOF}, true},
		"forbidden":            {http.MethodGet, outage{status: http.StatusForbidden}, false},
		"untrusted":            {http.MethodGet, outage{err: &tls.CertificateVerificationError{Err: errors.New("unknown CA")}}, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.server.until = time.Now().Add(30 * time.Second)
			status, err := c.server.send(t.Context(), c.method)
			if sent := len(c.server.bodies); (status == http.StatusOK) != c.retried || (sent > 1) != c.retried || sent > 25 {
				t.Errorf("%s: got %d, %v after %d attempts", name, status, err, sent)
			}
			if last := c.server.bodies[len(c.server.bodies)-1]; last != "object" || time.Since(c.server.until) > 2200*time.Millisecond {
				t.Errorf("%s: sent %q, %s after the outage", name, last, time.Since(c.server.until))
			}
		})
	}
}

func TestRetryingRequestEndsWithItsContextAndTheRealError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		server := outage{err: refused, until: time.Now().Add(time.Hour)}
		if _, err := server.send(ctx, http.MethodGet); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("got %v", err)
		}
	})
}

func noReport(context.Context, string) func() { return func() {} }
