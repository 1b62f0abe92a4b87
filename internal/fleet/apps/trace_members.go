package apps

import (
	"context"
	"slices"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"github.com/karmada-io/karmada/pkg/util/names"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// addMembers shows each member that has a copy, or should have one.
func (t *tracer) addMembers(ctx context.Context, template *report.Link) {
	s := t.subject
	needed := t.dependencies(ctx)
	var tasks []func() error
	for _, c := range s.Copies {
		link := t.root.Add(report.MemberLink, c.Member, c.Verdict)
		tasks = append(tasks, func() error {
			t.describeCopy(ctx, c, needed, link)
			return nil
		})
	}
	others := slices.DeleteFunc(slices.Clone(t.memberNames), func(name string) bool {
		return !t.fleet.members[name].Ready || slices.ContainsFunc(s.Copies, func(c report.Copy) bool { return c.Member == name })
	})
	if s.binding != nil && s.binding.Name == "" { // a Namespace that Karmada sends to every member is a leftover on none
		others = nil
	}
	isMissing := template.Reason == report.NoTemplate && template.State == report.Problem
	if len(others) > mostSearched && !isMissing {
		t.unread.note("The NAMES were not searched for a leftover copy; apps does that.", fault.Counted(len(others), "other member"))
		others = nil
	}
	found := make([]report.Verdict, len(others))
	for i, name := range others {
		tasks = append(tasks, func() error {
			if live, _ := t.liveOn(ctx, name, t.mapping.Resource, s.ref); live != nil && template.State != report.Unused {
				found[i] = t.leftBehind(ctx, t.fleet, s.Object, live, name)
			}
			return nil
		})
	}
	_ = runAll(ctx, tasks) // they fail only when ctx ends, which the caller sees

	for i, verdict := range found {
		if verdict.State == "" {
			continue
		}
		t.root.Add(report.MemberLink, others[i], verdict)
		if isMissing && verdict.State == report.Problem { // then it is the copy that is wrong
			template.Verdict = report.Unused.Because(report.NoTemplate, "not in Karmada")
		} else if isMissing && template.State == report.Problem {
			template.Fix = fault.CommandHint("To bring the one on "+others[i]+" into Karmada", t.promoteCommand(s.Object, others[i]))
		}
	}
}

// describeCopy adds the links between a member's name and its pods. The member's own link gets the worst of their states.
func (t *tracer) describeCopy(ctx context.Context, c report.Copy, needed []dependency, link *report.Link) {
	m, exists := t.fleet.members[c.Member]
	if !exists || !m.Ready {
		return
	}
	overridesFail := t.addOverrides(ctx, c, link)
	object, err := t.inspect(ctx, t.fleet, t.subject, c.Member)
	if err != nil {
		object = &report.Link{Type: report.ObjectLink, Name: t.subject.Kind + " " + t.subject.Name, Verdict: report.Unused.Because("", "not read")}
	}
	delivered := c.State == report.OK || isStarting(c) || c.Reason == report.JobFailed
	switch {
	case c.Reason == report.Conflict:
		object.Links, object.Verdict = nil, report.Unused.Because("", "the member's own")
	case !delivered || object.State == report.Problem:
	case err != nil && c.State != report.OK:
		object.Verdict = t.withoutPods(t.subject, c)
	case err == nil && object.State == report.OK:
		object.Verdict = c.Verdict
	}
	isTroubled := object.FirstIn(report.Problem) != nil || object.State == report.Unknown
	for _, d := range needed {
		link.Add(report.DependencyLink, d.ref.Kind+" "+d.ref.Name, t.dependencyOn(ctx, d, c.Member, isTroubled))
	}
	work := t.workLink(ctx, c, delivered)
	if overridesFail && c.Reason == report.WaitingForKarmada {
		work.Verdict = report.Unused.Because("", "absent or old, until the override is corrected")
	}
	link.Links = append(link.Links, work, object)

	link.Verdict = report.Verdict{State: report.OK, Cause: c.Figure()}
	if c.Assigned != nil {
		link.Cause += " ready"
	}
	for _, state := range []report.State{report.Progressing, report.Unknown, report.Problem} {
		if object.FirstIn(state) != nil && object.State.Compare(state) < 0 {
			object.Verdict = report.Verdict{State: state}
		}
		if link.FirstIn(state) != nil {
			link.State = state
		}
	}
}

// addOverrides reports whether one of them fails.
func (t *tracer) addOverrides(ctx context.Context, c report.Copy, link *report.Link) bool {
	if t.template != nil {
		applied, failed, verdict := t.applyOverrides(t.template, t.fleet.members[c.Member])
		for _, policy := range applied {
			link.Add(report.OverrideLink, overrideName(policy), report.OK.Because("", "applies"))
		}
		if verdict.State != report.OK {
			link.Add(report.OverrideLink, overrideName(failed), verdict)
			return true
		}
	}
	if t.fleet.syncFailures[t.subject.ref] != nil {
		if verdict := t.checkOverrides(ctx, t.fleet, t.subject, c); verdict.State != report.OK {
			link.Add(report.OverrideLink, "Overrides", verdict)
			return true
		}
	}
	return false
}

// work returns nil if the member has none for the object.
func (t *tracer) work(ctx context.Context, member string) (*workv1alpha1.Work, error) {
	work, err := t.plane.Karmada.WorkV1alpha1().Works(names.GenerateExecutionSpaceName(member)).Get(ctx, t.subject.ref.WorkName(), metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		t.unread.note(mayNotRead, "Works")
	}
	if err != nil {
		return nil, objects.IgnoreNotFound(err)
	}
	return work, nil
}

// workLink goes by the binding, which every user may read. The Work itself adds only a suspension that was written to it directly.
func (t *tracer) workLink(ctx context.Context, c report.Copy, delivered bool) *report.Link {
	link := &report.Link{Type: report.WorkLink, Name: "Work " + t.subject.ref.WorkName(), Verdict: c.Verdict}
	if !delivered {
		return link
	}
	link.Verdict = report.OK.Because("", "applied")
	if work, _ := t.work(ctx, c.Member); work != nil && ptr.Deref(work.Spec.SuspendDispatching, false) {
		link.Verdict = report.Problem.Because(report.Suspended, "dispatching is suspended, so the member gets no changes").
			WithFix(t.editHint("Remove spec.suspendDispatching from the Work", "work", work.Namespace, work.Name))
	}
	return link
}

// liveOn returns nil if the member has no such object.
func (t *tracer) liveOn(ctx context.Context, member string, resource schema.GroupVersionResource, ref objects.Ref) (live *metav1.PartialObjectMetadata, err error) {
	err = t.onMember(ctx, t.fleet.members[member], func(ctx context.Context, cluster *kube.Cluster) error {
		client, err := metadata.NewForConfigAndClient(cluster.REST, cluster.HTTP)
		if err == nil {
			live, err = client.Resource(resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		}
		return objects.IgnoreNotFound(err)
	})
	return live, err
}
