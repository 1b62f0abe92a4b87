package steps

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup"
	"github.com/karmada-install/karmada-install/internal/controlplane/backup/backupfile"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/promote"
	"github.com/karmada-install/karmada-install/internal/fleet/recovery"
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
		request := controlplane.Request{Config: config.Default()}
		request.Config.Addons = slices.DeleteFunc(slices.Clone(config.Addons), func(config.Addon) bool { return random.IntN(2) == 0 })
		if random.IntN(2) == 0 {
			request.Config.Etcd.External.Endpoints = []string{"https://etcd.example:2379"}
		}

		install, upgrade := ancestors(t, Install(request)), ancestors(t, Upgrade(request, false, nil))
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
	request := controlplane.Request{Config: config.Default()}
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
	request := controlplane.Request{Config: config.Default()}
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

// controllers are the components that act on what etcd holds.
var controllers = []string{string(config.NameKubeControllerManager), string(config.NameControllerManager), string(config.NameScheduler), string(config.NameDescheduler)}

// someRequest has random settings, on a host that is empty or has an install.
func someRequest(random *rand.Rand) controlplane.Request {
	either := func() bool { return random.IntN(2) == 0 }
	request := controlplane.Request{Config: config.Default()}
	c := &request.Config
	c.Addons = slices.DeleteFunc(slices.Clone(config.Addons), func(config.Addon) bool { return either() })
	c.Components.APIServer.EncryptSecrets, c.Etcd.Local.Replicas = either(), int32(1+2*random.IntN(3))
	if random.IntN(4) == 0 {
		c.Etcd.External.Endpoints = []string{"https://etcd.example:2379"}
	}
	if either() {
		c.Members = []config.Member{{Name: "east", Kubeconfig: "east.config"}}
	}
	if random.IntN(4) > 0 {
		request.Stored = &state.State{Config: c.Clone(), HoldsData: either(), EtcdPods: 5 * random.IntN(2)}
		if either() {
			request.Stored.Operation, request.Stored.Adopting.Undoing = state.Adopt, either()
		}
	}
	return request
}

func TestEveryOperationHasAValidGraph(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50 {
		request, target := someRequest(random), karmada.Target{}
		onKind := request
		onKind.Config.HostCluster = onKind.Config.HostCluster.OnKind()
		for _, op := range []engine.Operation{
			Install(request), Install(onKind), Check(request), Upgrade(request, false, nil), Adopt(request, nil, recovery.Choice{}), UndoAdoption(request, recovery.Choice{}), PullImages(request),
			RenewCertificates(request), RotateCA(request, nil), CompleteRotation(request, nil), ReplaceEtcdMember(request, 1), DefragmentEtcd(request),
			Backup(request, backup.Target{File: "file"}), Restore(request, &backupfile.File{}, recovery.Choice{}), Resume(request, recovery.Choice{}), Uninstall(request), Purge(request),
			Join(target, member.JoinRequest{Mode: member.Pull, Estimator: true}), Unjoin(target, member.UnjoinRequest{}),
			Promote(target, promote.Request{}), Demote(target, graph.Selection{}),
		} {
			if ancestors(t, op); op.Plan == nil {
				t.Errorf("%s has no plan", op.Command)
			}
		}
	}
}

func TestNoControllerStartsBeforeTheHold(t *testing.T) {
	// A component that is not listed here counts as a controller.
	harmless := []config.Name{config.NameEtcd, config.NameAPIServer, config.NameAggregatedAPIServer, config.NameWebhook, config.NameSearch, config.NameMetricsAdapter}
	random := rand.New(rand.NewPCG(5, 6))
	for range 50 {
		request := someRequest(random)
		restore := ancestors(t, Restore(request, &backupfile.File{}, recovery.Choice{}))
		for _, waitsFor := range []map[string][]string{restore, ancestors(t, Resume(request, recovery.Choice{}))} {
			for _, name := range request.Config.Enabled() {
				held := slices.Contains(waitsFor[string(name)], stepHold) && slices.Contains(waitsFor["settle"], string(name))
				if !held && !slices.Contains(harmless, name) {
					t.Errorf("%s would start before the agents are held, or not before the comparison", name)
				}
			}
		}
		// That includes the restore of an install whose resize is unfinished.
		for _, name := range request.Config.Enabled() {
			if waitsFor := restore[string(name)]; !slices.Contains(waitsFor, stepStop) || name != config.NameEtcd && !slices.Contains(waitsFor, "load") {
				t.Errorf("a restore would start %s after only %v", name, waitsFor)
			}
		}
		if !request.Config.Etcd.IsExternal() && !slices.Contains(restore["load"], stepEtcdData) {
			t.Error("a restore would load into the old etcd")
		}
	}
}
