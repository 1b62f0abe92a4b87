// Package apps says how a fleet's applications are doing, and traces one object's way to its members. It only reads.
//
// A reader keeps what the control plane has. From that, a fleet judges every object with no further request.
// Only what is then in trouble is looked at on its member.
package apps

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Scope narrows what is read. The zero value is all that the user may read.
type Scope struct {
	Namespace string
	Members   []string
	Direct    karmada.Direct
}

func (s Scope) covers(member string) bool {
	return len(s.Members) == 0 || slices.Contains(s.Members, member)
}

// Read reports on the applications once.
func Read(ctx context.Context, plane *karmada.ControlPlane, scope Scope) (*report.Apps, error) {
	r := newReader(plane, scope)
	if err := r.open(ctx, kube.Selector{}); err != nil {
		return nil, err
	}
	f, err := r.assess(ctx)
	if err != nil {
		return nil, err
	}
	r.findLeftovers(ctx, f)
	found := r.report(f)
	if scope.Namespace != "" && len(found.Workloads)+found.Summary().Findings == 0 {
		return found, r.requireNamespace(ctx)
	}
	return found, ctx.Err()
}

const (
	// checkInterval is how often Follow looks for what no watch shows, such as a change that has stalled.
	checkInterval = 5 * time.Second
	// shortestPause keeps the changes of a large fleet from asking for one report after another.
	shortestPause = 500 * time.Millisecond
)

// Follow calls update now and after each change, until ctx ends. After an error it connects again.
func Follow(ctx context.Context, target karmada.Target, scope Scope, update func(*report.Apps, error)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := follow(ctx, target, scope, update); ctx.Err() == nil {
			update(nil, err)
		}
	}, checkInterval)
}

func follow(ctx context.Context, target karmada.Target, scope Scope, update func(*report.Apps, error)) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	plane, err := target.ConnectToRead(ctx)
	if err != nil {
		return err
	}
	defer plane.API.HTTP.CloseIdleConnections()
	r := newReader(plane, scope)
	r.watches = true
	if err := r.open(ctx, kube.Selector{}); err != nil {
		return err
	}
	if _, err := r.snapshot(ctx); err != nil { // it starts the watches of the templates
		return err
	}
	return kube.Until(ctx, func() (bool, error) {
		f, err := r.assess(ctx)
		if err != nil {
			return false, err
		}
		update(r.report(f), nil)
		if r.findLeftovers(ctx, f) {
			update(r.report(f), nil)
		}
		select {
		case <-time.After(shortestPause):
		case <-ctx.Done():
		}
		return false, nil
	}, append(r.signals, kube.Every(checkInterval))...)
}

// assess judges all that is cached, and finds the causes of what is in trouble.
func (r *reader) assess(ctx context.Context) (*fleet, error) {
	f, err := r.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range f.subjects {
		f.judge(s)
	}
	f.subjects = slices.DeleteFunc(f.subjects, func(s *subject) bool { return !f.narrow(s, r.scope) })
	r.explain(ctx, f)
	for _, s := range f.subjects {
		s.conclude()
	}
	f.policyFindings = r.checkPolicies(ctx, f)
	return f, ctx.Err()
}

// narrow drops the copies on other members. It reports whether the object has anything to do with those in the scope.
func (f *fleet) narrow(s *subject, scope Scope) bool {
	if len(scope.Members) == 0 {
		return true
	}
	s.Copies = slices.DeleteFunc(s.Copies, func(c report.Copy) bool { return !scope.covers(c.Member) })
	if len(s.Copies) > 0 || s.binding == nil || s.binding.Spec.Placement == nil || !s.State.NeedsAttention() {
		return len(s.Copies) > 0
	}
	return slices.ContainsFunc(scope.Members, func(name string) bool { return objects.Allows(*s.binding.Spec.Placement, f.members[name].record) })
}

// report has the members that are down first, since they explain much of the rest.
func (r *reader) report(f *fleet) *report.Apps {
	found := &report.Apps{Findings: []report.AppFinding{}, Workloads: []report.Workload{}, Members: []report.Member{}, Unread: r.unread.sentences()}
	for _, name := range f.memberNames {
		if m := f.members[name]; r.scope.covers(name) {
			found.Members = append(found.Members, m.Member)
			// With a namespace, a member matters only if something of that namespace is on it.
			if !m.Ready && (r.scope.Namespace == "" || f.usesMember(name)) {
				cluster := report.Object{APIVersion: clusterv1alpha1.GroupVersion.String(), Kind: clusterv1alpha1.ResourceKindCluster, Name: name}
				found.Findings = append(found.Findings, report.AppFinding{Object: cluster, Member: name, Verdict: f.down(m)})
			}
		}
	}
	for _, s := range f.subjects {
		if s.isWorkload {
			found.Workloads = append(found.Workloads, s.Workload)
		}
		if s.State.NeedsAttention() && s.Reason != report.MemberDown {
			found.Findings = append(found.Findings, report.AppFinding{Object: s.Object, Member: s.blamed, Verdict: s.Verdict})
		}
	}
	found.Findings = slices.Concat(found.Findings, f.unfinishedMoves(), f.policyFindings, r.leftovers(f))
	found.NeedsAttention = len(found.Findings) > 0
	return found
}

// unfinishedMoves has one finding for each command. A move in which something has just changed is under way.
func (f *fleet) unfinishedMoves() (findings []report.AppFinding) {
	moving := map[string][]*subject{}
	for _, s := range f.subjects {
		if words := objects.UnfinishedMove(s.binding); len(words) > 0 {
			command := f.commands.Installer(words[0], words[1:]...)
			moving[command] = append(moving[command], s)
		}
	}
	for _, command := range slices.Sorted(maps.Keys(moving)) {
		all := moving[command]
		if slices.ContainsFunc(all, func(s *subject) bool { return s.idle < settleTime }) {
			continue
		}
		verdict := report.Problem.Because(report.MoveUnfinished, "its move has not finished")
		if len(all) > 1 {
			verdict.Cause = fmt.Sprintf("its move, with %s, has not finished", fault.Counted(len(all)-1, "other workload"))
		}
		findings = append(findings, report.AppFinding{
			Object: all[0].Object, Verdict: verdict.WithFix(fault.CommandHint("If none is under way, run", command)), Command: objects.UnfinishedMove(all[0].binding),
		})
	}
	return findings
}

func (f *fleet) usesMember(name string) bool {
	return slices.ContainsFunc(f.subjects, func(s *subject) bool {
		return slices.ContainsFunc(s.Copies, func(c report.Copy) bool { return c.Member == name })
	})
}

// requireNamespace keeps a mistyped namespace from looking like a healthy one.
func (r *reader) requireNamespace(ctx context.Context) error {
	all, err := r.namespaceNames(ctx)
	if err != nil || slices.Contains(all, r.scope.Namespace) {
		return nil
	}
	return fault.Refusef("Karmada has no namespace %q%s", r.scope.Namespace, nearest(r.scope.Namespace, all))
}

// nearest is the end of a sentence about a name that does not exist. It is empty if no other is near.
func nearest(typed string, names []string) string {
	if name, found := fault.Nearest(typed, names); found {
		return "; the nearest is " + name
	}
	return ""
}
