package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kind"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// completionTimeout keeps a dead cluster from hanging the shell.
const completionTimeout = 3 * time.Second

// completing makes a completion of a function that lists names.
func completing(list func(context.Context, *cobra.Command) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		return list(ctx, command), cobra.ShellCompDirectiveNoFileComp
	}
}

func oneOf[T ~string](choices ...T) cobra.CompletionFunc {
	var names []string
	for _, choice := range choices {
		names = append(names, string(choice))
	}
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// addCompletions completes a flag the same way on every command that has it.
func (a *app) addCompletions(command *cobra.Command) {
	for name, complete := range map[string]cobra.CompletionFunc{
		"context":                        completing(a.contextNames),
		"kind-name":                      completing(func(context.Context, *cobra.Command) []string { return kind.KnownHosts() }),
		"namespace":                      completing(a.namespaceNames),
		"karmada-namespace":              completing(a.namespaceNames),
		"progress":                       oneOf(progressModes...),
		"pull-via":                       oneOf(config.Routes...),
		"addons":                         oneOf(config.Addons...),
		"etcd-storage-mode":              oneOf(config.StorageModes...),
		"karmada-apiserver-service-type": oneOf("NodePort", "LoadBalancer", "ClusterIP"),
	} {
		// It fails only where the command has no such flag, or has its completion already.
		_ = command.RegisterFlagCompletionFunc(name, complete)
	}
	for _, child := range command.Commands() {
		a.addCompletions(child)
	}
}

func contextNames(from kube.Source) []string {
	kubeconfig, _ := from.Loader().RawConfig()
	return slices.Sorted(maps.Keys(kubeconfig.Contexts))
}

func (a *app) contextNames(context.Context, *cobra.Command) []string {
	return contextNames(kube.Source{Kubeconfig: config.ExpandHome(a.kubeconfig)})
}

func (a *app) namespaceNames(ctx context.Context, command *cobra.Command) []string {
	host, _, err := a.host(command)
	if err != nil {
		return nil
	}
	return namespacesOf(ctx, host)
}

func namespacesOf(ctx context.Context, cluster *kube.Cluster) (names []string) {
	namespaces, _ := cluster.CoreV1().Namespaces().List(ctx, metav1.ListOptions{})
	for _, namespace := range namespaces.Items {
		names = append(names, namespace.Name)
	}
	return names
}

func (m *memberFlags) memberNames(a *app) cobra.CompletionFunc {
	return completing(func(ctx context.Context, command *cobra.Command) (names []string) {
		target, err := m.target(a, command)
		if err != nil {
			return nil
		}
		plane, err := target.ConnectToRead(ctx)
		if err != nil {
			return nil
		}
		members, _ := plane.Members(ctx)
		for _, cluster := range members {
			names = append(names, cluster.Name)
		}
		return names
	})
}
