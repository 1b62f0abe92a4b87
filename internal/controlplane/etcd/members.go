package etcd

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/retry"
	"github.com/karmada-install/karmada-install/internal/report"
)

// This file holds the steps that a resize and a replacement share. Each asks etcd which members it has, so any can be repeated.

// AllowPeers makes the StatefulSet one that can change its members. One member alone must restart for that.
func AllowPeers(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m, pods := run.Manifests(), run.State().EtcdPods
	var members []int
	for member := range pods {
		members = append(members, member)
	}
	if _, err := run.Client.Apply(ctx, m.EtcdMembership(pods == 1, members)); err != nil {
		return err
	}
	first, runs := run.Observer.Pods.Get(run.Config.Namespace(), m.EtcdMember(0))
	if pods == 1 && (!runs || !manifests.CanHavePeers(first)) {
		// On a hostPath it gets a claim for its directory, and a StatefulSet's claims cannot be edited.
		if err := bindClaims(ctx, run, progress, 0); err != nil {
			return err
		}
		if err := Stop(ctx, run, progress); err != nil {
			return err
		}
		return run.Observer.Rollout(ctx, m.ChangingEtcd(pods), progress)
	}
	if _, found := run.Observer.Workload(m.NameOf(config.NameEtcd)); !found && run.Exists() {
		return engine.Skip("an earlier run did this") // that run deleted the StatefulSet, and a later step applies it again
	}
	_, err := run.Client.Apply(ctx, m.ChangingEtcd(pods))
	return err
}

// AddMember returns the step that adds one member. It has no vote until it has caught up, so the quorum never depends on its start.
func AddMember(member int) controlplane.Work {
	return func(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
		m, name := run.Manifests(), run.Manifests().EtcdMember(member)
		cluster, err := openMembership(run, progress)
		if err != nil {
			return err
		}
		defer cluster.Close()
		if err := cluster.list(ctx); err != nil {
			return err
		}
		current, present := cluster.members[member]
		if present && !current.Learner {
			return engine.Skip("already a member")
		}
		if !present {
			if err := emptyMember(ctx, run, progress, member); err != nil {
				return err
			}
			err := cluster.change(ctx, "to accept "+name, func() (bool, error) {
				if _, present := cluster.members[member]; present {
					return true, nil
				}
				return false, cluster.AddLearner(ctx, m.EtcdPeerURL(member))
			})
			if err != nil {
				return err
			}
		}
		if _, err := run.Client.Apply(ctx, m.EtcdMembership(false, slices.Sorted(maps.Keys(cluster.members)))); err != nil {
			return err
		}
		if _, err := run.Client.Apply(ctx, m.ChangingEtcd(run.State().EtcdPods)); err != nil {
			return err
		}
		cluster.explainWithPods = true
		return cluster.change(ctx, "to give "+name+" its vote", func() (bool, error) {
			if learner := cluster.members[member]; learner.Learner {
				return false, cluster.Promote(ctx, learner)
			}
			return true, nil
		})
	}
}

func emptyMember(ctx context.Context, run *controlplane.Locked, progress *engine.Progress, member int) error {
	if err := run.UpdateState(ctx, func(record *state.State) { record.EtcdPods = max(record.EtcdPods, member+1) }); err != nil {
		return err
	}
	if err := stopRemovedMembers(ctx, run, progress, member); err != nil {
		return err
	}
	if err := prepareMembers(ctx, run, progress, member); err != nil {
		return err
	}
	return runOnData(ctx, run, progress, run.Manifests().SetAsideJob, member)
}

// Verify waits until etcd has exactly the members of the config, and each is healthy.
func Verify(ctx context.Context, run *controlplane.Locked, progress *engine.Progress) error {
	m := run.Manifests()
	cluster, err := openMembership(run, progress)
	if err != nil {
		return err
	}
	defer cluster.Close()
	return cluster.change(ctx, "to be healthy", func() (bool, error) {
		if !slices.Equal(slices.Sorted(maps.Keys(cluster.members)), m.AllEtcdMembers()) {
			return false, fmt.Errorf("it has %d members, not %d", len(cluster.members), m.EtcdMembers())
		}
		err := firstUnhealthy(etcdapi.CheckHealth(ctx, run.Client, m, m.EtcdMembers()))
		return err == nil, err
	})
}

func firstUnhealthy(members []report.EtcdMember) error {
	for _, member := range members {
		if !member.Healthy {
			return fmt.Errorf("%s is not healthy: %s", member.Name, member.Cause)
		}
	}
	return nil
}

// membership changes etcd's list of members.
type membership struct {
	*etcdapi.Client
	// members is that list, as it was just before the latest attempt.
	members  map[int]etcdapi.Member
	observer *rollout.Observer
	workload string
	progress *engine.Progress
	// explainWithPods is set while the wait is for a pod.
	explainWithPods bool
}

func openMembership(run *controlplane.Locked, progress *engine.Progress) (*membership, error) {
	client, err := etcdapi.Connect(run.Client, run.Manifests())
	return &membership{Client: client, observer: run.Observer, workload: run.Manifests().NameOf(config.NameEtcd), progress: progress}, err
}

// change repeats an attempt until it finds its work done. etcd refuses a change for some seconds after each other, and has no watch for that.
func (c *membership) change(ctx context.Context, goal string, attempt func() (done bool, err error)) error {
	return retry.Do(ctx, 100*time.Millisecond, 500*time.Millisecond, func(int) (again bool, err error) {
		done := false
		if c.members, err = c.Members(ctx); err == nil {
			done, err = attempt()
		}
		if err == nil || ctx.Err() != nil {
			return !done, ctx.Err()
		}
		waiting := engine.Status{Detail: "waiting for etcd " + goal, Problem: fmt.Sprintf("etcd is not able %s: %v", goal, err)}
		if !c.explainWithPods {
			c.progress.Report(waiting)
		} else if err := c.observer.ReportWith(ctx, c.workload, waiting, c.progress); err != nil {
			return false, err
		}
		return true, err
	})
}

func (c *membership) list(ctx context.Context) error {
	return c.change(ctx, "to list its members", func() (bool, error) { return true, nil })
}

// remove takes a member out, unless it is gone already. A leader first hands over, which saves an election.
func (c *membership) remove(ctx context.Context, run *controlplane.Locked, member int, id uint64) error {
	return c.change(ctx, "to remove "+run.Manifests().EtcdMember(member), func() (bool, error) {
		if c.members[member].ID != id || id == 0 {
			return true, nil
		}
		if leaver, err := etcdapi.ConnectMember(run.Client, run.Manifests(), member); err == nil {
			defer leaver.Close()
			handing, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			successor := 0
			if member == 0 {
				successor = 1
			}
			_ = leaver.MoveLeader(handing, c.members[successor]) // it fails unless that member is the leader
		}
		return false, c.Remove(ctx, c.members[member])
	})
}
