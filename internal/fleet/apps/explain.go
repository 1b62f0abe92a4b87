package apps

import (
	"context"
	"fmt"
	"time"

	"github.com/karmada-install/karmada-install/internal/fleet/objects"
	"github.com/karmada-install/karmada-install/internal/report"
)

// copyID names one object on one member.
type copyID struct {
	objects.Ref
	member string
}

// explain looks for the cause of each copy that is not as it should be. A healthy copy costs no request.
func (r *reader) explain(ctx context.Context, f *fleet) {
	var tasks []func() error
	r.explanations.nextRound()
	for _, s := range f.subjects {
		for i, c := range s.Copies {
			if !s.isWorkload && c.Reason == report.NotReady { // such as a claim that waits for its first pod
				s.Copies[i].Verdict = fine
			}
			if !f.mayFailToSync(s, c) && !(s.isWorkload && isStarting(c)) {
				continue
			}
			tasks = append(tasks, func() error {
				version := s.binding.ResourceVersion + " " + string(c.State) + " " + string(c.Reason)
				if event := f.syncFailures[s.ref]; event != nil {
					version += " " + event.ResourceVersion
				}
				s.Copies[i].Verdict = r.explanations.get(copyID{s.ref, c.Member}, version, func() (report.Verdict, time.Duration) {
					verdict := r.causeOf(ctx, f, s, s.Copies[i])
					if verdict.State == report.OK {
						return verdict, time.Hour
					}
					return verdict, recheckAfter
				})
				return nil
			})
		}
	}
	_ = runAll(ctx, tasks) // they fail only when ctx ends, which the caller sees
}

// isStarting reports whether a member has the current object, and it is not ready.
func isStarting(c report.Copy) bool {
	return c.State == report.Progressing && (c.Reason == report.NotReady || c.Reason == "")
}

func (f *fleet) mayFailToSync(s *subject, c report.Copy) bool {
	if _, exists := f.members[c.Member]; !exists || c.Reason == report.MemberDown || c.Reason == report.Evicted {
		return false
	}
	return f.syncFailures[s.ref] != nil || c.Reason == report.WaitingForKarmada && len(f.overridesOf(s)) > 0
}

func (r *reader) causeOf(ctx context.Context, f *fleet, s *subject, c report.Copy) report.Verdict {
	if f.mayFailToSync(s, c) {
		if verdict := r.checkOverrides(ctx, f, s, c); verdict.State != report.OK {
			return verdict
		}
	}
	if !s.isWorkload || !isStarting(c) {
		return c.Verdict
	}
	link, err := r.inspect(ctx, f, s, c.Member)
	if err != nil {
		return f.withoutPods(s, c)
	}
	for _, state := range []report.State{report.Problem, report.Progressing} {
		if found := link.FirstIn(state); found != nil {
			return found.Verdict
		}
	}
	return c.Verdict
}

// withoutPods judges a copy whose member cannot be read. Then only time tells a rollout from a fault.
func (f *fleet) withoutPods(s *subject, c report.Copy) report.Verdict {
	if c.State != report.Progressing || c.Reason != report.NotReady || s.idle < stallTime {
		return c.Verdict
	}
	return report.Unknown.Because(report.NotReady, "not ready, with no change since %s; its pods cannot be read", f.clockTime(s.idle)).
		WithFix(fmt.Sprintf("Look at its pods on %[1]s. If you have a kubeconfig with a context named %[1]s, give it with --cluster-kubeconfig.", c.Member))
}
