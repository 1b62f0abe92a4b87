package state

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/kube/cmdline"
)

func TestOnlyItsOwnOperationContinuesFromAnUnfinishedOne(t *testing.T) {
	all := []Operation{Install, Upgrade, Renewal, Rotate, Replace, Resume, Restore}
	for name, c := range map[string]struct {
		state   State
		allowed []Operation
	}{
		"nothing unfinished": {State{}, all},
		"loading":            {State{Restoring: Restoring{Stage: Loading}}, []Operation{Restore}},
		"held":               {State{Restoring: Restoring{Stage: Held}}, []Operation{Resume, Restore}},
		"held, uninstalled":  {State{Status: Uninstalled, Restoring: Restoring{Stage: Held}}, []Operation{Restore}},
		"resuming":           {State{Restoring: Restoring{Stage: Resuming}}, []Operation{Resume, Restore}},
		"resizing":           {State{EtcdPods: 2}, []Operation{Install, Restore}},
		"replacing":          {State{EtcdPods: 3, Replacing: Replacing{Pod: "etcd-0"}}, []Operation{Replace, Restore}},
	} {
		for _, operation := range all {
			if err := c.state.Blocks(operation, cmdline.Target{}); (err == nil) != slices.Contains(c.allowed, operation) {
				t.Errorf("%s: %s gets %v", name, operation, err)
			}
		}
	}
}

// A release that knows only format 1 must go on working with every install that it can, and refuse the others.
func TestFormatIsTheOldestThatIsSafe(t *testing.T) {
	for want, states := range map[string][]State{
		"1": {{Status: Verified}},
		"2": {
			{Restoring: Restoring{Stage: Held, Taken: time.Unix(1, 0).UTC()}},
			{Facts: manifests.Facts{EtcdResized: true}, EtcdPods: 3, Replacing: Replacing{Pod: "etcd-1", OldID: math.MaxUint64}},
			{Facts: manifests.Facts{InstallID: "id"}, Rotation: RotationPrepared},
		},
	} {
		for _, s := range states {
			s.Config = config.Default()
			files := s.Encode()
			if read, err := Decode(files, "test"); files[formatKey] != want || err != nil || !reflect.DeepEqual(*read, s) {
				t.Errorf("want format %s, and the same state back, from %v: %v", want, files, err)
			}
		}
	}
}
