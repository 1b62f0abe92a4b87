package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/member"
	"github.com/karmada-install/karmada-install/internal/fleet/migrate"
	"github.com/karmada-install/karmada-install/steps"
	"github.com/karmada-install/karmada-install/tui"
)

const preserveFlag = "preserve-resources-on-deletion"

// promoteRun is one promote command line.
type promoteRun struct {
	*app
	memberFlags
	request          migrate.Request
	plane            member.Target
	output           string
	autoCreatePolicy bool
	preserveGiven    bool
}

func (a *app) promoteCommand() *cobra.Command {
	p := &promoteRun{app: a}
	command := &cobra.Command{
		Use:   "promote [KIND NAME] -C CLUSTER",
		Short: "Have Karmada take over a member's live object, with its dependencies",
		Long: "Have Karmada take over an object that is live on a member, without restarting it. A failure before the commit is reverted.\n" +
			"With no KIND, on a terminal, it lists the member's workloads to pick from. --kubeconfig may be the host's or Karmada's.",
		Example: "  karmada-install promote deploy web -n shop -C eu-1 -d\n  karmada-install promote cloneset web -n shop -C eu-1 -d --dry-run\n  karmada-install promote",
		Args:    cobra.MaximumNArgs(2),
		RunE:    p.execute,
	}
	p.bind(a, command, "kubeconfig of the member (default: reach it through Karmada)")
	flags := command.Flags()
	flags.StringVarP(&p.request.Member, "cluster", "C", "", "the member that has the object")
	flags.StringVarP(&p.request.Namespace, "namespace", "n", "", "namespace of the object (default: the namespace of the kubeconfig's context)")
	flags.String("karmada-namespace", config.DefaultNamespace, "namespace of the install")
	flags.BoolVarP(&p.request.Dependencies, "dependencies", "d", false, "also promote what it depends on, its Namespace and its CRD; --deps is the same")
	flags.BoolVar(&p.request.Preserve, preserveFlag, true, "keep the object on the member when it is deleted in the control plane")
	flags.BoolVar(&p.request.Overwrite, "overwrite", false, "continue even if the control plane would change an object on the member")
	flags.BoolVar(&p.autoCreatePolicy, "auto-create-policy", true, "create the policies that place the objects on the member")
	flags.StringVar(&p.request.PolicyName, "policy-name", "", "name of the object's policy (default: made from its name and kind)")
	flags.StringVarP(&p.output, "output", "o", "", "print the objects as yaml or json, Secret values included, and change nothing")
	_ = command.RegisterFlagCompletionFunc("cluster", p.memberNames(a))
	_ = command.RegisterFlagCompletionFunc("namespace", completing(p.memberNamespaces))
	_ = command.RegisterFlagCompletionFunc("output", oneOf("yaml", "json"))
	return command
}

func (p *promoteRun) execute(command *cobra.Command, args []string) (err error) {
	ctx := command.Context()
	p.preserveGiven, p.request.NoPolicy = command.Flags().Changed(preserveFlag), !p.autoCreatePolicy
	if err := p.validate(args); err != nil {
		return err
	}
	if p.plane, err = p.memberFlags.target(p.app, command); err != nil {
		return err
	}
	if len(args) == 0 {
		return p.promotePicked(ctx, command.Flags().Changed("dependencies"))
	}
	if p.request.Direct, err = p.open(ctx, p.app, p.request.Member); err != nil {
		return err
	}
	if p.request.Namespace == "" {
		namespace, _, _ := p.plane.Source.Loader().Namespace()
		p.request.Namespace = cmp.Or(namespace, "default")
	}
	return p.promote(ctx, p.request)
}

func (p *promoteRun) validate(args []string) error {
	request := &p.request
	request.Kind, request.Name, _ = strings.Cut(strings.Join(args, "/"), "/")
	switch {
	case len(args) == 0 && (!interactive() || p.yes):
		return fault.Usagef("no object to promote was given").Hintf("Give KIND NAME -C CLUSTER. To pick from a list, run promote on a terminal and without --yes.")
	case len(args) > 0 && (request.Kind == "" || request.Name == "" || strings.Contains(request.Name, "/")):
		return fault.Usagef("%q is not KIND NAME", strings.Join(args, " ")).Hintf("For example: promote deployment web -C CLUSTER")
	case len(args) > 0 && request.Member == "":
		return fault.Usagef("no member was given").Hintf("Name the member that has the object with -C.")
	case p.output != "" && p.output != "yaml" && p.output != "json":
		return fault.Usagef("--output: %q is neither yaml nor json", p.output)
	case request.NoPolicy && (request.PolicyName != "" || p.preserveGiven):
		return fault.Usagef("--policy-name and --%s set up a policy, and --auto-create-policy=false creates none", preserveFlag)
	}
	return request.Validate()
}

func (p *promoteRun) promote(ctx context.Context, request migrate.Request) error {
	printsPlan := p.output != "" || p.dryRun && p.progress != progressJSON
	if !printsPlan && !p.asks() {
		return p.run(ctx, steps.Promote(p.plane, request, p.dryRun, true))
	}
	plan, err := migrate.MakePlan(ctx, p.plane, request)
	if err != nil {
		return err
	}
	if printsPlan {
		return p.print(plan)
	}
	if err := p.askAbout(ctx, plan, &request); err != nil {
		return err
	}
	return p.run(ctx, steps.Promote(p.plane, request, false, false))
}

func (p *promoteRun) print(plan *migrate.Plan) error {
	if p.output == "" {
		fmt.Fprint(p.stdout, tui.Harmless(plan.Describe().String()))
		return plan.Refusal()
	}
	fmt.Fprint(p.stderr, tui.Harmless(engine.Plan{Findings: plan.Findings}.String()))
	if err := plan.Refusal(); err != nil {
		return err
	}
	manifests, err := plan.Manifests()
	if err != nil {
		return err
	}
	if p.output == "json" {
		encoder := json.NewEncoder(p.stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(struct {
			metav1.TypeMeta
			Items []*unstructured.Unstructured `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, manifests})
	}
	return printYAML(p.stdout, manifests...)
}

// askAbout shows the plan, and puts the user's answers into the request.
func (p *promoteRun) askAbout(ctx context.Context, plan *migrate.Plan, request *migrate.Request) error {
	fmt.Fprint(p.stderr, tui.Harmless(plan.Describe().String()))
	if plan.Blocked() {
		return plan.Refusal()
	}
	if plan.Refusal() != nil {
		if err := p.confirm(ctx, "Let the control plane overwrite the member's copy, as the conflicts above say?", ""); err != nil {
			return err
		}
		request.Accepted = plan.Conflicts()
	}
	if !p.preserveGiven && plan.CanDelete() {
		choice, err := tui.Pick(ctx, fmt.Sprintf("When %s is deleted in the control plane", plan.Workload()), []tui.Choice{
			{Label: "Keep it on " + request.Member, Note: "as karmadactl does"},
			{Label: "Delete it on " + request.Member, Note: "its Namespace, CRD and dependencies still stay"},
		})
		if err != nil {
			return err
		}
		request.Preserve = choice == 0
	}
	return p.confirm(ctx, fmt.Sprintf("Promote %s from %s?", plan.Workload(), request.Member), "")
}
