package apps

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane/status"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/fleet/karmada"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// statusTimeout keeps a slow fleet from holding back the report on the control plane for long.
	statusTimeout = 30 * time.Second
	// mostWarnings is how many findings status repeats.
	mostWarnings = 5
)

// Status is an install's status, with a summary of its applications as warnings.
func Status(ctx context.Context, host *kube.Cluster, namespace string) (report.Status, error) {
	reading, stop := context.WithTimeout(ctx, statusTimeout)
	defer stop()
	var found *report.Apps
	var unread error
	var group sync.WaitGroup
	group.Go(func() {
		var plane *karmada.ControlPlane
		if plane, unread = (karmada.Target{Source: host.Source, Namespace: namespace}).ConnectToRead(reading); unread == nil {
			found, unread = Read(reading, plane, Scope{})
		}
	})
	install, err := status.NewMonitor(ctx, host, namespace).Report(ctx)
	if err != nil || !install.API.Serving {
		stop()
	}
	group.Wait()
	return withApps(install, found, unread, cmdline.On(host, namespace)), err
}

// FollowStatus calls update with the Status now and after each change, until ctx ends. The first may be without the applications.
func FollowStatus(ctx context.Context, host *kube.Cluster, namespace string, update func(report.Status, error)) error {
	var mu sync.Mutex
	var install *report.Status
	var found *report.Apps
	var failure, unread error
	change := func(apply func()) {
		mu.Lock()
		defer mu.Unlock()
		if apply(); install != nil {
			update(withApps(*install, found, unread, cmdline.On(host, namespace)), failure)
		}
	}
	ctx, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	defer group.Wait()
	defer stop()
	group.Go(func() {
		Follow(ctx, karmada.Target{Source: host.Source, Namespace: namespace}, Scope{}, func(latest *report.Apps, err error) {
			change(func() { found, unread = latest, err })
		})
	})
	return status.NewMonitor(ctx, host, namespace).Follow(ctx, func(latest report.Status, err error) {
		change(func() { install, failure = &latest, err })
	})
}

// withApps never changes whether the install is healthy.
func withApps(s report.Status, found *report.Apps, unread error, commands cmdline.Target) report.Status {
	s.Warnings, s.Findings = slices.Clone(s.Warnings), slices.Clone(s.Findings)
	switch {
	case !s.API.Serving || s.Held: // a problem says so already
	case unread != nil:
		text := "the applications cannot be read: " + fault.Reason(unread)
		s.Warnings, s.Findings = append(s.Warnings, text), append(s.Findings, &report.Finding{Text: text, IsWarning: true})
	case found != nil:
		s.Apps, s.Applications = found, new(found.Summary())
		findings := slices.DeleteFunc(slices.Clone(found.Findings), func(f report.AppFinding) bool { return f.Reason == report.MemberDown })
		for _, finding := range findings[:min(len(findings), mostWarnings)] {
			s.Warnings = append(s.Warnings, finding.Object.String()+": "+finding.Cause)
		}
		if more := len(findings) - mostWarnings; more > 0 {
			s.Warnings = append(s.Warnings, fmt.Sprintf("the applications have %s more; to see all, run: %s", fault.Counted(more, "problem"), commands.Installer("apps")))
		}
	}
	return s
}
