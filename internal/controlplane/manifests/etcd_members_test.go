package manifests

import (
	"cmp"
	"reflect"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

func TestAResizedEtcdHasTheSamePodsAtAnySize(t *testing.T) {
	for _, mode := range []config.StorageMode{config.HostPath, config.PVC} {
		var first *appsv1.StatefulSet
		for _, members := range []int32{1, 3, 5} {
			c := config.Default()
			c.Etcd.Local.StorageMode, c.Etcd.Local.Replicas = mode, members
			set := Builder{Config: &c, Facts: Facts{History: History{EtcdResized: true}, EtcdNodes: []string{"a", "b", "c", "d", "e"}[:members]}}.ChangingEtcd(2)
			if first = cmp.Or(first, set); !reflect.DeepEqual(first, set) {
				t.Errorf("on %s, %d members have another StatefulSet than one", mode, members)
			}
		}
	}
}

func TestParseEtcdMember(t *testing.T) {
	for pod, valid := range map[string]bool{"etcd-0": true, "etcd-12": true, "1": false, "etcd-01": false, "etcd--1": false, "etcd-+1": false, "": false} {
		if _, err := ParseEtcdMember(pod); (err == nil) != valid {
			t.Errorf("%q gets %v", pod, err)
		}
	}
}

func TestAnUpgradeDoesNotRestartARestoredEtcd(t *testing.T) {
	before, after := config.Default(), config.Default()
	before.MoveTo("v1.17.0")
	after.Etcd.Local.Version = before.Lasting().Etcd.Local.Version // as an upgrade keeps it
	facts := Facts{History: History{EtcdSeed: EtcdSeed{Database: "seed"}.WithImageOf(&before)}}
	restored, upgraded := Builder{Config: &before, Facts: facts}, Builder{Config: &after, Facts: facts}
	if !reflect.DeepEqual(restored.Pod(config.NameEtcd), upgraded.Pod(config.NameEtcd)) {
		t.Error("etcd's pod changes")
	}
	if slices.Contains(upgraded.Images(), before.HelperImage()) {
		t.Errorf("the upgrade needs %s", before.HelperImage())
	}
}
