package kube

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"time"

	"k8s.io/client-go/rest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// bufferResponses makes a reply that is cut in its body a failed request, which can be retried.
// client-go repeats a GET that fails with exactly io.ErrUnexpectedEOF.
func bufferResponses(next http.RoundTripper) roundTripper {
	return func(request *http.Request) (*http.Response, error) {
		response, err := next.RoundTrip(request)
		if query := request.URL.Query(); err != nil || query.Has("watch") || query.Has("follow") {
			return response, err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		switch {
		case err == nil:
			response.Body = io.NopCloser(bytes.NewReader(body))
			return response, nil
		case request.Context().Err() != nil:
			return nil, err
		}
		return nil, io.ErrUnexpectedEOF
	}
}

// RunCredentialPlugin runs the kubeconfig's exec plugin, if it has one, for as long as that takes, and sends no request.
// client-go keeps the answer for all later clients. A failure shows again at the first request.
func (s Source) RunCredentialPlugin(ctx context.Context) {
	restConfig, err := s.Loader().ClientConfig()
	if err != nil || restConfig.ExecProvider == nil {
		return
	}
	authenticating, err := rest.HTTPWrappersForConfig(restConfig, roundTripper(func(*http.Request) (*http.Response, error) { return nil, io.EOF }))
	if err != nil {
		return
	}
	done := make(chan struct{})
	go func() { // the plugin takes no context
		defer close(done)
		_, _ = authenticating.RoundTrip(&http.Request{URL: &url.URL{}, Header: http.Header{}}) //nolint:bodyclose // there is no response
	}()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Proxy is the HTTP proxy that requests to the cluster go through, or nil.
func (c *Cluster) Proxy() *url.URL {
	server, _, err := rest.DefaultServerUrlFor(c.REST)
	if err != nil {
		return nil
	}
	choose := c.REST.Proxy
	if choose == nil {
		choose = http.ProxyFromEnvironment
	}
	proxy, _ := choose(&http.Request{URL: server})
	return proxy
}

// Now is the time by the API server's clock, to the second.
func (c *Cluster) Now(ctx context.Context) (time.Time, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Discovery().RESTClient().Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}
