package discover

import (
	"context"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

// NotInstalled is the refusal of a command that found no running install. stored may be nil.
func NotInstalled(ctx context.Context, host *kube.Cluster, namespace string, stored *state.State) *fault.Fault {
	commands := cmdline.On(host, namespace)
	switch {
	case stored != nil && stored.Operation == state.Uninstall:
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
	if others, _ := listIn(ctx, host, namespace); len(others) > 0 {
		return fault.Refusef("the Karmada in namespace %s of %s belongs to %s", namespace, host.Context, others[0].Owner).
			WithCommand("This command changes only what karmada-install manages. To take that install over", commands.Installer("adopt"))
	}
	missing := fault.Refusef("karmada-install has no Karmada in namespace %s of %s", namespace, host.Context)
	if namespaces := Namespaces(ctx, host); len(namespaces) > 0 {
		return missing.Hintf("It has one in %s. Choose it with --namespace.", fault.FirstFew(namespaces))
	}
	return missing.WithCommand("To install one", commands.Installer("install"))
}

// Namespaces lists those with a Karmada, whoever has made it. What the user may not read is left out.
func Namespaces(ctx context.Context, host *kube.Cluster) []string {
	namespaces := sets.New[string]()
	records, _ := host.Inventory(ctx, metav1.NamespaceAll, kube.Named(state.Name), kube.ConfigMaps)
	for _, record := range records {
		namespaces.Insert(record.Namespace)
	}
	for _, labels := range toolSelectors {
		deployments, _ := host.Inventory(ctx, metav1.NamespaceAll, kube.Selector{Labels: labels}, kube.Deployments)
		for _, deployment := range deployments {
			if strings.HasSuffix(deployment.Name, aggregatedSuffix) {
				namespaces.Insert(deployment.Namespace)
			}
		}
	}
	return sets.List(namespaces)
}
