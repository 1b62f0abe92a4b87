package state

import (
	"math"
	"reflect"
	"slices"
	"strconv"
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

func TestAStateIsReadAsItWasWritten(t *testing.T) {
	for _, s := range []State{
		{Status: Verified, ConsumersOutdated: true},
		{Restoring: Restoring{Stage: Held, Taken: time.Unix(1, 0).UTC()}},
		{Facts: manifests.Facts{History: manifests.History{EtcdResized: true}}, EtcdPods: 3, Replacing: Replacing{Pod: "etcd-1", OldID: math.MaxUint64}},
		{Facts: manifests.Facts{History: manifests.History{InstallID: "id"}}, Rotation: RotationPrepared},
	} {
		s.Config = config.Default()
		files := s.Encode()
		if read, err := Decode(files, "test"); files[formatKey] != strconv.Itoa(Format) || err != nil || !reflect.DeepEqual(*read, s) {
			t.Errorf("want the newest format, and the same state back, from %v: %v", files, err)
		}
	}
}
