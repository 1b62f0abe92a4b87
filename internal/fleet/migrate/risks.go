package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// checkRisks looks for every known way in which taking the items over could change them.
func (p *Plan) checkRisks(ctx context.Context, related *relatedObjects) error {
	if !util.IsClusterReady(&p.clusters.Record.Status) {
		p.report(fault.Fatal, p.clusters.StatusHint("Try again when it is Ready"), "member %s is not Ready", p.request.Member)
	} else if silent, _ := rollout.SilentAgents(ctx, p.clusters.API, *p.clusters.Record); len(silent) > 0 {
		p.report(fault.Fatal, p.clusters.StatusHint("Try again when it is Ready"), "member %s is not Ready: %s", p.request.Member, silent[p.request.Member])
	}
	if isPrerequisite(p.root.GroupKind) && !p.request.Preserve {
		p.report(fault.Fatal, "Leave out --preserve-resources-on-deletion=false.", "%s is always preserved: deleting it would delete all of its objects on the member", p.root.Ref)
	}
	for _, i := range p.where(func(i *item) bool { return i.taken() || i.attached }) {
		p.checkOverrides(i, related.overrides)
	}
	for _, i := range p.where((*item).staged) {
		p.checkOtherPropagation(i, related)
		p.checkKind(i)
	}
	if err := p.checkAutoscalers(ctx); err != nil {
		return fmt.Errorf("cannot list the member's autoscalers: %w", err)
	}
	if err := p.checkNodePorts(ctx); err != nil {
		return fmt.Errorf("cannot list the control plane's Services: %w", err)
	}
	return nil
}

func (p *Plan) checkOtherPropagation(i *item, related *relatedObjects) {
	for _, other := range related.wantedBy[i] {
		p.report(fault.Fatal, "Turn off propagateDeps in that workload's policy during this promotion.",
			"%s in the control plane depends on %s too, so Karmada would send it to that workload's members at once", other, i.Ref)
	}
	for _, other := range related.policies {
		if !selects(other, i) || other.Annotations[promotionAnnotation] != "" {
			continue
		}
		id := policyID{other.Namespace, other.Name}
		switch {
		case !p.request.NoPolicy:
			p.report(fault.Warning, "Keep the new policies for as long as the objects exist.", "%s matches too, and would take over if the new policies were deleted", id)
		case !placesOnlyOn(other, p.request.Member):
			p.report(fault.Fatal, "Leave out --auto-create-policy=false.", "%s would claim %s, and does not place it only on %s", id, i.Ref, p.request.Member)
		}
	}
}

func (p *Plan) checkOverrides(i *item, overrides []*policyv1alpha1.OverridePolicy) {
	for _, override := range overrides {
		spec := override.Spec
		inScope := override.Namespace == "" || override.Namespace == i.Namespace
		if !inScope || len(spec.ResourceSelectors) > 0 && !util.ResourceMatchSelectors(i.live, spec.ResourceSelectors...) {
			continue
		}
		rules := spec.OverrideRules
		if len(rules) == 0 {
			rules = []policyv1alpha1.RuleWithCluster{{TargetCluster: spec.TargetCluster}} //nolint:staticcheck // Karmada still reads the old field
		}
		if slices.ContainsFunc(rules, func(rule policyv1alpha1.RuleWithCluster) bool {
			return rule.TargetCluster == nil || util.ClusterMatches(p.clusters.Record, *rule.TargetCluster)
		}) {
			p.report(fault.Conflict, "Change that policy so that it does not match, or pass --overwrite to accept this.", "%s %s would be applied to %s on the member", override.Kind, override.Name, i.Ref)
		}
	}
}

func (p *Plan) checkKind(i *item) {
	has := func(path ...string) bool {
		_, found, _ := unstructured.NestedFieldNoCopy(i.live.Object, path...)
		return found
	}
	if i.live.GetLabels()[util.ManagedByKarmadaLabel] == util.ManagedByKarmadaLabelValue && i.action == create {
		p.report(fault.Warning, "If another control plane still manages it, the two will overwrite each other's changes.", "%s is labelled as managed by Karmada, but is not in this control plane", i.Ref)
	}
	switch {
	case i.GroupKind == jobKind && has("spec", "ttlSecondsAfterFinished"):
		p.report(fault.Warning, "", "%s loses ttlSecondsAfterFinished on the member: the control plane applies that limit instead", i.Ref)
	case i.GroupKind == statefulSetKind && has("spec", "volumeClaimTemplates"):
		p.report(fault.Info, "", "the claims that %s made from its templates stay with the member", i.Ref)
	case i.GroupKind == crdKind:
		crd, err := decode[apiextensionsv1.CustomResourceDefinition](i.live)
		if err == nil && crd.Spec.Conversion != nil && crd.Spec.Conversion.Strategy == apiextensionsv1.WebhookConverter {
			p.report(fault.Warning, "Only its storage version is sure to work in the control plane. Renew its caBundle there from now on.",
				"%s has a conversion webhook, which the control plane may not reach", i.Ref)
		}
	case slices.Contains([]string{"cluster", "policy", "work", "config"}, strings.TrimSuffix(i.Group, ".karmada.io")):
		p.report(fault.Fatal, "", "%s is of one of Karmada's own kinds, which it never propagates", i.Ref)
	}
}

// checkAutoscalers leaves the replicas of an autoscaled Deployment to the member. Karmada can do so for no other kind.
func (p *Plan) checkAutoscalers(ctx context.Context) error {
	taken := map[Ref]*item{}
	namespaces := sets.New[string]()
	for _, i := range p.where(func(i *item) bool { return i.taken() && i.Namespace != "" && i.live.Object["spec"] != nil }) {
		taken[i.Ref] = i
		namespaces.Insert(i.Namespace)
	}
	for _, namespace := range sets.List(namespaces) {
		autoscalers, err := p.clusters.Member.AutoscalingV1().HorizontalPodAutoscalers(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		for _, autoscaler := range autoscalers.Items {
			target := autoscaler.Spec.ScaleTargetRef
			kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind).GroupKind()
			switch i := taken[Ref{kind, namespace, target.Name}]; {
			case i == nil:
			case kind == deploymentKind && i.staged():
				util.MergeLabel(i.template, util.RetainReplicasLabel, util.RetainReplicasValue)
				p.report(fault.Info, "", "HorizontalPodAutoscaler %s continues to scale %s: replicas set in the control plane are ignored", autoscaler.Name, i.Ref)
			default:
				p.report(fault.Warning, "Give the kind a retention rule that keeps spec.replicas, or use a FederatedHPA.",
					"HorizontalPodAutoscaler %s scales %s, and Karmada will set its replicas back", autoscaler.Name, i.Ref)
			}
		}
	}
	return nil
}

// checkNodePorts finds node ports that are taken in the control plane, which has one range for all members.
func (p *Plan) checkNodePorts(ctx context.Context) error {
	wanted := map[int32]*item{}
	for _, i := range p.where(func(i *item) bool { return i.action == create && i.GroupKind == serviceKind }) {
		service, err := decode[corev1.Service](i.live)
		if err != nil {
			return err
		}
		for _, port := range nodePorts(service) {
			wanted[port] = i
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	return visit(ctx, p.clusters.API.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource("services")), func(other *corev1.Service) {
		for _, port := range nodePorts(other) {
			if i := wanted[port]; i != nil {
				p.report(fault.Fatal, "Give one of the two another node port.", "%s has node port %d, which Service %s/%s uses in the control plane", i.Ref, port, other.Namespace, other.Name)
			}
		}
	})
}

func nodePorts(service *corev1.Service) []int32 {
	ports := []int32{service.Spec.HealthCheckNodePort}
	for _, port := range service.Spec.Ports {
		ports = append(ports, port.NodePort)
	}
	return slices.DeleteFunc(ports, func(port int32) bool { return port == 0 })
}
