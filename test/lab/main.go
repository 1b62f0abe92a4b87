//go:build linux

// Lab starts, uses and removes throwaway Kubernetes clusters. See docs/testing.md.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func main() {
	lab.Init()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRoot().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

// name is the lab that the commands act on.
var name = "lab"

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use: "lab", Short: "Throwaway Kubernetes clusters on this machine",
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	if fromEnv := os.Getenv("LAB_NAME"); fromEnv != "" {
		name = fromEnv
	}
	root.PersistentFlags().StringVar(&name, "name", name, "which lab; $LAB_NAME sets the default")
	root.AddCommand(setupCommand(), upCommand(), downCommand(), listCommand())
	root.AddCommand(usingCommands()...)
	root.AddCommand(faultCommands()...)
	return root
}

func setupCommand() *cobra.Command {
	var previous, kind bool
	cmd := &cobra.Command{
		Use: "setup", Short: "Install and build what labs need; up does this too", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cache, err := lab.DefaultCache()
			if err != nil {
				return err
			}
			err = cache.Setup(cmd.Context(), os.Stderr)
			if err == nil && kind {
				err = cache.SetupKind(cmd.Context(), os.Stderr)
			}
			if err == nil && previous {
				err = cache.SetupPrevious(cmd.Context(), os.Stderr)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&kind, "kind", false, "also get Docker, Podman and kind, and build a node image")
	cmd.Flags().BoolVar(&previous, "previous", false, "also build Karmada "+lab.PreviousVersion+", to upgrade from")
	return cmd
}

func upCommand() *cobra.Command {
	var options lab.Options
	cmd := &cobra.Command{
		Use: "up", Short: "Start a lab", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := lab.Up(cmd.Context(), name, options, os.Stderr)
			if err != nil {
				return err
			}
			fmt.Fprintf(os.Stderr, "lab: %s is up; its kubeconfigs and logs are in %s\n", name, l.Path())
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&options.Nodes, "nodes", 1, "nodes of the host cluster")
	flags.IntVar(&options.Members, "members", 0, "member clusters")
	flags.IntVar(&options.MemberNodes, "member-nodes", 0, "how many of the members have a node")
	flags.BoolVar(&options.Kind, "kind", false, "Docker and kind, in place of clusters")
	flags.BoolVar(&options.ContainerdStore, "containerd-store", false, "with --kind, Docker keeps its images in containerd")
	flags.BoolVar(&options.IPv6, "ipv6", false, "IPv6-only pods and Services")
	flags.StringVar(&options.ClusterDomain, "cluster-domain", "cluster.local", "DNS domain of the host cluster")
	return cmd
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use: "down", Short: "End a lab and remove all of it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return lab.Down(name) },
	}
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the running labs", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			cache, err := lab.DefaultCache()
			if err != nil {
				return err
			}
			for _, l := range cache.List() {
				fmt.Printf("%s\tnodes: %d\tmembers: %d\t%s\n", l.Name, l.Nodes, l.Members, l.Path())
			}
			return nil
		},
	}
}

// onLab makes a command that acts on a running lab. Flags end at its first argument.
func onLab(use, short string, args cobra.PositionalArgs, act func(context.Context, *lab.Lab, []string) error) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: args,
		RunE: func(cmd *cobra.Command, args []string) error {
			l, err := lab.Open(name)
			if err != nil {
				return err
			}
			return act(cmd.Context(), l, args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func usingCommands() []*cobra.Command {
	return []*cobra.Command{
		onLab("run COMMAND...", "Run a command in the lab's network, with KUBECONFIG, kubectl and karmadactl", cobra.MinimumNArgs(1),
			func(ctx context.Context, l *lab.Lab, args []string) error {
				return become(l.Command(ctx, args[0], args[1:]...))
			}),
		onLab("node NODE COMMAND...", "Run a command on node1, member1-node and so on", cobra.MinimumNArgs(2),
			func(ctx context.Context, l *lab.Lab, args []string) error {
				return become(l.NodeCommand(ctx, args[0], args[1], args[2:]...))
			}),
		onLab("flags", "Print the install flags that match the lab's CRDs and images", cobra.NoArgs,
			func(_ context.Context, l *lab.Lab, _ []string) error {
				fmt.Println(strings.Join(l.Flags(), " "))
				return nil
			}),
		onLab("kubeconfig CLUSTER", "Print the path of the kubeconfig of host, member1 and so on", cobra.ExactArgs(1),
			func(_ context.Context, l *lab.Lab, args []string) error {
				if _, err := os.Stat(l.Kubeconfig(args[0])); err != nil {
					return fmt.Errorf("lab %s has no cluster %q", l.Name, args[0])
				}
				fmt.Println(l.Kubeconfig(args[0]))
				return nil
			}),
	}
}

func faultCommands() []*cobra.Command {
	registry := &cobra.Command{Use: "registry", Short: "Stop or start the registry"}
	registry.AddCommand(
		onLab("stop", "Stop the registry", cobra.NoArgs,
			func(ctx context.Context, l *lab.Lab, _ []string) error { return l.Stop(ctx, lab.RegistryService) }),
		onLab("start", "Start the registry again", cobra.NoArgs,
			func(ctx context.Context, l *lab.Lab, _ []string) error { return l.Start(ctx, lab.RegistryService) }))
	return []*cobra.Command{
		registry,
		onLab("throttle RATE|off [NODE...]", "Limit each node's link from the registry, for instance to 20mbit", cobra.MinimumNArgs(1),
			func(ctx context.Context, l *lab.Lab, args []string) error {
				return l.Throttle(ctx, args[0], args[1:]...)
			}),
		onLab("stop SERVICE", "Kill host-apiserver, host-dns, node2 and so on", cobra.ExactArgs(1),
			func(ctx context.Context, l *lab.Lab, args []string) error { return l.Stop(ctx, args[0]) }),
		onLab("start SERVICE", "Start a stopped service or node", cobra.ExactArgs(1),
			func(ctx context.Context, l *lab.Lab, args []string) error { return l.Start(ctx, args[0]) }),
	}
}

// become replaces this process, so that the command has the terminal and the exit code.
func become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
