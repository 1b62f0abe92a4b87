package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// memberFlags are shared by the commands that work on members.
type memberFlags struct {
	cluster kube.Source
	timeout config.Timeout
}

func (m *memberFlags) bind(a *app, command *cobra.Command, kubeconfigUsage string) {
	flags := command.Flags()
	flags.StringVar(&m.cluster.Kubeconfig, "cluster-kubeconfig", "", kubeconfigUsage)
	flags.StringVar(&m.cluster.Context, "cluster-context", "", "context of the member (default: the one with its name, or else the current one)")
	_ = command.RegisterFlagCompletionFunc("cluster-context", completing(func(context.Context, *cobra.Command) []string { return contextNames(m.source(a)) }))
	m.bindTimeout(command)
}

func (m *memberFlags) bindTimeout(command *cobra.Command) {
	flags := command.Flags()
	m.timeout = config.Default().Timeout
	flags.Var(&m.timeout, "timeout", "time limit of each step, in seconds or as a duration; 0 waits forever")
	// karmadactl's spellings, and the install's, are accepted too.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		aliases := map[string]string{"karmada-context": "context", "deps": "dependencies", "wait": "timeout", "wait-component-ready-timeout": "timeout"}
		return pflag.NormalizedName(cmp.Or(aliases[name], name))
	})
}

func (m *memberFlags) target(a *app, command *cobra.Command) (karmada.Target, error) {
	target, err := a.target(command)
	if flag := command.Flags().Lookup("karmada-namespace"); flag != nil && flag.Changed {
		target.Namespace = flag.Value.String()
	}
	return karmada.Target{Source: target.Source, Namespace: target.Namespace, Timeout: m.timeout.Duration()}, err
}

// source looks a context alone up in the main kubeconfig.
func (m *memberFlags) source(a *app) kube.Source {
	return kube.Source{Kubeconfig: config.ExpandHome(cmp.Or(m.cluster.Kubeconfig, a.kubeconfig)), Context: m.cluster.Context}
}

// open returns the member's own connection, or nil if no flag names one.
func (m *memberFlags) open(ctx context.Context, a *app, name string) (*kube.Cluster, error) {
	if m.cluster == (kube.Source{}) {
		return nil, nil
	}
	return karmada.Open(ctx, m.source(a), name)
}

// fleetFlags are for a command that may need to reach every member.
type fleetFlags struct{ kubeconfig string }

func (f *fleetFlags) bind(command *cobra.Command) {
	command.Flags().StringVar(&f.kubeconfig, "cluster-kubeconfig", "", "kubeconfig with a context named after each member that Karmada cannot reach itself")
}

// direct opens a member's context, if the file has one.
func (f *fleetFlags) direct() (karmada.Direct, error) {
	if f.kubeconfig == "" {
		return nil, nil
	}
	source := kube.Source{Kubeconfig: config.ExpandHome(f.kubeconfig)}
	file, err := source.Loader().RawConfig()
	if err != nil {
		return nil, fault.Usagef("--cluster-kubeconfig: %v", err)
	}
	return func(ctx context.Context, name string) (*kube.Cluster, error) {
		if file.Contexts[name] == nil {
			return nil, nil
		}
		return karmada.Open(ctx, source, name)
	}, nil
}
