package kube

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

func TestAPortForwardWorksOnAHostWithoutWebSockets(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get(httpstream.HeaderUpgrade) != spdy.HeaderSpdy31 {
			http.Error(w, "unable to upgrade", http.StatusBadRequest)
		} else if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err == nil {
			spdy.NewResponseUpgrader().UpgradeResponse(w, r, httpstream.NoOpNewStreamHandler)
		}
	}))
	defer server.Close()
	cluster, err := New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	tunnel, err := cluster.openTunnel("karmada-system", "etcd-0")
	if err != nil {
		t.Fatal(err)
	}
	tunnel.Close()
}
