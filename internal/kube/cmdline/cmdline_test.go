package cmdline

import (
	"testing"

	"github.com/karmada-install/karmada-install/internal/kube"
)

func TestCommandsKeepTheirTarget(t *testing.T) {
	named := Target{kube.Source{Kubeconfig: "my host.config", Context: "prod"}, "fleet"}
	onKind := Target{kube.Source{Kubeconfig: "host.config", Context: "kind-dev", KindName: "dev"}, "karmada-system"}
	proxied := Target{Source: kube.Source{Server: "https://proxy:443", ConfigFile: "karmada.yaml"}}
	for got, want := range map[string]string{
		Target{}.Installer("status"):                  "karmada-install status",
		named.Installer("unjoin", "east"):             "karmada-install unjoin east --kubeconfig 'my host.config' --context prod --namespace fleet",
		named.Installer("promote", "-C", "east"):      "karmada-install promote -C east --kubeconfig 'my host.config' --context prod --karmada-namespace fleet",
		named.Kubectl("get", "events"):                "kubectl --kubeconfig 'my host.config' --context prod -n fleet get events",
		onKind.Installer("certs", "renew"):            "karmada-install certs renew --kind --kind-name dev",
		onKind.Installer("uninstall", "--purge-data"): "karmada-install uninstall --purge-data --kubeconfig host.config --context kind-dev",
		proxied.Installer("status"):                   "karmada-install status --config karmada.yaml",
		proxied.Kubectl("get", "nodes"):               "kubectl --server https://proxy:443 get nodes",
	} {
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
