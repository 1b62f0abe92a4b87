package state

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// The other machine's clock may be ahead or behind, so only a renewal shows that its run is alive.
func TestOtherRunIsJudgedByItsRenewals(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, 0, time.Hour} {
		for _, alive := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				lease := &coordinationv1.Lease{
					ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: Name, ResourceVersion: "1"},
					Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("theirs"), RenewTime: &metav1.MicroTime{Time: began.Add(skew)}},
				}
				host := &kube.Cluster{Interface: fake.NewSimpleClientset(lease)}
				if alive {
					time.AfterFunc(renewInterval, func() {
						lease.ResourceVersion = "2"
						_, _ = host.CoordinationV1().Leases("ns").Update(t.Context(), lease, metav1.UpdateOptions{})
					})
				}
				abandoned, err := Abandoned(t.Context(), host, "ns", func(event.Body) {})
				if (abandoned == nil) != alive || strings.Contains(fmt.Sprint(err), "in progress: theirs") != alive || time.Since(began) > leaseDuration {
					t.Errorf("skew %s, alive %t: got %v, %v after %s", skew, alive, abandoned, err, time.Since(began))
				}
			})
		}
	}
}

func TestLockKeepsOthersOutAndStopsWorkOnceLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, host := t.Context(), &kube.Cluster{Interface: fake.NewSimpleClientset()}
		lock, err := Acquire(ctx, host, "ns", "install", nil)
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Release(ctx)
		if _, err := Acquire(ctx, host, "ns", "install", nil); !strings.Contains(fmt.Sprint(err), "another run") {
			t.Errorf("a second run got %v", err)
		}
		err = lock.Guard(ctx, func(guarded context.Context) error {
			if time.Sleep(time.Hour); guarded.Err() != nil {
				t.Error("the lock was lost for no reason")
			}
			_ = host.CoordinationV1().Leases("ns").Delete(ctx, Name, metav1.DeleteOptions{})
			<-guarded.Done()
			return guarded.Err()
		})
		if !strings.Contains(fmt.Sprint(err), "lost its lock") {
			t.Errorf("got %v", err)
		}
	})
}
