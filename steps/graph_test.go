package steps

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
)

// ancestors returns all that each step waits for, and fails if a step is listed before one that it needs.
func ancestors(t *testing.T, op engine.Operation) map[string][]string {
	t.Helper()
	all := map[string][]string{}
	for _, phase := range op.Phases {
		for _, step := range phase.Steps {
			if _, twice := all[step.ID]; twice {
				t.Errorf("%s has two steps %s", op.Command, step.ID)
			}
			waitsFor := []string{}
			for _, need := range step.Needs {
				if all[need] == nil {
					t.Errorf("in %s, %s comes before %s", op.Command, step.ID, need)
				}
				waitsFor = append(append(waitsFor, need), all[need]...)
			}
			all[step.ID] = waitsFor
		}
	}
	return all
}

func TestGraphsHoldForAnyConfig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		request := Request{Config: config.Default()}
		request.Config.Addons = slices.DeleteFunc(slices.Clone(config.Addons), func(config.Addon) bool { return random.IntN(2) == 0 })
		if random.IntN(2) == 0 {
			request.Config.Etcd.External.Endpoints = []string{"https://etcd.example:2379"}
		}
		ancestors(t, Uninstall(request, random.IntN(2) == 0))

		install, upgrade := ancestors(t, Install(request)), ancestors(t, Upgrade(request))
		for _, need := range []string{stepCertificates, stepAPIServer, stepCRDs, stepClusterAPI, stepWebhook, stepAdmission} {
			if !slices.Contains(install[string(config.NameControllerManager)], need) {
				t.Errorf("the controller manager would start before %s", need)
			}
		}
		if !request.Config.Etcd.IsExternal() && !slices.Contains(install[stepWebhook], stepEtcd) {
			t.Error("the webhook's endpoints would delay the route to etcd")
		}
		enabled := request.Config.Enabled()
		for i, a := range enabled {
			if a.IsKarmada() && !slices.Contains(upgrade[string(a)], stepCRDs) {
				t.Errorf("an upgrade would roll %s before the CRDs", a)
			}
			for _, b := range enabled[:i] {
				if !slices.Contains(upgrade[string(a)], string(b)) && !slices.Contains(upgrade[string(b)], string(a)) {
					t.Errorf("an upgrade would roll %s and %s together", a, b)
				}
			}
		}
	}
}

func TestOnlyANewInstallUsesTheAPIServerBeforeItIsReady(t *testing.T) {
	request := Request{Config: config.Default()}
	request.Config.Addons = config.Addons
	waitsFor := ancestors(t, Install(request))
	for _, step := range append([]string{stepCRDs}, controllers...) {
		if got, want := slices.Contains(waitsFor[step], stepAPIReady), step == string(config.NameKubeControllerManager); got != want {
			t.Errorf("%s waits until the API server is ready: %t, want %t", step, got, want)
		}
	}
	request.Stored = &state.State{Config: request.Config}
	if ancestors(t, Install(request))[stepAPIReady] != nil {
		t.Error("an existing install would use an API server that is not ready")
	}
}

func TestImagesArePulledInTheOrderThatTheStepsNeedThem(t *testing.T) {
	request := Request{Config: config.Default()}
	request.Config.Addons = config.Addons
	waitsFor := ancestors(t, Install(request))
	var order []string
	for _, pod := range (manifests.Builder{Config: &request.Config}).Pods() {
		if name := pod.Containers[0].Name; waitsFor[name] != nil {
			order = append(order, name)
		}
	}
	if len(order) != len(config.ComponentNames) {
		t.Fatalf("the pods are %v", order)
	}
	for i, earlier := range order {
		for _, later := range order[i:] {
			if slices.Contains(waitsFor[earlier], later) {
				t.Errorf("%s is pulled before %s, which it waits for", earlier, later)
			}
		}
	}
}
