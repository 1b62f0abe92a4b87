package etcdapi

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Member is an entry in etcd's own list of its members.
type Member struct {
	ID      uint64
	Learner bool
}

// Members returns etcd's members by the number of their pod.
func (c *Client) Members(ctx context.Context) (map[int]Member, error) {
	answer, err := pb.NewClusterClient(c.conn).MemberList(ctx, &pb.MemberListRequest{Linearizable: true})
	if err != nil {
		return nil, err
	}
	members := map[int]Member{}
	for _, member := range answer.Members {
		// One that has not started has no name yet.
		_, host, _ := strings.Cut(member.PeerURLs[0], "://")
		pod, _, _ := strings.Cut(host, ".")
		number, err := manifests.ParseEtcdMember(pod)
		if err != nil {
			return nil, err
		}
		members[number] = Member{member.ID, member.IsLearner}
	}
	return members, nil
}

// AddLearner adds a member that has no vote, so that the quorum does not wait for it.
func (c *Client) AddLearner(ctx context.Context, peerURL string) error {
	_, err := pb.NewClusterClient(c.conn).MemberAdd(ctx, &pb.MemberAddRequest{PeerURLs: []string{peerURL}, IsLearner: true})
	return err
}

// Promote gives a learner its vote. etcd refuses until it has caught up.
func (c *Client) Promote(ctx context.Context, member Member) error {
	_, err := pb.NewClusterClient(c.conn).MemberPromote(ctx, &pb.MemberPromoteRequest{ID: member.ID})
	return err
}

// Remove takes a member out. etcd refuses if the rest would have no quorum.
func (c *Client) Remove(ctx context.Context, member Member) error {
	_, err := pb.NewClusterClient(c.conn).MemberRemove(ctx, &pb.MemberRemoveRequest{ID: member.ID})
	return err
}

// MoveLeader must be sent to the leader.
func (c *Client) MoveLeader(ctx context.Context, to Member) error {
	_, err := pb.NewMaintenanceClient(c.conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: to.ID})
	return err
}

const healthTimeout = 5 * time.Second

// CheckHealth asks the first count members of a local etcd, each by itself.
func CheckHealth(ctx context.Context, host *kube.Cluster, m manifests.Builder, count int) []report.EtcdMember {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	all := make([]report.EtcdMember, count)
	var asking sync.WaitGroup
	for member := range all {
		asking.Go(func() {
			all[member].Name = m.EtcdMember(member)
			if err := ask(ctx, &all[member], host, m, member); err != nil {
				all[member].Cause = err.Error()
			}
		})
	}
	asking.Wait()
	return all
}

func ask(ctx context.Context, h *report.EtcdMember, host *kube.Cluster, m manifests.Builder, member int) error {
	client, err := ConnectMember(host, m, member)
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := pb.NewMaintenanceClient(client.conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return err
	}
	h.Leader, h.DatabaseBytes, h.QuotaBytes = status.Leader == status.Header.MemberId, status.DbSize, status.DbSizeQuota
	if h.QuotaBytes <= 0 { // etcd reports its quota only from version 3.6
		h.QuotaBytes = m.EtcdQuota()
	}
	h.InUseBytes, h.Version = status.DbSizeInUse, status.Version
	h.NoSpace = slices.ContainsFunc(status.Errors, func(text string) bool { return strings.Contains(text, pb.AlarmType_NOSPACE.String()) })
	switch {
	case h.NoSpace:
		h.Cause = "its database has reached its quota"
	case len(status.Errors) > 0:
		h.Cause = transportWords.Replace(strings.Join(status.Errors, "; "))
	case status.IsLearner:
		h.Cause = "it is a learner, with no vote yet"
	default:
		h.Healthy = true
	}
	return nil
}
