package karmada

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// After a restore, the API server's check of the APIService may fail once more when its backend already answers.
func TestMembersOutlastsAnAPIServiceThatIsBrieflyUnavailable(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) <= 2 {
			http.Error(w, "service unavailable", http.StatusServiceUnavailable)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"items": [{"metadata": {"name": "east"}}]}`)
	}))
	defer server.Close()
	api, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	plane, err := NewControlPlane(api, nil, manifests.Builder{Config: new(config.Default())})
	if err != nil {
		t.Fatal(err)
	}
	if members, err := plane.Members(t.Context()); err != nil || len(members) != 1 {
		t.Errorf("got %v, %v", members, err)
	}
}
