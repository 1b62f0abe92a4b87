//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	workv1alpha1 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha1"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreRestoreHistories(t *testing.T) { runSeed(t, 1) }

func TestRestoreMoreHistories(t *testing.T) {
	for seed := uint64(2); seed <= 4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { runSeed(t, seed) })
	}
}

// runSeed has the machine to itself, since it would starve any other lab. A test that is not parallel waits for its parallel subtest.
func runSeed(t *testing.T, seed uint64) {
	t.Run("histories", func(t *testing.T) { restoreHistories(t, seed) })
}

const historyCount, actionsPerHistory = 50, 6

// restoreHistories lets many applications change at random, each in its own namespace. One backup catches each at another point.
func restoreHistories(t *testing.T, seed uint64) {
	e := newFleet(t, lab.Options{})
	members := e.recordMembers()
	histories := make([]*history, historyCount)
	for n := range histories {
		histories[n] = newHistory(e, fmt.Sprintf("h%02d", n), rand.New(rand.NewPCG(seed, uint64(n))))
	}
	defer func() {
		for _, h := range histories {
			if t.Failed() {
				t.Logf("%s: %s", h.namespace, strings.Join(h.log, "; "))
			}
		}
	}()
	each := func(do func(*history)) {
		var group errgroup.Group
		group.SetLimit(4)
		for _, h := range histories {
			group.Go(func() error { do(h); return nil })
		}
		_ = group.Wait()
		members.awaitQuiet()
	}
	each((*history).begin)
	// A drain concerns every history at once. The backup catches it, if the seed is odd.
	whole := newHistory(e, "fleet", rand.New(rand.NewPCG(seed, historyCount)))
	drained, drainAt := whole.oneOf(member1, member2), actionsPerHistory+1-2*int(seed%2)
	var file string
	for round := range 2 * actionsPerHistory {
		switch round {
		case actionsPerHistory:
			file = e.backUp("histories.backup")
		case drainAt:
			whole.wantMoved("drain", drained)
		case drainAt + 3:
			whole.wantMoved("uncordon", drained, "--rebalance")
		}
		isBefore := round < actionsPerHistory
		each(func(h *history) { h.actIf(round%actionsPerHistory < h.backupAt == isBefore) })
	}
	wantEveryAction(t, histories)
	pods := e.onMembers("fleet", 1)

	// The disaster: from here on nothing may reach a member.
	e.kubectl(host, "-n", installNamespace, "scale", "deployment/karmada-controller-manager", "--replicas=0")
	e.kubectl(host, "-n", installNamespace, "wait", "pods", "-l", "app=karmada-controller-manager", "--for=delete", "--timeout=4m")
	members.awaitQuiet()
	members.forget()

	t.Log(e.run("restore", file, "--yes").wantState("held").result().Summary)
	e.run("resume", "--yes", "--keep-members").wantState("resumed")
	members.wantManagedAgain()
	members.wantOnly(nil)
	each((*history).endSuspensions)
	e.eventually("no Work is suspended", func() error {
		for name, work := range members.works() {
			if ptr.Deref(work.Spec.SuspendDispatching, false) || meta.IsStatusConditionFalse(work.Status.Conditions, workv1alpha1.WorkDispatching) {
				return errors.New(name + " is")
			}
		}
		return nil
	})
	members.wantManagedAgain()
	members.wantOnly(nil)

	e.run("restore", file, "--yes").wantState("held")
	members.wantOnly(nil)
	listed := listedChanges(e.run("resume", "--yes", "--overwrite").wantState("resumed").stderr)
	e.eventually("all that was listed has happened", func() error {
		if left := listed.Difference(members.wantOnly(listed)); len(left) > 0 {
			return fmt.Errorf("these are unchanged: %v", sets.List(left))
		}
		return nil
	})
	t.Logf("%d changes were listed, and made", len(listed))
	e.wantSame("the running application", pods, e.onMembers("fleet", 1))
	e.wantNoRestarts()
}

// listedChanges reads from a plan the objects that change as the hold ends.
func listedChanges(plan string) sets.Set[string] {
	listed, member := sets.New[string](), ""
	for line := range strings.Lines(plan) {
		if name, found := strings.CutPrefix(line, "On "); found {
			member = strings.Trim(name, ":\n")
		}
		object, effect, _ := strings.Cut(strings.TrimSpace(line), ": ")
		changes := strings.HasPrefix(effect, "rolled back") || strings.HasPrefix(effect, "taken over") || effect == "created again"
		if changes && !strings.Contains(effect, "once its suspension ends") && !strings.HasPrefix(object, "Namespace ") {
			listed.Insert(member + " " + object)
		}
	}
	return listed
}

// wantEveryAction fails if the seed has left out a kind of action, or if one never had any effect.
func wantEveryAction(t *testing.T, histories []*history) {
	t.Helper()
	done := sets.New[string]()
	for _, h := range histories {
		done = done.Union(h.done)
	}
	for _, action := range historyActions {
		if !done.Has(action.name) {
			t.Errorf("no history could %s", action.name)
		}
	}
}
