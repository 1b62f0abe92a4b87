package etcd

import (
	"fmt"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/controlplanetest"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/report"
)

// health has a member for each letter: h is healthy, d is down, and f is full.
func health(letters string) (members []report.EtcdMember) {
	for i, letter := range letters {
		member := report.EtcdMember{Name: manifests.Builder{}.EtcdMember(i), Healthy: letter == 'h', NoSpace: letter == 'f', Cause: "no answer"}
		if letter != 'd' {
			member.Version = "3.6.15"
		}
		members = append(members, member)
	}
	return members
}

func resizing(from, to, pods int) *controlplane.Installation {
	return controlplanetest.Running(nil, func(stored *state.State, wanted *config.Config) {
		stored.Config.Etcd.Local.Replicas, stored.EtcdPods, stored.Facts.EtcdNodes = int32(from), pods, []string{"a", "b", "c", "d", "e"}[:from]
		wanted.Etcd.Local.Replicas, wanted.Etcd.Local.Version = int32(to), "3.6.15-0"
	})
}

func TestAResizeNeedsTheMembersThatStay(t *testing.T) {
	for _, test := range []struct {
		to, pods         int
		members, refusal string
	}{
		{to: 3, members: "h"},
		{to: 1, members: "hdh"},
		{to: 1, members: "dhh", refusal: "etcd-0 is not healthy"},
		{to: 5, members: "hhd", refusal: "etcd-2 is not healthy"},
		{to: 5, members: "hhd", pods: 4}, // an earlier run has begun it
		{to: 3, members: "hhd"},          // this is no resize, and may be the repair
		{to: 3, members: "fff", refusal: "reached its quota"},
	} {
		err := checkResize(resizing(len(test.members), test.to, test.pods), health(test.members))
		controlplanetest.WantRefusal(t, fmt.Sprintf("%+v", test), err, test.refusal)
	}
}

func TestThePlanOfAResizeHasEveryVolumeThatIsDeleted(t *testing.T) {
	for sizes, want := range map[[3]int]string{{5, 3, 0}: "etcd-3 etcd-4", {3, 1, 0}: "etcd-1 etcd-2", {1, 3, 0}: "", {3, 3, 0}: "", {3, 3, 5}: "etcd-3 etcd-4"} {
		var deleted []string
		for _, change := range PlanResize(resizing(sizes[0], sizes[1], sizes[2])).Changes() {
			if change.Effect.IsHarmful() {
				deleted = append(deleted, change.Object)
			}
		}
		if got := strings.Join(deleted, " "); got != want {
			t.Errorf("%v deletes %q", sizes, got)
		}
	}
}

func TestAMemberIsReplacedOnlyWhileTheOthersHaveAQuorum(t *testing.T) {
	for members, refusal := range map[string]string{"dhh": "", "hhh": "", "hdh": "no quorum", "ddhhh": "", "hddhh": "no quorum"} {
		in := resizing(len(members), len(members), 0)
		controlplanetest.WantRefusal(t, members, checkQuorumWithout(in, health(members), 0), refusal)
	}
	controlplanetest.WantRefusal(t, "one member", refuseReplacement(resizing(1, 1, 0), 0), "only where several have a disk")
	controlplanetest.WantRefusal(t, "no such member", refuseReplacement(resizing(3, 3, 0), 3), "there is no etcd-3")
	controlplanetest.WantRefusal(t, "its node is there", refuseReplacement(withNodeFor(resizing(3, 3, 0), 2), 2), "")
	controlplanetest.WantRefusal(t, "its node is gone", refuseReplacement(withNodeFor(resizing(5, 5, 0), 4), 4), "node e cannot run etcd-4")
}
