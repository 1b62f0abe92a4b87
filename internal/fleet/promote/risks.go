package promote

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
)

// checkRisks looks for every known way in which taking the items over could fail, or change them.
func (p *Plan) checkRisks(ctx context.Context) {
	for _, c := range p.Members {
		if !util.IsClusterReady(&c.Record.Status) {
			p.Report(fault.Fatal, p.Plane.StatusHint("Try again when it is Ready"), "%s is not Ready", c)
		} else if karmadaapi.IsDrained(c.Record) {
			p.Report(fault.Fatal, fault.CommandHint("Open it first", p.Plane.Commands.Installer("uncordon", c.Name)), "%s is drained", c)
		} else if silent, _ := rollout.SilentAgents(ctx, p.Plane.API, *c.Record); len(silent) > 0 {
			p.Report(fault.Fatal, p.Plane.StatusHint("Try again when it is Ready"), "%s is not Ready: %s", c, silent[c.Name])
		}
	}
	for _, i := range p.Where(func(i *item) bool { return i.Selected && i.Role == graph.Prerequisite }) {
		if !p.request.Preserve {
			p.Report(fault.Fatal, "Leave out --preserve-resources-on-deletion=false.",
				"%s is always preserved: deleting it would delete all of its objects on the member", i.Ref)
		}
		if i.Named && i.GroupKind == objects.NamespaceKind {
			all := p.Plane.Commands.Installer("promote", "--all", "-n", i.Name, "-C", strings.Join(p.request.Members, ","))
			p.Report(fault.Info, fault.CommandHint("To take its contents too, use --all", all), "only %s itself is promoted, and none of the objects in it", i.Ref)
		}
	}
	for _, i := range p.Where(func(i *item) bool { return i.taken() || i.attached }) {
		p.checkOverrides(i)
	}
	byBinding := map[cache.ObjectName]*item{}
	for _, i := range p.Where((*item).staged) {
		if other := byBinding[i.BindingName()]; other != nil {
			p.Report(fault.Fatal, "Rename one of them.", "Karmada would give one binding to %s of group %q and %s of group %q", i.Ref, i.Group, other.Ref, other.Group)
		}
		byBinding[i.BindingName()] = i
		p.checkOtherPolicies(i)
		p.checkKind(i)
	}
	p.checkOtherWorkloads()
	p.checkDeployers()
}

// checkOtherWorkloads finds those in the control plane that would have Karmada send an item as soon as it is staged.
func (p *Plan) checkOtherWorkloads() {
	for _, name := range slices.SortedFunc(maps.Keys(p.Related.Bindings), func(a, b cache.ObjectName) int { return cmp.Compare(a.String(), b.String()) }) {
		binding := p.Related.Bindings[name]
		for _, i := range p.Referenced(name.Namespace, objects.RecordedDependencies(binding)) {
			switch {
			case !i.staged():
			case p.Known[objects.BoundRef(binding)] != nil && sets.KeySet(i.Copies).IsSuperset(objects.TargetsOf(binding)):
				i.awaited = true
			default:
				p.Report(fault.Fatal, "Turn off propagateDeps in that workload's policy during this promotion.",
					"%s in the control plane depends on %s too, so Karmada would send it to that workload's members at once", objects.BoundRef(binding), i.Ref)
			}
		}
	}
}

func (p *Plan) checkOtherPolicies(i *item) {
	for _, other := range p.Related.Policies {
		switch {
		case objects.IsPromotion(other) || !selects(other, i):
		case !p.request.NoPolicy:
			p.Report(fault.Warning, "Keep the new policies for as long as the objects exist.",
				"%s matches too, and would take over if the new policies were deleted", objects.IDOf(other))
		case !placesOnlyOn(other, p.request.Members):
			p.Report(fault.Fatal, "Leave out --auto-create-policy=false.",
				"%s would claim %s, and does not place it only on %s", objects.IDOf(other), i.Ref, p.request.from())
		}
	}
}

func (p *Plan) checkOverrides(i *item) {
	for _, override := range p.Related.Overrides {
		spec := override.Spec
		inScope := override.Namespace == "" || override.Namespace == i.Namespace
		if !inScope || len(spec.ResourceSelectors) > 0 && !util.ResourceMatchSelectors(i.Live, spec.ResourceSelectors...) {
			continue
		}
		if i.staged() && objects.IsPromotion(override) && override == p.overrideOf(i) { // this run replaces it
			continue
		}
		rules := spec.OverrideRules
		if len(rules) == 0 {
			rules = []policyv1alpha1.RuleWithCluster{{TargetCluster: spec.TargetCluster}} //nolint:staticcheck // Karmada still reads the old field
		}
		for _, name := range i.MemberNames() {
			if slices.ContainsFunc(rules, func(rule policyv1alpha1.RuleWithCluster) bool {
				return rule.TargetCluster == nil || util.ClusterMatches(p.Member(name).Record, *rule.TargetCluster)
			}) {
				p.Report(fault.Conflict, "Change that policy so that it does not match, or pass --overwrite to accept this.",
					"%s %s would be applied to %s on member %s", override.Kind, override.Name, i.Ref, name)
			}
		}
	}
}

func (p *Plan) checkKind(i *item) {
	if objects.IsManaged(i.Live) && i.action == create {
		p.Report(fault.Warning, "If another control plane still manages it, the two will overwrite each other's changes.",
			"%s is labelled as managed by Karmada, but is not in this control plane", i.Ref)
	}
	if reason := whyNotBindable(i.Ref); reason != "" {
		p.Report(fault.Fatal, "Create it under a simpler name on the member, or leave it out.", "Karmada cannot propagate %s: %s", i.Ref, reason)
	}
	if effect := effectInControlPlane(i.template); effect != "" {
		p.Report(fault.Conflict, "Leave it to the member, or pass --overwrite to accept this.",
			"%s would also act in the control plane itself, where it would %s", i.Ref, effect)
	}
	switch {
	case i.GroupKind == objects.JobKind && objects.HasField(i.Live, "spec", "ttlSecondsAfterFinished"):
		p.Report(fault.Warning, "", "%s loses ttlSecondsAfterFinished on the member: the control plane applies that limit instead", i.Ref)
	case i.GroupKind == objects.StatefulSetKind && objects.HasField(i.Live, "spec", "volumeClaimTemplates"):
		p.Report(fault.Info, "", "the claims that %s made from its templates stay with the member", i.Ref)
	case i.GroupKind == objects.CRDKind && objects.HasField(i.Live, "spec", "conversion", "webhook") && graph.RewriterOf(i.Live) != "":
		p.Report(fault.Conflict, "Leave its objects to the member, or pass --overwrite and renew the caBundle in the control plane.",
			"%s renews the caBundle of %s, and Karmada would put the old one back", graph.RewriterOf(i.Live), i.Ref)
	case i.GroupKind == objects.CRDKind && objects.HasField(i.Live, "spec", "conversion", "webhook"):
		p.Report(fault.Warning, "Only its storage version is sure to work in the control plane. Renew its caBundle there from now on.",
			"%s has a conversion webhook, which the control plane may not reach", i.Ref)
	}
}

// checkDeployers warns of tools that will go on writing to the members.
func (p *Plan) checkDeployers() {
	for _, c := range p.Members {
		counts := map[string]int{}
		for _, i := range p.Where(func(i *item) bool { return i.taken() && i.Copies[c.Name] != nil }) {
			counts[graph.DeployerOf(i.Copies[c.Name])]++
		}
		delete(counts, "")
		for _, deployer := range slices.Sorted(maps.Keys(counts)) {
			p.Report(fault.Warning, "Point it at the control plane, or stop it without deleting its objects.",
				"%s has %s on %s. It will go on writing there, and Karmada will undo its changes", deployer, fault.Counted(counts[deployer], "object"), c)
		}
	}
}

// checkAutoscalers leaves the replicas of an autoscaled Deployment to the members. Karmada can do so for no other kind.
func (p *Plan) checkAutoscalers(ctx context.Context) error {
	namespaces := sets.New[string]()
	for _, i := range p.Where(func(i *item) bool { return i.taken() && i.Namespace != "" && objects.HasField(i.Live, "spec") }) {
		namespaces.Insert(i.Namespace)
	}
	for _, c := range p.Members {
		for _, namespace := range sets.List(namespaces) {
			autoscalers, err := c.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
			if err != nil {
				return fmt.Errorf("cannot list the autoscalers of %s: %w", c, err)
			}
			for _, autoscaler := range autoscalers.Items {
				target := autoscaler.Spec.ScaleTargetRef
				kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind()
				switch i := p.Known[objects.Ref{GroupKind: kind, Namespace: namespace, Name: target.Name}]; {
				case i == nil || !i.taken() || i.Copies[c.Name] == nil || p.retainsReplicas(cmp.Or(i.template, i.Existing), i.Copies[c.Name]):
				case kind == objects.DeploymentKind && i.staged():
					util.MergeLabel(i.template, util.RetainReplicasLabel, util.RetainReplicasValue)
					p.Report(fault.Info, "", "HorizontalPodAutoscaler %s continues to scale %s: replicas set in the control plane are ignored", autoscaler.Name, i.Ref)
				default:
					p.Report(fault.Conflict, "Give the kind a retention rule that keeps spec.replicas, use a FederatedHPA, or pass --overwrite to accept this.",
						"HorizontalPodAutoscaler %s scales %s, and Karmada would set its replicas back", autoscaler.Name, i.Ref)
				}
			}
		}
	}
	return nil
}

// retainsReplicas reports whether a rule leaves an object's replicas to its member.
func (p *Plan) retainsReplicas(template, live *unstructured.Unstructured) bool {
	replicas, _, _ := unstructured.NestedInt64(live.Object, "spec", "replicas")
	scaled := live.DeepCopy()
	if unstructured.SetNestedField(scaled.Object, replicas+1, "spec", "replicas") != nil {
		return false
	}
	applied, err := p.Interpreter.AsApplied(template, scaled)
	if err != nil {
		return false
	}
	retained, _, _ := unstructured.NestedInt64(applied.Object, "spec", "replicas")
	return retained == replicas+1
}
