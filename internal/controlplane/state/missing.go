package state

import (
	"context"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// Require is Load for commands that need a running install.
func Require(ctx context.Context, host *kube.Cluster, namespace string) (*State, error) {
	s, err := Load(ctx, host, namespace)
	if err == nil && (s == nil || s.Status == Uninstalled) {
		return nil, NotInstalled(ctx, host, namespace, s)
	}
	return s, err
}

// NotInstalled is the refusal of a command that found no running install. stored may be nil.
func NotInstalled(ctx context.Context, host *kube.Cluster, namespace string, stored *State) *fault.Fault {
	commands := cmdline.On(host, namespace)
	switch {
	case stored != nil && stored.Operation == Uninstall:
		return fault.Refusef("the uninstall of Karmada from namespace %s of %s has not finished", namespace, host.Context).
			WithCommand("Run it again, with --purge-data if it had that flag", commands.Installer("uninstall"))
	case stored != nil:
		return fault.Refusef("Karmada was uninstalled from namespace %s of %s, and its settings were kept", namespace, host.Context).
			WithCommand("To install it again", commands.Installer("install"))
	}
	if isKarmada, _ := host.Serves(ctx, policyv1alpha1.GroupName); isKarmada {
		return fault.Refusef("%s is the Karmada API, and this command needs the host cluster", host.Context).
			Hintf("Give the host cluster's --kubeconfig and --context.")
	}
	if server, err := host.AppsV1().Deployments(namespace).Get(ctx, string(config.NameAPIServer), metav1.GetOptions{}); err == nil && manifests.MadeByKarmadactl(server) {
		return fault.Refusef("the Karmada in namespace %s of %s was made by karmadactl init", namespace, host.Context).
			WithCommand("To manage it with karmada-install", commands.Installer("adopt"))
	}
	missing := fault.Refusef("karmada-install has no Karmada in namespace %s of %s", namespace, host.Context)
	if others, err := host.CoreV1().ConfigMaps("").List(ctx, metav1.ListOptions{FieldSelector: kube.Named(Name).Fields}); err == nil && len(others.Items) > 0 {
		var namespaces []string
		for _, other := range others.Items {
			namespaces = append(namespaces, other.Namespace)
		}
		return missing.Hintf("It has one in %s. Choose it with --namespace.", fault.FirstFew(namespaces))
	}
	return missing.WithCommand("To install one", commands.Installer("install"))
}
