package promote

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// Promotion applies a plan, once. Begin comes first; then its steps, which steps.Promote puts in order.
type Promotion struct {
	// Plan is nil until Begin has accepted one.
	*Plan
	newPlan func(context.Context) (*Plan, error)
	runID   string

	mu sync.Mutex
	// templates holds each item as the control plane has it.
	templates map[*item]*unstructured.Unstructured
	// These are filled before each request, since one that fails may still have arrived.
	created, overridden []*item
	touchedPolicies     []*policy
	// committing is set once the commit has begun. From then on nothing may be reverted.
	committing atomic.Bool
}

// New returns a promotion that has sent no request yet.
func New(target karmada.Target, request Request) *Promotion {
	return &Promotion{
		newPlan: func(ctx context.Context) (*Plan, error) { return MakePlan(ctx, target, request) },
		runID:   request.from() + "/" + rand.Text(), templates: map[*item]*unstructured.Unstructured{},
	}
}

// Preview makes a plan and describes it. The error may be the plan's refusal.
func (p *Promotion) Preview(ctx context.Context) (engine.Plan, error) {
	plan, err := p.newPlan(ctx)
	if err != nil {
		return engine.Plan{}, err
	}
	return plan.Describe(), plan.Refusal(ctx)
}

// Begin makes the plan, reports it, and prepares to apply it unless it is refused. It only reads.
func (p *Promotion) Begin(ctx context.Context, emit event.Sink) error {
	plan, err := p.newPlan(ctx)
	if err != nil {
		return err
	}
	if err := cmp.Or(engine.Review(ctx, plan.Describe(), emit), plan.Refusal(ctx)); err != nil {
		return err
	}
	p.Plan = plan
	for _, i := range p.Items {
		p.templates[i] = i.Existing
	}
	// Karmada propagates the dependencies of a promoted workload at once, so they cannot be reverted.
	p.committing.Store(slices.ContainsFunc(p.Items, func(i *item) bool { return i.awaited }))
	return nil
}

// Finish fills in the result, and reverts a promotion that failed before its commit.
func (p *Promotion) Finish(ctx context.Context, emit event.Sink, result *event.Result) {
	switch {
	case p.Plan == nil:
	case result.OK:
		p.summarize(result)
	case p.committing.Load():
		result.Outputs["state"] = "committed"
		emit.Warnf("The commit had begun, so nothing was reverted. Run the same command again to finish.")
	default:
		if err := p.revert(ctx); err != nil {
			result.Outputs["state"] = "staged"
			left := fault.Fatal.Findingf("Still in the control plane: %s", fault.FirstFew(strings.Split(err.Error(), "\n")))
			emit(left.WithHint("Staged objects are not propagated to any member. Run the same command again to finish the promotion.").Notice())
			return
		}
		result.Outputs["state"] = "reverted"
		emit.Infof("What this run created in the control plane is reverted. No member was changed.")
	}
}

func (p *Promotion) summarize(result *event.Result) {
	result.Outputs["state"] = "promoted"
	result.Outputs["objects"] = strconv.Itoa(len(p.promoted()))
	them := "them"
	if len(p.Selected()) == 1 || len(p.promoted()) == 1 {
		them = "it"
	}
	if p.request.NoPolicy {
		result.Summary = fmt.Sprintf("The control plane now has %s. Create a policy to propagate %s.", p.Subject(), them)
		return
	}
	managed := p.Where(func(i *item) bool { return i.Selected && i.policy != nil })
	if len(managed) == 0 {
		result.Summary = "Nothing was left to promote."
		return
	}
	effect := "deletes"
	if p.request.Preserve {
		effect = "keeps"
	}
	deleted := them
	if !p.request.Preserve && them == "them" && len(managed) < len(p.promoted()) { // their dependencies always stay
		deleted = "the selected ones"
	}
	result.Summary = fmt.Sprintf("Karmada now manages %s. Deleting %s in the control plane %s %s on %s.",
		p.Subject(), deleted, effect, them, fault.Listed(p.request.Members))
	result.Outputs["policy"] = slices.MaxFunc(managed, func(a, b *item) int {
		return cmp.Or(cmp.Compare(len(a.Copies), len(b.Copies)), slices.Index(objects.Classes, b.class)-slices.Index(objects.Classes, a.class))
	}).policy.String()
	result.Outputs["preserveResourcesOnDeletion"] = strconv.FormatBool(p.request.Preserve)
	if selection := p.request.Arguments(); selection != nil {
		result.Summary += fmt.Sprintf(" To spread or move %s, use place.", them)
		result.Next = []string{p.Plane.Commands.Installer("place", append(selection, "-C", p.request.from()+",MEMBER")...)}
	}
}

func (p *Promotion) locked(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

func (p *Promotion) template(i *item) *unstructured.Unstructured {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.templates[i]
}
