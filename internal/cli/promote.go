package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/engine/printable"
	"github.com/karmada-install/karmada-install/internal/fleet/promote"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

const preserveFlag = "preserve-resources-on-deletion"

// promoteRun is one promote command line.
type promoteRun struct {
	selectionFlags
	request          promote.Request
	output           string
	autoCreatePolicy bool
	preserveGiven    bool
}

func (a *app) promoteCommand() *cobra.Command {
	p := &promoteRun{selectionFlags: selectionFlags{app: a}}
	command := &cobra.Command{
		Use:   "promote [KIND NAME... | KIND/NAME... | --all -n NAMESPACE] -C CLUSTER",
		Short: "Have Karmada take over live objects, or a whole namespace",
		Long: "Have Karmada take over objects that are live on members, without restarting them. A failure before the commit is reverted.\n" +
			"With no objects, on a terminal, it lists those to pick from. --kubeconfig may be the host's or Karmada's.",
		Example: "  karmada-install promote --all -n shop -C eu-1\n  karmada-install promote --all -l app=web -n shop -C eu-1,eu-2 --dry-run\n" +
			"  karmada-install promote deploy web api -n shop -C eu-1 -d\n  karmada-install promote",
		RunE: p.execute,
	}
	p.bind(command, "the members that have the objects; the templates are made from the first")
	flags := command.Flags()
	flags.BoolVar(&p.request.Preserve, preserveFlag, true, "keep the objects on the members when they are deleted in the control plane")
	flags.BoolVar(&p.request.Overwrite, "overwrite", false, "accept the plan's conflicts, such as a change to an object on a member")
	flags.BoolVar(&p.autoCreatePolicy, "auto-create-policy", true, "create the policies that place the objects on the members")
	flags.StringVar(&p.request.PolicyName, "policy-name", "", "name of the objects' policy (default: made from the selection)")
	flags.StringVarP(&p.output, "output", "o", "", "print the objects as yaml or json, Secret values included, and change nothing")
	_ = command.RegisterFlagCompletionFunc("output", oneOf("yaml", "json"))
	return command
}

func (p *promoteRun) execute(command *cobra.Command, args []string) error {
	p.preserveGiven, p.request.NoPolicy = command.Flags().Changed(preserveFlag), !p.autoCreatePolicy
	if err := p.parse(command, args); err != nil {
		return err
	}
	if err := p.validate(p.all || len(args) > 0); err != nil {
		return err
	}
	if err := p.connect(command, false); err != nil {
		return err
	}
	p.request.Selection, p.request.Again = p.selection, p.again
	return p.promote(command.Context(), p.request)
}

func (p *promoteRun) validate(objectsGiven bool) error {
	p.request.Selection = p.selection
	switch {
	case objectsGiven && len(p.selection.Members) == 0:
		return fault.Usagef("no member was given").Hintf("Name the member that has the objects with -C.")
	case p.output != "" && p.output != "yaml" && p.output != "json":
		return fault.Usagef("--output: %q is neither yaml nor json", p.output)
	case p.request.NoPolicy && (p.request.PolicyName != "" || p.preserveGiven):
		return fault.Usagef("--policy-name and --%s set up a policy, and --auto-create-policy=false creates none", preserveFlag)
	}
	return p.request.Validate()
}

// again returns the arguments of this command line, with more flags.
func (p *promoteRun) again(more ...string) []string {
	words := append(p.words(), more...)
	add := func(wanted bool, flag ...string) {
		if wanted {
			words = append(words, flag...)
		}
	}
	add(!p.request.Preserve, "--"+preserveFlag+"=false")
	add(p.request.NoPolicy, "--auto-create-policy=false")
	add(p.request.PolicyName != "", "--policy-name", p.request.PolicyName)
	add(p.request.Overwrite, "--overwrite")
	return words
}

func (p *promoteRun) promote(ctx context.Context, request promote.Request) error {
	if p.output == "" && !p.asks() {
		return p.run(ctx, steps.Promote(p.plane, request))
	}
	plan, err := promote.MakePlan(ctx, p.plane, request)
	if err != nil {
		return err
	}
	if p.output != "" {
		return p.printManifests(ctx, plan)
	}
	if err := p.askAbout(ctx, plan, &request); err != nil {
		return err
	}
	op := steps.Promote(p.plane, request)
	op.Consent.Shown = new(plan.Describe())
	return p.run(ctx, op)
}

func (p *promoteRun) printManifests(ctx context.Context, plan *promote.Plan) error {
	fmt.Fprint(p.stderr, printable.Text(engine.Plan{Findings: plan.Findings}.String()))
	if err := plan.Refusal(ctx); err != nil {
		return err
	}
	manifests, err := plan.Manifests()
	if err != nil {
		return err
	}
	if p.output == "json" {
		return printJSON(p.stdout, struct {
			metav1.TypeMeta
			Items []*unstructured.Unstructured `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, manifests})
	}
	text, err := kube.YAML(manifests...)
	fmt.Fprint(p.stdout, text)
	return err
}

// askAbout shows the plan, and puts the user's answers into the request.
func (p *promoteRun) askAbout(ctx context.Context, plan *promote.Plan, request *promote.Request) error {
	fmt.Fprint(p.stderr, printable.Text(plan.Describe().String()))
	if plan.Blocked() {
		return plan.Refusal(ctx)
	}
	if plan.Refusal(ctx) != nil {
		if err := p.confirm(ctx, "Accept the conflicts above?", ""); err != nil {
			return err
		}
	}
	members := strings.Join(request.Members, ", ")
	if !p.preserveGiven && plan.CanDelete() {
		choice, err := tui.Pick(ctx, "When one of these objects is deleted in the control plane", []tui.Choice{
			{Label: "Keep it on " + members, Note: "as karmadactl does"},
			{Label: "Delete it on " + members, Note: "its Namespace, CRD and dependencies still stay"},
		})
		if err != nil {
			return err
		}
		request.Preserve = choice == 0
		if !request.Preserve {
			if plan, err = promote.MakePlan(ctx, p.plane, *request); err != nil {
				return err
			}
			fmt.Fprint(p.stderr, printable.Text(engine.Plan{Sections: []engine.Section{plan.DescribePolicies()}}.String()))
		}
	}
	return p.confirm(ctx, fmt.Sprintf("Promote %s from %s?", plan.Subject(), members), "")
}
