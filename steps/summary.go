package steps

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

func (s *session) summarize(emit event.Sink, result *event.Result) {
	p := s.plan()
	result.Summary = fmt.Sprintf("Karmada %s is running and verified on %s.", s.config.KarmadaVersion, s.target())
	if s.renewing {
		result.Summary = "The certificates are renewed. " + result.Summary
	}
	result.Outputs["kubeconfig"], result.Outputs["endpoint"] = s.kubeconfig, p.Endpoint()

	if s.unreachable != nil {
		result.Summary += " This machine cannot reach its address; the first two commands go through the host instead."
		emit(event.Notice{
			Level: event.LevelWarning,
			Text:  fmt.Sprintf("This machine cannot reach %s: %v", p.Endpoint(), s.unreachable),
			Hint:  "Open that port, or run again with --karmada-apiserver-advertise-url and an address that works. Our own commands do not need it.",
		})
		result.Next = append(result.Next, s.commands().Kubectl("port-forward", "service/"+string(config.NameAPIServer), fmt.Sprint(manifests.APIPort)))
	} else if api := s.config.Components.APIServer; api.ServiceType == corev1.ServiceTypeNodePort && api.AdvertiseAddress+api.AdvertiseURL == "" {
		emit.Infof("The address %s names one node. For production, use --karmada-apiserver-service-type LoadBalancer.", p.Endpoint())
	}
	for _, name := range s.cutOff {
		result.Next = append(result.Next, status.RejoinCommand(name, s.commands()))
	}
	join := []string{"NAME", "--cluster-kubeconfig", "FILE"}
	if slices.Contains(s.config.Addons, config.Descheduler) { // it acts only on members that have one
		join = append(join, "--estimator")
	}
	result.Next = append(result.Next, s.onKarmada().Kubectl("get", "clusters"), s.commands().Installer("join", join...))
}

// onKarmada builds kubectl commands for the Karmada API, through the summary's port-forward if it needs one.
func (s *session) onKarmada() cmdline.Target {
	source := kube.Source{Kubeconfig: s.kubeconfig}
	if s.unreachable != nil {
		source.Server = fmt.Sprint("https://127.0.0.1:", manifests.APIPort)
	}
	return cmdline.Target{Source: source}
}
