package etcd

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/etcdapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// Connect reaches a local etcd at its pods, and an external one through a pod that runs until done is called.
func Connect(ctx context.Context, host *kube.Cluster, m manifests.Builder) (client *etcdapi.Client, done func(), err error) {
	if !m.Config.Etcd.IsExternal() {
		if client, err = etcdapi.Connect(host, m); err != nil {
			return nil, nil, err
		}
		return client, client.Close, nil
	}
	job := m.EtcdRelayJob(strings.ToLower(rand.Text()[:6]))
	deleteRelay := func() {
		deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), kube.RequestTimeout)
		defer cancel()
		_ = host.Delete(deleting, job)
	}
	pod, err := startRelay(ctx, host, m, job)
	if err == nil {
		client, err = etcdapi.ConnectExternal(ctx, host, m, pod)
	}
	if err != nil {
		deleteRelay()
		return nil, nil, fmt.Errorf("cannot reach the external etcd from a pod of the host: %w", err)
	}
	return client, func() { client.Close(); deleteRelay() }, nil
}

func startRelay(ctx context.Context, host *kube.Cluster, m manifests.Builder, job *batchv1.Job) (pod string, err error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(m.Config.Timeout.Duration(), time.Hour))
	defer cancel()
	latest := &rollout.LatestStatus{}
	pod, err = rollout.Observe(ctx, host, job.Namespace, kube.Selector{Labels: manifests.ManagedSelector}).StartJob(ctx, job, latest)
	if errors.Is(err, context.DeadlineExceeded) {
		return "", fault.New("the pod did not start: %s", latest.Cause()).Hintf("%s", latest.Hint)
	}
	return pod, err
}
