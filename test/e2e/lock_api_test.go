//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestAPIARunThatLostItsLockWritesNoState(t *testing.T) {
	e := newAPILab(t, lab.Options{})
	ctx, namespace := t.Context(), metav1.NamespaceDefault
	cluster, err := kube.New(e.restConfig(host))
	must(t, err)
	record := &state.State{Config: config.Default(), Status: state.Unfinished}
	record.Config.Components.APIServer.Networking.Namespace = namespace
	first, err := state.Acquire(ctx, cluster, namespace, "first", nil)
	must(t, err)
	defer first.Release(ctx)
	must(t, record.Save(ctx, first))

	e.kubectl(host, "-n", namespace, "delete", "lease", state.Name)
	second, err := state.Acquire(ctx, cluster, namespace, "second", nil)
	must(t, err)
	defer second.Release(ctx)
	record.Status = state.Verified
	must(t, record.Save(ctx, second))

	record.Status = state.Uninstalled
	for _, err := range []error{record.Save(ctx, first), state.SaveKeys(ctx, first, namespace, nil), state.Archives{}.Save(ctx, first, namespace)} {
		if !strings.Contains(fmt.Sprint(err), "lost its lock") {
			t.Errorf("a write of the first run returned %v", err)
		}
	}
	if stored, err := state.Load(ctx, cluster, namespace); err != nil || stored.Status != state.Verified {
		t.Errorf("the state is %+v, %v", stored, err)
	}
}
