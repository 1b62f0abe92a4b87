package golden

import (
	"fmt"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Script is an invented stream of events, for tests of the views.
type Script []event.Event

// Time is the time at a given second of a script.
func Time(seconds float64) time.Time {
	return time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC).Add(time.Duration(seconds * float64(time.Second)))
}

// At returns the script with more events.
func (s Script) At(seconds float64, bodies ...event.Body) Script {
	longer := slices.Clip(s)
	for _, body := range bodies {
		longer = append(longer, event.Event{Time: Time(seconds), Body: body})
	}
	return longer
}

// Images are those of a script's install.
var Images = []string{
	"registry.k8s.io/etcd:3.6.6-0", "registry.k8s.io/kube-apiserver:v1.35.2", "registry.k8s.io/kube-controller-manager:v1.35.2",
	"docker.io/karmada/karmada-aggregated-apiserver:v1.18.2", "docker.io/karmada/karmada-controller-manager:v1.18.2",
	"docker.io/karmada/karmada-scheduler:v1.18.2", "docker.io/karmada/karmada-webhook:v1.18.2",
}

// Checking is an install in its first phase.
func Checking() Script {
	step := func(id, title string, needs ...string) event.StepInfo {
		return event.StepInfo{ID: id, Title: title, Needs: needs, TimeoutSeconds: 120, Phase: event.PhaseInstall}
	}
	verify := step("verify", "Verify the control plane")
	verify.Phase = event.PhaseVerify
	return Script{}.At(0,
		event.Run{Format: 1, Command: "install", Target: "staging/karmada-system", Phases: []string{"check", "pull", "install", "verify"}, Steps: []event.StepInfo{
			step("secrets", "Keys and Secrets"), step("etcd", "etcd", "secrets"), step("apiserver", "karmada-apiserver", "etcd"),
			step("crds", "Karmada CRDs", "apiserver"), step("aggregated", "karmada-aggregated-apiserver", "apiserver"),
			step("webhook", "karmada-webhook", "apiserver"), step("scheduler", "karmada-scheduler", "crds", "aggregated"), verify,
		}},
		event.Phase{Name: event.PhaseCheck},
		event.Notice{Level: event.LevelWarning, Text: "etcd has one member", Hint: "Use --etcd-replicas 3 to survive the loss of a node."})
}

// Pulling is an install with images in every state. Without sizes, it is on the kubelet's route.
func Pulling(nodes int, sized bool) Script {
	const megabyte = 1_000_000
	states := []event.PullState{event.PullCached, event.PullDone, event.PullUnpacking, event.PullDownloading, event.PullDownloading, event.PullQueued, event.PullQueued}
	script := Checking().At(1, event.Phase{Name: event.PhasePull})
	for second := range int64(3) {
		for i, image := range Images {
			for node := range int64(nodes) {
				pull := event.Pull{Node: fmt.Sprint("worker-", node+1), Image: image, Route: "kubelet", State: states[i]}
				if second == 0 {
					pull.State = event.PullQueued
				}
				if sized {
					pull.Route, pull.Total = "cri", int64(20+3*i)*megabyte
					pull.Bytes = map[event.PullState]int64{event.PullUnpacking: pull.Total,
						event.PullDownloading: (int64(i)*3 + node%4 + second*2) * megabyte}[pull.State]
				}
				script = script.At(float64(8+second), pull)
			}
		}
	}
	return script
}

// Installing is an install with three steps running at 50 seconds.
func Installing() Script {
	script := Pulling(1, true)
	for _, image := range Images[2:] {
		script = script.At(41, event.Pull{Node: "worker-1", Image: image, Route: "cri", State: event.PullDone, Total: 30_000_000})
	}
	return script.At(41, event.Phase{Name: event.PhaseInstall}, Running("secrets", 0, "")).
		At(41.4, event.Step{ID: "secrets", State: event.StepDone, ElapsedSeconds: 0.4}, Running("etcd", 0, "")).
		At(43.8, Done("etcd", 2.4), Running("apiserver", 0, "")).
		At(48, Done("apiserver", 4.2), event.Step{ID: "crds", State: event.StepRunning}, Running("aggregated", 0, ""), Running("webhook", 0, "")).
		At(49, Running("aggregated", 1, "the readiness probe is failing: connection refused"),
			event.Step{ID: "webhook", State: event.StepPaused, ElapsedSeconds: 1, Desired: 1, Detail: "the kubelet is pulling karmada-webhook:v1.18.2"})
}

// Installed is a whole install.
func Installed() Script {
	return Installing().
		At(50.5, event.Step{ID: "crds", State: event.StepDone, ElapsedSeconds: 2.5}).
		At(51.7, Done("aggregated", 3.7), Running("scheduler", 0, "")).
		At(53, Done("webhook", 2)).
		At(53.5, Done("scheduler", 1.8), event.Phase{Name: event.PhaseVerify}, event.Step{ID: "verify", State: event.StepRunning}).
		At(54.5, event.Step{ID: "verify", State: event.StepDone, ElapsedSeconds: 1}, event.Result{
			OK: true, PullSeconds: 40, InstallSeconds: 13.5, Summary: "Karmada v1.18.2 is installed and verified.",
			Outputs: map[string]string{"kubeconfig": "/home/user/.karmada/staging/karmada-system/karmada-apiserver.config", "server": "https://192.0.2.10:32443"},
			Next: []string{"export KUBECONFIG=/home/user/.karmada/staging/karmada-system/karmada-apiserver.config",
				"karmada-install join member1 --cluster-kubeconfig FILE"},
		})
}

// Unschedulable is why a script's step does not finish.
var Unschedulable = event.Error{
	Step:  "aggregated",
	Cause: "no node can take the pod: 0/3 nodes are available: 1 node(s) had untolerated taint, 2 Insufficient memory",
	Hint:  "Free some memory, add a node, or lower the component's requests.",
}

// Failed is an install that timed out.
func Failed() Script {
	return Installing().At(50.5, event.Step{ID: "crds", State: event.StepDone, ElapsedSeconds: 2.5}).At(168,
		event.Step{ID: "aggregated", State: event.StepFailed, ElapsedSeconds: 120, Desired: 1, Detail: Unschedulable.Cause},
		event.Step{ID: "webhook", State: event.StepSkipped, ElapsedSeconds: 1, Desired: 1, Detail: "stopped"},
		event.Result{PullSeconds: 40, InstallSeconds: 127, Error: &Unschedulable})
}

// Running is a step whose one replica is not ready.
func Running(id string, elapsed float64, detail string) event.Step {
	return event.Step{ID: id, State: event.StepRunning, ElapsedSeconds: elapsed, Desired: 1, Detail: detail}
}

// Done is a step whose one replica is ready.
func Done(id string, elapsed float64) event.Step {
	return event.Step{ID: id, State: event.StepDone, ElapsedSeconds: elapsed, Ready: 1, Desired: 1}
}
