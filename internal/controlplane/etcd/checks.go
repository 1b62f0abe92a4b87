// Package etcd looks after the local etcd of an install: its storage, its pods and its members. etcdapi is the client.
package etcd

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/preflight"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/report"
)

// DataCheck finds a loss of data before the run changes anything, if the Karmada API answers. Otherwise a step finds it.
func DataCheck(in *controlplane.Installation) controlplane.Check {
	return controlplane.Check{Name: "data", Run: func(ctx context.Context) error {
		karmada, err := in.KarmadaAsFound()
		if err != nil || !in.Exists() {
			return nil
		}
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		if lost, _ := in.Stored.DataLost(ctx, karmada); lost && !in.Config.Etcd.StartEmpty {
			return in.Stored.DataLoss(in.Commands())
		}
		return nil
	}}
}

func check(run func(context.Context) error) controlplane.Check {
	return controlplane.Check{Name: "etcd", Run: run}
}

// SameSizeCheck is for an operation that keeps etcd's members.
func SameSizeCheck(in *controlplane.Installation, kind state.Operation) controlplane.Check {
	return check(func(ctx context.Context) error {
		return cmp.Or(refuseResize(in, kind), checkRunning(in, in.EtcdAsFound(ctx), preflight.EtcdChange{}))
	})
}

// ResizeCheck is for an install, which may change the number of members.
func ResizeCheck(in *controlplane.Installation) controlplane.Check {
	return check(func(ctx context.Context) error { return checkResize(in, in.EtcdAsFound(ctx)) })
}

// NewClusterCheck is for a restore, which starts a new etcd, and so may also end an unfinished resize.
func NewClusterCheck(in *controlplane.Installation) controlplane.Check {
	return check(func(context.Context) error {
		if in.Stored.ResizesEtcd(in.Config) && in.Config.Etcd.Local.Replicas != in.Stored.Config.Etcd.Local.Replicas {
			return refuseResize(in, state.Restore)
		}
		return checkRunning(in, nil, preflight.EtcdChange{})
	})
}

func refuseResize(in *controlplane.Installation, kind state.Operation) error {
	if !in.Stored.ResizesEtcd(in.Config) {
		return nil
	}
	resize := in.Commands().Installer("install", "--yes", "--etcd-replicas", strconv.Itoa(in.Manifests().EtcdMembers()))
	return fault.New("%s does not change the number of etcd's members", kind).WithCommand("Do that before or after it", resize)
}

// checkResize refuses to leave the data to members that are not healthy, or to add one to them.
func checkResize(in *controlplane.Installation, members []report.EtcdMember) error {
	resizes := in.Stored.ResizesEtcd(in.Config)
	if err := checkRunning(in, members, preflight.EtcdChange{ChangesMembers: resizes}); err != nil || !resizes || in.Stored.EtcdPods > 0 {
		return err
	}
	if err := firstUnhealthy(members[:min(len(members), in.Manifests().EtcdMembers())]); err != nil {
		return fault.New("etcd cannot change its size while %v", err).WithCommand("Repair that member first. See", in.Commands().Installer("status"))
	}
	return nil
}

// checkRunning refuses a change that the members would not survive, or whose writes they would refuse.
func checkRunning(in *controlplane.Installation, members []report.EtcdMember, change preflight.EtcdChange) error {
	m := in.Manifests()
	if m.EtcdMembers() == 0 {
		return nil
	}
	change.To = state.VersionsOf(in.Config).Etcd
	for _, member := range members {
		if member.Answers() {
			change.Running = append(change.Running, member.Version)
		}
	}
	if len(members) > 0 && len(change.Running) == 0 {
		change.Running = []string{in.Stored.Verified.Etcd}
	}
	full := slices.IndexFunc(members, hasNoSpace)
	if err := change.Check(in.Commands()); err != nil || full < 0 {
		return err
	}
	// A higher quota helps, as does a run that sets it and was stopped.
	before := manifests.Builder{Config: &in.Stored.Config}.EtcdQuota()
	hasRoom := !slices.ContainsFunc(members, func(member report.EtcdMember) bool { return member.DatabaseBytes >= m.EtcdQuota() })
	if hasRoom && (m.EtcdQuota() > before || in.Stored.Status == state.Unfinished) {
		return nil
	}
	return fault.New("etcd has reached its quota, and refuses writes").Hintf("%s", etcdapi.SpaceHint(members[full], in.Config, in.Commands()))
}

func hasNoSpace(member report.EtcdMember) bool { return member.NoSpace }
