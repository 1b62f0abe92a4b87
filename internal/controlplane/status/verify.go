package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const (
	checkLimit = 10 * time.Second
	// retryTime lets a Lease be renewed once, and a single request fail.
	retryTime = 3 * time.Second
)

// failedChecks runs the install's own verification, and says what does not pass.
func failedChecks(ctx context.Context, target verify.Target, checks []verify.Check) []string {
	causes := make([]string, len(checks))
	var group sync.WaitGroup
	for i, check := range checks {
		group.Go(func() {
			checking, cancel := context.WithTimeout(ctx, checkLimit)
			defer cancel()
			latest := &latestStatus{giveUp: cancel}
			// While an old pod stops, nothing can be proved either way.
			if err := check.Await(target, checking, latest); err != nil && !latest.Paused {
				causes[i] = fault.PlainWords(cmp.Or(latest.Cause(), err.Error()))
			}
		})
	}
	group.Wait()
	return slices.DeleteFunc(causes, func(cause string) bool { return cause == "" })
}

// latestStatus ends a check soon after it first fails.
type latestStatus struct {
	engine.Status
	giveUp func()
}

func (l *latestStatus) Report(status engine.Status) {
	l.Status = status
	if status.Detail != "" && !status.Paused {
		time.AfterFunc(retryTime, l.giveUp)
	}
}
