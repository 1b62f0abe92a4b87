package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// selectionFlags are how promote, demote and place name their objects and members.
type selectionFlags struct {
	*app
	memberFlags
	selection graph.Selection
	plane     karmada.Target
	namespace string
	all       bool
}

func (s *selectionFlags) bind(command *cobra.Command, membersUsage string) {
	s.memberFlags.bind(s.app, command, "kubeconfig of the member, or with a context named after each (default: reach them through Karmada)")
	command.Flags().BoolVarP(&s.selection.Dependencies, "dependencies", "d", false, "also what the objects depend on, their Namespace and their CRDs; --deps is the same")
	s.bindObjects(command, membersUsage)
}

func (s *selectionFlags) bindObjects(command *cobra.Command, membersUsage string) {
	flags := command.Flags()
	flags.StringSliceVarP(&s.selection.Members, "cluster", "C", nil, membersUsage)
	flags.StringVarP(&s.namespace, "namespace", "n", "", "namespace of the objects (default: the namespace of the kubeconfig's context)")
	flags.String("karmada-namespace", config.DefaultNamespace, "namespace of the install")
	flags.BoolVar(&s.all, "all", false, "every object in the namespace given with -n, with its dependencies")
	flags.StringVarP(&s.selection.Labels, "selector", "l", "", "with --all, only the objects with these labels")
	_ = command.RegisterFlagCompletionFunc("cluster", s.memberNames(s.app))
	_ = command.RegisterFlagCompletionFunc("namespace", completing(s.namespaces))
}

// parse completes the selection from the arguments. It sends no request.
func (s *selectionFlags) parse(command *cobra.Command, args []string) (err error) {
	s.selection.Namespaces = nil // a retry picks again
	switch verb := command.Name(); {
	case s.all && len(args) > 0:
		return fault.Usagef("--all selects a whole namespace, and %q names objects", strings.Join(args, " ")).Hintf("Give one or the other.")
	case s.all && s.namespace == "":
		return fault.Usagef("--all needs a namespace").Hintf("Name it with -n.")
	case !s.all && command.Flags().Changed("selector"):
		return fault.Usagef("--selector needs --all")
	case s.cluster.Context != "" && len(s.selection.Members) != 1 && (s.all || len(args) > 0):
		return fault.Usagef("--cluster-context is for one member, named with -C").Hintf("For several, give --cluster-kubeconfig with a context named after each.")
	case !s.all && len(args) == 0 && (!interactive() || s.yes):
		return fault.Usagef("no object to %s was given", verb).
			Hintf("Give KIND NAME, or --all -n NAMESPACE. To pick from a list, run %s on a terminal and without --yes.", verb)
	case s.all:
		s.selection.Namespaces = []string{s.namespace}
	}
	if s.selection.Objects, err = graph.ParseNames(args); err != nil {
		return err
	}
	for i := range s.selection.Objects {
		s.selection.Objects[i].Namespace = s.namespace
	}
	if len(args) == 0 && !command.Flags().Changed("dependencies") {
		s.selection.Dependencies = true
	}
	s.selection.Direct = s.openMember
	return s.selection.Validate()
}

// connect finds the control plane, and has the user pick the objects if none were given.
func (s *selectionFlags) connect(command *cobra.Command, fromKarmada bool) (err error) {
	if s.plane, err = s.memberFlags.target(s.app, command); err != nil {
		return err
	}
	// Now, so that a credential plugin has the terminal, and a bad file is a usage error.
	for _, name := range s.selection.Members {
		if _, err := s.openMember(command.Context(), name); err != nil {
			return err
		}
	}
	if !s.all && len(s.selection.Objects) == 0 {
		return s.pick(command.Context(), fromKarmada)
	}
	ofContext, _, _ := s.plane.Source.Loader().Namespace()
	for i := range s.selection.Objects {
		s.selection.Objects[i].Namespace = cmp.Or(s.namespace, ofContext, "default")
	}
	return nil
}

// openMember returns a member's own connection, or nil. Among several members, each needs a context with its name.
func (s *selectionFlags) openMember(ctx context.Context, name string) (*kube.Cluster, error) {
	if len(s.selection.Members) != 1 && s.cluster.Kubeconfig != "" {
		if file, err := s.memberFlags.source(s.app).Loader().RawConfig(); err == nil && file.Contexts[name] == nil {
			return nil, nil
		}
	}
	return s.open(ctx, s.app, name)
}

// words are the arguments that name the same objects and members again. They do not cover --all.
func (s *selectionFlags) words() (words []string) {
	for _, object := range s.selection.Objects {
		words = append(words, object.Kind+"/"+object.Name)
	}
	words = append(words, s.memberWords()...)
	if objects := s.selection.Objects; len(objects) > 0 && objects[0].Namespace != "" {
		words = append(words, "-n", objects[0].Namespace)
	}
	return words
}

// namespaces completes -n, from the first member, or else from the control plane.
func (s *selectionFlags) namespaces(ctx context.Context, command *cobra.Command) []string {
	target, err := s.memberFlags.target(s.app, command)
	if err != nil {
		return nil
	}
	plane, err := target.Connect(ctx)
	if err != nil {
		return nil
	}
	if len(s.selection.Members) == 0 {
		return namespacesOf(ctx, plane.API)
	}
	record, err := plane.Member(ctx, s.selection.Members[0])
	if err != nil {
		return nil
	}
	cluster, err := s.openMember(ctx, record.Name)
	if err == nil {
		cluster, err = plane.Reach(ctx, record, cluster)
	}
	if err != nil {
		return nil
	}
	return namespacesOf(ctx, cluster)
}

// memberWords are the flags that name the members, and say how to reach them.
func (s *selectionFlags) memberWords() (words []string) {
	for _, flag := range [][2]string{
		{"-C", strings.Join(s.selection.Members, ",")}, {"--cluster-kubeconfig", s.cluster.Kubeconfig}, {"--cluster-context", s.cluster.Context},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	return words
}
