package etcdapi

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
	"github.com/karmada-install/karmada-install/internal/report"
)

// Defragment gives back the free space in the database of the member that answers. That member serves nothing meanwhile.
func (c *Client) Defragment(ctx context.Context) error {
	_, err := pb.NewMaintenanceClient(c.conn).Defragment(ctx, &pb.DefragmentRequest{})
	return err
}

// ClearNoSpace lets etcd accept writes again. It never does that by itself, even once it has room.
func (c *Client) ClearNoSpace(ctx context.Context) error {
	maintenance := pb.NewMaintenanceClient(c.conn)
	active, err := maintenance.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET, Alarm: pb.AlarmType_NOSPACE})
	if err != nil {
		return err
	}
	for _, alarm := range active.Alarms {
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: pb.AlarmType_NOSPACE}
		if _, err := maintenance.Alarm(ctx, request); err != nil {
			return err
		}
	}
	return nil
}

// SpaceHint offers the two ways to more room.
func SpaceHint(h report.EtcdMember, c *config.Config, commands cmdline.Target) string {
	return fmt.Sprintf("%s of its %s are in use. To free the rest and what was deleted, run: %s; to raise the quota, run: %s",
		humanize.IBytes(uint64(h.InUseBytes)), humanize.IBytes(uint64(h.DatabaseBytes)), commands.Installer("etcd", "defrag"),
		RaiseQuotaCommand(h, c, commands))
}

// RaiseQuotaCommand doubles the room. It repeats etcd's other arguments, since the flag replaces them all.
func RaiseQuotaCommand(h report.EtcdMember, c *config.Config, commands cmdline.Target) string {
	quota := config.Arg{Name: "quota-backend-bytes", Value: fmt.Sprint(2 * max(h.QuotaBytes, h.DatabaseBytes))}
	words := []string{"--yes"}
	for _, arg := range c.Etcd.Local.ExtraArgs {
		if arg.Name != quota.Name {
			words = append(words, "--etcd-extra-args="+arg.String())
		}
	}
	return commands.Installer("install", append(words, "--etcd-extra-args="+quota.String())...)
}
