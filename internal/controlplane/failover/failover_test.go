package failover

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// A rerun finds what is left by the admission policy, so that must outlast a failure.
func TestTurningFailoverOffStopsAtTheFirstFailure(t *testing.T) {
	var deleted []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		resource := path.Base(path.Dir(r.URL.Path))
		switch {
		case resource == "validatingadmissionpolicybindings":
			http.Error(w, "staged failure", http.StatusInternalServerError)
			return
		case r.Method == http.MethodDelete:
			deleted = append(deleted, resource)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "{}")
	}))
	defer server.Close()
	karmada, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Apply(t.Context(), karmada, config.Failover{}); err == nil || !slices.Equal(deleted, []string{"clustertaintpolicies"}) {
		t.Errorf("it has deleted %v, and returns %v", deleted, err)
	}
}
