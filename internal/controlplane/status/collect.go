// Package status describes how an install is doing. It needs only the host, so it also works while Karmada is down.
package status

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/discover"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/controlplane/verify"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

const (
	// A dropped packet must not delay the report for long.
	addressTimeout = 1500 * time.Millisecond
)

// Monitor reports on one install.
type Monitor struct {
	host      *kube.Cluster
	namespace string
	observer  *rollout.Observer
	// nothingHiddenAt is when a search of all templates last found none hidden.
	nothingHiddenAt time.Time
	agents          agentVersions
}

// NewMonitor watches an install until ctx ends.
func NewMonitor(ctx context.Context, host *kube.Cluster, namespace string) *Monitor {
	return &Monitor{host: host, namespace: namespace, observer: rollout.Observe(ctx, host, namespace, kube.Selector{})}
}

// Report describes the install as it is now. It fails only if the host cannot say.
func (m *Monitor) Report(parent context.Context) (report.Status, error) {
	ctx, cancel := context.WithTimeout(parent, kube.RequestTimeout)
	defer cancel()
	install, err := discover.Find(ctx, m.host, m.namespace)
	if err != nil {
		return report.Status{}, kube.Unreachable(m.host, err)
	}
	stored, p := install.Record, install.Manifests
	components, err := m.Components(ctx, p)
	if err != nil {
		return report.Status{}, kube.Unreachable(m.host, err)
	}
	r := report.Status{
		Context: m.host.Context, Namespace: m.namespace, State: string(stored.Status), Owner: string(install.Owner.Tool),
		Version: cmp.Or(stored.Verified.Karmada, p.Config.KarmadaVersion),
		API:     report.API{Address: p.Endpoint()}, Certificates: certificates(p.Keys, time.Now()),
		Problems: []string{}, Warnings: []string{}, Addons: []string{},
		Held: stored.Restoring.Stage == state.Held, CARotation: string(stored.Rotation),
		RotationIsPrepared: stored.Rotation == state.RotationPrepared || stored.Rotation == state.RotationCompleting,
	}
	if install.IsForeign() {
		r.State, r.OwnerName, r.OwnedBy = "unmanaged", install.Owner.Name, install.Owner.String()
		r.Version = cmp.Or(config.TagOf(p.Config.Image(config.NameControllerManager)), "of an unknown version")
	}
	for _, addon := range p.Config.Addons {
		r.Addons = append(r.Addons, string(addon))
	}
	var found apiResults
	var unread error
	var group sync.WaitGroup
	karmada, err := karmadaapi.Connect(m.host, p)
	if err == nil {
		defer karmada.HTTP.CloseIdleConnections()
		if time.Since(m.nothingHiddenAt) > hiddenInterval {
			group.Go(func() {
				if found.hidden = hiddenTemplates(ctx, karmada); len(found.hidden) == 0 {
					m.nothingHiddenAt = time.Now()
				}
			})
		}
		group.Go(func() { found.deadAPIs = deadAPIServices(ctx, karmada, p) })
		if !install.IsForeign() { // only a record says which data there should be
			group.Go(func() {
				asking, cancel := context.WithTimeout(ctx, apiTimeout)
				defer cancel()
				found.dataLost, unread = stored.DataLost(asking, karmada)
			})
		}
	}
	group.Go(func() {
		if r.Members, found.down = Members(ctx, m.host, p); found.down == nil {
			m.agents.add(ctx, karmada, r.Members)
		}
	})
	group.Go(func() { r.API.Reachable, r.API.Detail = reachable(ctx, p) })
	group.Go(func() { r.Etcd = etcdapi.CheckHealth(ctx, m.host, p, stored.EtcdMembers()) })
	r.Components = components
	if !install.IsForeign() {
		group.Go(func() { r.LastBackup, found.installed = state.LastBackup(ctx, m.host, m.namespace) })
		r.Components = append(components, m.otherComponents(ctx, p.Config)...)
	}
	group.Wait()

	if unread != nil && found.down == nil { // data that cannot be read may be lost
		found.down = errors.New(fault.Reason(unread))
	}
	r.API.Serving = found.down == nil
	if r.API.Serving && !found.dataLost {
		// A component that is not ready is a problem already.
		checks := slices.DeleteFunc(verify.Checks(p.Config), func(check verify.Check) bool {
			// Another tool's controllers may hold their Leases anywhere.
			return install.IsForeign() && check.Component == config.NameControllerManager ||
				slices.ContainsFunc(r.Components, func(c report.Component) bool { return c.Name == p.NameOf(check.Component) && !c.Healthy })
		})
		found.failedChecks = failedChecks(parent, verify.Target{Host: m.host, Karmada: karmada, Observer: m.observer, Manifests: p}, checks)
	}
	judgement{&r}.judge(install, found, cmdline.On(m.host, m.namespace))
	return r, nil
}

func reachable(ctx context.Context, p manifests.Builder) (bool, string) {
	if p.Endpoint() == p.InternalEndpoint() {
		return false, "the address is for pods of the host"
	}
	ctx, cancel := context.WithTimeout(ctx, addressTimeout)
	defer cancel()
	if err := karmadaapi.Probe(ctx, p); err != nil {
		return false, err.Error()
	}
	return true, ""
}

// Components describes those that an install has, and asks only the host.
func (m *Monitor) Components(ctx context.Context, p manifests.Builder) (components []report.Component, err error) {
	if err := m.observer.Synced(ctx); err != nil {
		return nil, err
	}
	for _, name := range p.Config.Enabled() {
		restore := "Run install again to restore it."
		if p.Foreign != nil {
			restore = "Restore it with the tool that made it."
		}
		components = append(components, m.component(ctx, p.NameOf(name), restore))
	}
	return components, nil
}

// otherComponents are the Deployments that karmada-install made for members, such as estimators.
func (m *Monitor) otherComponents(ctx context.Context, c *config.Config) (components []report.Component) {
	for _, d := range m.observer.Deployments.Items() {
		if manifests.IsManaged(d) && !slices.Contains(c.Enabled(), config.Name(d.Name)) {
			components = append(components, m.component(ctx, d.Name, "Join its member again to restore it."))
		}
	}
	return components
}

// component describes one workload. restore is the hint if it is missing or scaled to zero.
func (m *Monitor) component(ctx context.Context, name, restore string) report.Component {
	w, found := m.observer.Workload(name)
	if !found {
		return report.Component{Name: name, Cause: "it does not exist", Hint: restore}
	}
	c := report.Component{Name: name, Healthy: w.Done && w.Desired > 0, Ready: w.Ready, Desired: w.Desired, Image: w.Template().Spec.Containers[0].Image}
	c.Version = config.TagOf(c.Image)
	for _, pod := range slices.Concat(w.Current, w.Old) {
		for _, container := range pod.Status.ContainerStatuses {
			c.Restarts += int(container.RestartCount)
		}
	}
	switch {
	case w.Desired == 0:
		c.Cause, c.Hint = "it is scaled to zero", restore
	case !w.Done:
		finding := m.observer.Explain(ctx, w)
		c.Cause, c.Hint = finding.Cause, finding.Hint
	}
	return c
}

// certificates lists the soonest to expire first.
func certificates(keys pki.Keys, now time.Time) []report.Certificate {
	list := []report.Certificate{}
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		if parsed, err := keys[name].Certificate(); err == nil {
			days := int(math.Floor(parsed.NotAfter.Sub(now).Hours() / 24))
			list = append(list, report.Certificate{Name: string(name), CA: parsed.IsCA, NotAfter: parsed.NotAfter, DaysLeft: days})
		}
	}
	slices.SortStableFunc(list, func(a, b report.Certificate) int { return cmp.Compare(a.DaysLeft, b.DaysLeft) })
	return list
}
