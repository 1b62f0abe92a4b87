//go:build e2e && linux

package e2e

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// stage sets up a fault and returns what heals it. The end of the test heals it
// too, so that a lab named by E2E_LAB stays usable.
func (e *env) stage(set func(ctx context.Context, faulty bool) error) (heal func()) {
	e.t.Helper()
	must(e.t, set(e.t.Context(), true))
	heal = sync.OnceFunc(func() {
		if err := set(context.Background(), false); err != nil {
			e.t.Errorf("heal a staged fault: %v", err)
		}
	})
	e.t.Cleanup(heal)
	return heal
}

// stop kills lab.RegistryService, lab.APIServerService(host), lab.DNSService(host)
// and so on, or cuts the power of a node such as "node2".
func (e *env) stop(service string) (start func()) {
	e.t.Helper()
	return e.stage(func(ctx context.Context, stopped bool) error {
		if stopped {
			return e.Stop(ctx, service)
		}
		return e.Start(ctx, service)
	})
}

// throttle limits the link from the registry to the given nodes, or to all.
func (e *env) throttle(rate string, nodes ...string) (lift func()) {
	e.t.Helper()
	return e.stage(func(ctx context.Context, throttled bool) error {
		if throttled {
			return e.Throttle(ctx, rate, nodes...)
		}
		return e.Throttle(ctx, lab.Unthrottled, nodes...)
	})
}

// cutLink unplugs a node, whose pods go on running.
func (e *env) cutLink(node string) (restore func()) {
	e.t.Helper()
	return e.stage(func(ctx context.Context, cut bool) error { return e.SetLink(ctx, node, !cut) })
}

// dropDNS makes the lookups of the host's pods time out.
func (e *env) dropDNS() (restore func()) {
	e.t.Helper()
	return e.stage(e.DropDNS)
}

// hideNodes leaves the user a way to the API servers, and none to a node or pod.
func (e *env) hideNodes() (reveal func()) {
	e.t.Helper()
	return e.stage(e.HideNodes)
}

// interceptRegistry puts middleware before the registry, to refuse, delay, cut or count requests.
func (e *env) interceptRegistry(wrap func(registry http.Handler) http.Handler) (restore func()) {
	e.t.Helper()
	var server *http.Server
	return e.stage(func(ctx context.Context, intercepted bool) (err error) {
		if !intercepted {
			server.Close()
			return e.Start(ctx, lab.RegistryService)
		}
		if err := e.Stop(ctx, lab.RegistryService); err != nil {
			return err
		}
		server, err = e.ServeRegistry(wrap(e.RegistryHandler()))
		return err
	})
}

// push adds an image to this lab's registry. Any registry name in ref is ignored.
func (e *env) push(ref string, image v1.Image) {
	e.t.Helper()
	must(e.t, e.Push(ref, image))
}

// retag publishes an image under another name, in this lab only.
func (e *env) retag(from, to string) {
	e.t.Helper()
	must(e.t, e.Tag(from, to))
}

// listen opens a port, "0" for any, that the installer, nodes, pods and API servers reach.
func (e *env) listen(port string) net.Listener {
	e.t.Helper()
	listener, err := e.Listen(net.JoinHostPort(lab.HubIP, port))
	must(e.t, err)
	e.t.Cleanup(func() { listener.Close() })
	return listener
}

// serveTLS answers HTTPS inside the lab, with a certificate signed by e.CAFile(), and returns the URL.
func (e *env) serveTLS(handler http.Handler) string {
	e.t.Helper()
	certificate, err := tls.LoadX509KeyPair(e.ServingFiles())
	must(e.t, err)
	server := e.newServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	return server.URL
}

func (e *env) newServer(handler http.Handler) *httptest.Server {
	e.t.Helper()
	server := &httptest.Server{Listener: e.listen("0"), Config: &http.Server{Handler: handler}}
	e.t.Cleanup(func() { server.Config.Close() })
	return server
}
