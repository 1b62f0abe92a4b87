package users

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/karmada-install/karmada-install/internal/kube"
)

func TestAKindThatKubernetesLacksIsNotOutdated(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || strings.Contains(r.URL.Path, "admissionregistration") {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion":"rbac.authorization.k8s.io/v1","kind":"ClusterRole"}`)
	}))
	defer server.Close()
	karmada, err := kube.New(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	if outdated, err := outdatedShared(t.Context(), karmada); err != nil || len(outdated) != len(clusterRoles()) {
		t.Errorf("%d objects are outdated, and only the %d roles are missing: %v", len(outdated), len(clusterRoles()), err)
	}
}
