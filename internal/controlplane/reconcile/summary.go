package reconcile

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Summarize is the result of a run that has verified the install.
func Summarize(_ context.Context, run *controlplane.Locked, emit event.Sink, result *event.Result) {
	m := run.Manifests()
	result.Summary = fmt.Sprintf("Karmada %s is running and verified on %s.", run.Config.KarmadaVersion, run.Target())
	result.Outputs["kubeconfig"], result.Outputs["endpoint"] = run.KubeconfigPath(), m.Endpoint()

	if run.Unreachable != "" {
		result.Summary += " This machine cannot reach its address; the kubectl commands go through the host instead."
		emit(event.Notice{
			Level: event.LevelWarning,
			Text:  fmt.Sprintf("This machine cannot reach %s: %v", m.Endpoint(), run.Unreachable),
			Hint:  "Open that port, or run again with --karmada-apiserver-advertise-url and an address that works. The commands of karmada-install do not need it.",
		})
		result.Next = append(result.Next, run.Commands().Kubectl("port-forward", "service/"+m.ServiceOf(config.NameAPIServer), fmt.Sprint(manifests.APIPort)))
	} else if api := run.Config.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseAddress+api.AdvertiseURL == "" {
		emit.Infof("The address %s is that of one node. For production, use --karmada-apiserver-service-type LoadBalancer.", m.Endpoint())
	}
	for _, name := range run.Disconnected {
		result.Next = append(result.Next, status.RejoinCommand(name, run.Commands()))
	}
	join := []string{"NAME", "--cluster-kubeconfig", "FILE"}
	if slices.Contains(run.Config.Addons, config.Descheduler) { // the descheduler acts only on members with an estimator
		join = append(join, "--estimator")
	}
	result.Next = append(result.Next, KarmadaCommands(run).Kubectl("get", "clusters"), run.Commands().Installer("join", join...))
}

// KarmadaCommands builds kubectl commands for the Karmada API, through the summary's port-forward if it needs one.
func KarmadaCommands(run *controlplane.Locked) cmdline.Target {
	source := kube.Source{Kubeconfig: run.KubeconfigPath()}
	if run.Unreachable != "" {
		source.Server = fmt.Sprint("https://127.0.0.1:", manifests.APIPort)
	}
	return cmdline.Target{Source: source}
}
