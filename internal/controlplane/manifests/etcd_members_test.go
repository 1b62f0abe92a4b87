package manifests

import (
	"cmp"
	"reflect"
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
			set := Builder{Config: &c, Facts: Facts{EtcdResized: true, EtcdNodes: []string{"a", "b", "c", "d", "e"}[:members]}}.ChangingEtcd(2)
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
