package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/member"
	"github.com/karmada-install/karmada-install/steps"
)

// memberFlags are what join, unjoin and promote have in common.
type memberFlags struct {
	cluster kube.Source
	timeout config.Timeout
}

func (m *memberFlags) bind(command *cobra.Command, kubeconfigUsage string) {
	flags := command.Flags()
	flags.StringVar(&m.cluster.Kubeconfig, "cluster-kubeconfig", "", kubeconfigUsage)
	flags.StringVar(&m.cluster.Context, "cluster-context", "", "context of the member (default: the one with its name, or else the current one)")
	m.timeout = config.Default().Timeout
	flags.Var(&m.timeout, "timeout", "limit of each step, in seconds or as a duration; 0 waits forever")
	// karmadactl's spellings, and the install's, are taken too.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		aliases := map[string]string{"karmada-context": "context", "deps": "dependencies", "wait": "timeout", "wait-component-ready-timeout": "timeout"}
		if canonical, found := aliases[name]; found {
			name = canonical
		}
		return pflag.NormalizedName(name)
	})
}

// open returns the member's own connection, or nil if no flag names one. A context alone is looked up in the main kubeconfig.
func (m *memberFlags) open(a *app, name string) (*kube.Cluster, error) {
	source := m.cluster
	if source == (kube.Source{}) {
		return nil, nil
	}
	if source.Kubeconfig = config.ExpandHome(source.Kubeconfig); source.Kubeconfig == "" {
		source.Kubeconfig = a.kubeconfig
	}
	return member.Open(source, name)
}

func (m *memberFlags) target(a *app, namespace string) member.Target {
	return member.Target{Source: a.source(), Namespace: namespace, Timeout: m.timeout.Duration()}
}

// asks reports whether this run stops to ask. JSON is for scripts, which must never be kept waiting.
func (a *app) asks() bool { return interactive() && !a.yes && !a.dryRun && a.progress != progressJSON }

func (a *app) memberNames(namespace *string) cobra.CompletionFunc {
	return completing(func(ctx context.Context) (names []string) {
		plane, err := member.Target{Source: a.source(), Namespace: *namespace}.Connect(ctx)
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

func (a *app) joinCommand() *cobra.Command {
	var shared memberFlags
	var request member.JoinRequest
	var mode string
	command := &cobra.Command{
		Use:   "join NAME --cluster-kubeconfig FILE",
		Short: "Make a cluster a member, and wait until it is Ready",
		Long: "Make a cluster a member, and wait until it is Ready. Running it again is always safe.\n" +
			"--kubeconfig may be the host's or Karmada's; --estimator needs the host's.",
		Example: "  karmada-install join eu-1 --cluster-kubeconfig eu-1.config\n" +
			"  karmada-install join edge --cluster-context kind-edge --mode pull",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			request.Name = args[0]
			if err := settleJoin(&request, mode); err != nil {
				return err
			}
			if request.Cluster, err = shared.open(a, request.Name); err != nil {
				return err
			}
			if request.Cluster == nil {
				return fault.Usagef("which cluster is to join?").Hintf("Give --cluster-kubeconfig, or --cluster-context for one in your own kubeconfig.")
			}
			return a.run(command.Context(), steps.Join(shared.target(a, a.namespace), request, a.dryRun))
		},
	}
	shared.bind(command, "kubeconfig of the cluster that joins")
	flags := command.Flags()
	flags.StringVar(&mode, "mode", "push", "push: the control plane calls the member; pull: an agent on the member calls it")
	flags.StringVar(&request.Endpoint, "cluster-endpoint", "", "the member's API address as the control plane reaches it (default: the kubeconfig's)")
	flags.StringVar(&request.Provider, "cluster-provider", "", "the member's provider, for scheduling")
	flags.StringVar(&request.Region, "cluster-region", "", "the member's region, for scheduling")
	flags.StringSliceVar(&request.Zones, "cluster-zones", nil, "the member's zones, for scheduling")
	flags.BoolVar(&request.Estimator, "estimator", false, "run the member's scheduler estimator on the host")
	flags.StringVar(&request.KarmadaEndpoint, "karmada-endpoint", "", "Karmada's API address as the agent reaches it (default: the advertised one)")
	flags.StringVar(&request.AgentImage, "karmada-agent-image", "", "the agent's image (default: that of the install's registry and version)")
	flags.StringVar((*string)(&request.PullVia), "pull-via", "", "how the agent's and the estimator's images reach the nodes: auto, cri, kind-load, kubelet or none")
	flags.StringVar(&request.Bundle, "bundle", "", "take those images from a file that 'images save' wrote")
	_ = command.RegisterFlagCompletionFunc("mode", oneOf("push", "pull"))
	return command
}

// settleJoin turns the flags' text into a request that is valid.
func settleJoin(request *member.JoinRequest, mode string) error {
	var known bool
	if request.Mode, known = map[string]member.Mode{"push": member.Push, "pull": member.Pull}[strings.ToLower(mode)]; !known {
		return fault.Usagef("--mode: %q is neither push nor pull", mode)
	}
	if request.PullVia != "" && !slices.Contains(config.Routes, request.PullVia) {
		return fault.Usagef("--pull-via: %q is not one of auto, cri, kind-load, kubelet, none", request.PullVia)
	}
	if _, err := reference.ParseNormalizedNamed(request.AgentImage); request.AgentImage != "" && err != nil {
		return fault.Usagef("--karmada-agent-image: %v", err)
	}
	request.Bundle = config.ExpandHome(request.Bundle)
	parse := func(flag string, endpoint *string) (err error) {
		if *endpoint == "" {
			return nil
		}
		if *endpoint, err = member.ParseEndpoint(*endpoint); err != nil {
			return fault.Usagef("%s: %v", flag, err)
		}
		return nil
	}
	return errors.Join(parse("--cluster-endpoint", &request.Endpoint), parse("--karmada-endpoint", &request.KarmadaEndpoint), request.Validate())
}

func (a *app) unjoinCommand() *cobra.Command {
	var shared memberFlags
	var request member.UnjoinRequest
	command := &cobra.Command{
		Use:   "unjoin NAME",
		Short: "Take a member out of Karmada; its workloads stay",
		Long: "Take a push or pull member out of Karmada. Its workloads and namespaces stay, unless --remove-workloads is given.\n" +
			"--kubeconfig may be the host's or Karmada's.",
		Example:           "  karmada-install unjoin eu-1\n  karmada-install unjoin eu-1 --remove-workloads --dry-run\n  karmada-install unjoin lost --force",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.memberNames(&a.namespace),
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx, target := command.Context(), shared.target(a, a.namespace)
			request.Name = args[0]
			if request.Cluster, err = shared.open(a, request.Name); err != nil {
				return err
			}
			mayDelete := func(string) bool { return a.yes }
			if a.asks() {
				seen, err := a.confirmUnjoin(ctx, target, request)
				if err != nil {
					return err
				}
				mayDelete = func(line string) bool { return slices.Contains(seen, line) }
			}
			return a.run(ctx, steps.Unjoin(target, request, a.dryRun, mayDelete))
		},
	}
	shared.bind(command, "kubeconfig of the member (default: reach it through Karmada)")
	command.Flags().BoolVar(&request.Remove, "remove-workloads", false, "also delete what Karmada put on the member, namespaces and their contents included")
	command.Flags().BoolVar(&request.Force, "force", false, "go on if the member is dead or a finalizer is stuck, and list what is left behind")
	return command
}

// confirmUnjoin asks, and returns the deletions that the user has agreed to.
func (a *app) confirmUnjoin(ctx context.Context, target member.Target, request member.UnjoinRequest) ([]string, error) {
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil, err
	}
	unjoin := &member.Unjoin{UnjoinRequest: request}
	if err := unjoin.Check(ctx, plane); err != nil {
		return nil, err
	}
	section := func(title string, lines []string) string {
		if len(lines) == 0 {
			return ""
		}
		return title + "\n  " + strings.Join(lines, "\n  ") + "\n"
	}
	detail := section("Stays on the member:", unjoin.Kept()) +
		section("Left behind, because the member cannot be reached:", unjoin.LeftBehind()) +
		section("To be DELETED on the member:", unjoin.Doomed())
	return unjoin.Doomed(), a.confirm(ctx, "Take "+request.Name+" out of Karmada?", detail)
}
