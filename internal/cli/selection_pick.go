package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/tui"
)

// pick lets the user choose whole namespaces and single objects of any kind: a member's, or with fromKarmada the control plane's.
func (s *selectionFlags) pick(ctx context.Context, fromKarmada bool) error {
	if len(s.selection.Members) == 0 && !fromKarmada {
		name, err := pickMember(ctx, s.plane)
		if err != nil {
			return err
		}
		s.selection.Members = []string{name}
	}
	browser, err := graph.NewBrowser(ctx, s.plane, s.selection, fromKarmada)
	if err != nil {
		return err
	}
	namespaces := []string{s.namespace}
	if s.namespace == "" {
		if namespaces, err = pickNamespaces(ctx, browser); err != nil {
			return err
		}
	}
	// A row with no name is its whole namespace.
	var rows []objects.Ref
	var choices []tui.Choice
	for _, namespace := range namespaces {
		found, err := browser.Objects(ctx, namespace)
		if err != nil {
			return err
		}
		if namespace != "" && len(found) > 0 {
			rows, choices = append(rows, objects.Ref{Namespace: namespace}), append(choices, tui.Choice{Label: namespace, Note: "the whole namespace"})
		}
		for _, object := range found {
			rows, choices = append(rows, object), append(choices, tui.Choice{Label: strings.TrimPrefix(namespace+"/"+object.Name, "/"), Note: object.Kind})
		}
	}
	if len(rows) == 0 {
		return fault.Refusef("nothing there is left to %s", either(fromKarmada, "demote", "promote"))
	}
	picked, err := tui.PickMany(ctx, either(fromKarmada, "Demote", "Promote")+" which objects?", choices)
	for _, n := range picked {
		if row := rows[n]; row.Name == "" {
			s.selection.Namespaces = append(s.selection.Namespaces, row.Namespace)
		} else if !slices.Contains(s.selection.Namespaces, row.Namespace) {
			s.selection.Objects = append(s.selection.Objects, graph.NameOf(row))
		}
	}
	if err == nil {
		s.printCommand(s.pickedCommands(either(fromKarmada, "demote", "promote"))...)
	}
	return err
}

// pickedCommands select the same without questions. One command names one namespace.
func (s *selectionFlags) pickedCommands(name string) (commands []string) {
	words := map[string][]string{}
	for _, namespace := range s.selection.Namespaces {
		words[namespace] = []string{"--all"}
	}
	for _, object := range s.selection.Objects {
		words[object.Namespace] = append(words[object.Namespace], object.Kind+"/"+object.Name)
	}
	for _, namespace := range slices.Sorted(maps.Keys(words)) {
		if s.selection.Dependencies && words[namespace][0] != "--all" {
			words[namespace] = append(words[namespace], "-d")
		}
		arguments := slices.Concat(words[namespace], either(namespace != "", []string{"-n", namespace}, nil), s.memberWords())
		commands = append(commands, cmdline.Target{Source: s.plane.Source, Namespace: s.plane.Namespace}.Installer(name, arguments...))
	}
	return commands
}

func pickMember(ctx context.Context, target karmada.Target) (string, error) {
	plane, err := target.Connect(ctx)
	if err != nil {
		return "", err
	}
	members, err := plane.Members(ctx)
	if err != nil {
		return "", err
	}
	if len(members) == 0 {
		return "", fault.Refusef("no cluster has joined").WithCommand("To add one", plane.JoinCommand())
	}
	var choices []tui.Choice
	for _, cluster := range members {
		choices = append(choices, tui.Choice{Label: cluster.Name, Note: strings.ToLower(string(cluster.Spec.SyncMode)) + " " + cluster.Spec.APIEndpoint})
	}
	picked, err := tui.Pick(ctx, "Promote from which member?", choices)
	return members[picked].Name, err
}

// pickNamespaces may return "", for the objects outside all namespaces.
func pickNamespaces(ctx context.Context, browser graph.Browser) (picked []string, err error) {
	namespaces, err := browser.Namespaces(ctx)
	if err != nil {
		return nil, err
	}
	namespaces = append(namespaces, "")
	var choices []tui.Choice
	for _, namespace := range namespaces {
		choices = append(choices, tui.Choice{Label: cmp.Or(namespace, "(cluster-scoped objects)")})
	}
	indexes, err := tui.PickMany(ctx, "Look in which namespaces?", choices)
	for _, n := range indexes {
		picked = append(picked, namespaces[n])
	}
	return picked, err
}
