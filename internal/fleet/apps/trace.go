package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	policyv1alpha1 "github.com/karmada-io/karmada/pkg/apis/policy/v1alpha1"
	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/graph"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// mostSearched is how many other members a trace searches for a leftover copy. In a larger fleet that is left to apps.
const mostSearched = 16

// tracer follows one object.
type tracer struct {
	*reader
	*fleet
	subject *subject
	// template is nil if there is none, or the user may not read it.
	template *unstructured.Unstructured
	mapping  *meta.RESTMapping
	root     report.Link
}

// Trace follows one object from its template to its pods.
func Trace(ctx context.Context, plane *karmada.ControlPlane, name graph.Name, direct karmada.Direct) (*report.Trace, error) {
	t := &tracer{reader: newReader(plane, Scope{Namespace: name.Namespace, Direct: direct})}
	templateErr, err := t.open(ctx, name.Kind, name.Name)
	if err != nil {
		return nil, err
	}
	s := t.subject
	first := t.root.Add(report.TemplateLink, "Template", t.templateVerdict(ctx, templateErr))
	if s.binding == nil && s.ref.GroupKind == objects.NamespaceKind && t.template != nil {
		t.bindNamespace(ctx)
	} else if s.binding != nil || t.template != nil && first.State == report.OK {
		t.judge(s)
		t.addPolicies()
		t.addScheduler()
	}
	t.addMembers(ctx, first)

	trace := &report.Trace{Object: s.Object, Verdict: fine, Links: t.root.Links, Unread: t.unread.sentences()}
	for _, state := range []report.State{report.Problem, report.Unknown, report.Progressing} {
		if link := t.root.FirstIn(state); link != nil {
			trace.Verdict, trace.NeedsAttention, link.FirstBroken = link.Verdict, state.NeedsAttention(), state.NeedsAttention()
			break
		}
	}
	return trace, ctx.Err()
}

// open reads the object, its binding, and the policies that can select it.
func (t *tracer) open(ctx context.Context, typedKind, name string) (templateErr, err error) {
	if err := t.karmada.Discover(ctx); err != nil {
		return nil, err
	}
	kind, found := t.karmada.ParseKind(typedKind)
	if !found {
		return nil, fault.Usagef("Karmada has no kind %q", typedKind).Hintf("For a custom resource, create its CRD in Karmada first.")
	}
	if t.mapping, err = t.karmada.Mapper.RESTMapping(kind); err != nil {
		return nil, err
	}
	if t.mapping.Scope.Name() == meta.RESTScopeNameRoot {
		t.scope.Namespace = ""
	}
	ref := objects.Ref{GroupKind: kind, Namespace: t.scope.Namespace, Name: name}
	var group sync.WaitGroup
	group.Go(func() {
		t.template, templateErr = objects.Find(ctx, t.plane.API.Dynamic.Resource(t.mapping.Resource).Namespace(ref.Namespace), name)
	})
	err = t.reader.open(ctx, kube.Selector{Fields: fields.OneTermEqualSelector("metadata.name", ref.BindingName().Name).String()})
	group.Wait()
	if err == nil && templateErr != nil && !apierrors.IsForbidden(templateErr) {
		err = fmt.Errorf("cannot read %s: %s", ref, fault.Reason(templateErr))
	}
	if err == nil {
		t.fleet, err = t.withoutTemplates(ctx)
	}
	if err != nil {
		return nil, err
	}
	var written time.Time
	if t.template != nil {
		written = kube.LastWritten(t.template)
	}
	t.subject = t.add(t.mapping.GroupVersionKind, ref.Namespace, name, written)
	if t.template != nil {
		t.subject.template = t.template
	}
	return templateErr, nil
}

func (t *tracer) templateVerdict(ctx context.Context, forbidden error) report.Verdict {
	s := t.subject
	switch {
	case forbidden != nil && s.binding == nil:
		return report.Unknown.Because(report.NoTemplate, "you may not read it, and it has no binding").WithFix("It does not exist, or no policy selects it. Ask someone who may read it.")
	case forbidden != nil:
		t.unread.note(mayNotRead, "the template")
		return report.Unused.Because("", "not read")
	case t.template == nil:
		var others []string
		_ = t.plane.API.EachMetadataIn(ctx, t.mapping.Resource, s.Namespace, "", func(other *metav1.PartialObjectMetadata) { others = append(others, other.Name) })
		return report.Problem.Because(report.NoTemplate, "Karmada has no %s%s", s.Object, nearest(s.Name, others)).
			WithFix("Check the name and the namespace, and that you have created it in Karmada, not on the host or on a member.")
	case s.binding == nil && (karmadaapi.IsReserved(s.Namespace) || s.IsKarmadas()):
		return report.Unused.Because("", "Karmada keeps its own kinds and namespaces in the control plane, and sends them nowhere")
	case s.binding != nil && s.binding.Spec.Replicas > 0:
		return report.OK.Because("", "%s, generation %d", fault.Counted(int(s.binding.Spec.Replicas), "replica"), t.template.GetGeneration())
	}
	return report.OK.Because("", "in Karmada")
}

// addPolicies shows the policy that has claimed the object, and below it those that have lost.
func (t *tracer) addPolicies() {
	s := t.subject
	if s.Policy == "" {
		verdict := s.Verdict
		if s.binding != nil && len(s.binding.Spec.RequiredBy) > 0 {
			var parents []string
			for _, by := range objects.Parents(s.binding) {
				parents = append(parents, by.Name)
			}
			verdict = report.OK.Because("", "none; it is sent along with %s", cmp.Or(fault.FirstFew(parents), "a workload that has moved away"))
		}
		t.root.Add(report.PolicyLink, "Policy", verdict)
		return
	}
	link := t.root.Add(report.PolicyLink, s.Policy, report.OK.Because("", "has claimed it"))
	if unknown := t.unknownMembers(placedOn(ptr.Deref(s.binding.Spec.Placement, policyv1alpha1.Placement{}))); unknown != "" {
		link.Verdict = report.Problem.Because(report.UnknownMember, "the policy %s", unknown).WithFix(t.policyHint("Correct the name, or remove it", s))
	}
	winner := t.claimant(s)
	for _, policy := range t.selectorsOf(s) {
		if winner == nil || policy == winner {
			continue
		}
		order, why := comparePolicies(winner, policy, s.selectable())
		if order > 0 {
			why = "it came later, and takes an object over only with preemption"
		}
		link.Add(report.PolicyLink, objects.IDOf(policy).String(), report.Unused.Because("", "lost: %s", why))
	}
}

// addScheduler shows the members that were not chosen, and why.
func (t *tracer) addScheduler() {
	s := t.subject
	if s.binding == nil || s.binding.Spec.Placement == nil || s.Policy == "" {
		return
	}
	link := t.root.Add(report.SchedulerLink, "Scheduler", s.Verdict)
	if link.Cause == "" {
		link.Cause = fmt.Sprintf("chose %d of %s", len(s.binding.Spec.Clusters), fault.Counted(len(t.memberNames), "member"))
		if s.binding.Spec.IsWorkload() {
			link.Cause += ", with the replicas " + strings.ToLower(string(s.binding.Spec.Placement.ReplicaSchedulingType()))
		}
	}
	for _, name := range t.memberNames {
		if !s.binding.Spec.TargetContains(name) {
			link.Add(report.MemberLink, name, t.notChosen(s, t.fleet.members[name]))
		}
	}
	slices.SortStableFunc(link.Links, func(a, b *report.Link) int { return strings.Compare(a.Cause, b.Cause) })
}

// bindNamespace stands in for the binding of a Namespace, which Karmada sends to every member with no policy.
func (t *tracer) bindNamespace(ctx context.Context) {
	s := t.subject
	if karmadaapi.IsReserved(s.Name) || s.Name == metav1.NamespaceDefault {
		t.root.Add(report.PolicyLink, "Policy", report.Unused.Because("", "none; Karmada does not send this namespace"))
		return
	}
	if strings.EqualFold(t.template.GetLabels()[objects.SkipAutoPropagation], "true") {
		t.root.Add(report.PolicyLink, "Policy", t.unclaimed(s))
		return
	}
	t.root.Add(report.PolicyLink, "Policy", report.OK.Because("", "none; Karmada sends a Namespace to every member"))
	s.binding = &workv1alpha2.ResourceBinding{}
	items := make([]workv1alpha2.AggregatedStatusItem, len(t.memberNames))
	var tasks []func() error
	for i, name := range t.memberNames {
		tasks = append(tasks, func() error {
			work, err := t.work(ctx, name)
			items[i] = workv1alpha2.AggregatedStatusItem{ClusterName: name}
			if work != nil {
				if applied := meta.FindStatusCondition(work.Status.Conditions, workv1alpha1.WorkApplied); applied != nil && applied.Status != metav1.ConditionTrue {
					items[i].AppliedMessage = applied.Message
				} else {
					items[i].Applied = applied != nil
				}
			}
			return err
		})
	}
	if runAll(ctx, tasks) != nil { // without the Works, nothing is known of the members
		return
	}
	s.binding.Status.AggregatedStatus = items
	for _, name := range t.memberNames {
		s.Copies = append(s.Copies, t.copyOn(s, name))
	}
}
