package controlplane

import (
	"context"
	"fmt"
	"reflect"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/karmadaapi"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// locked is what a run has while it holds the lock.
type locked struct {
	lock *state.Lock
	// client is the host, with requests that are retried through an outage.
	client   *kube.Cluster
	observer *rollout.Observer
	// karmada connects at the first call, which must come after the certificates are issued.
	karmada func() (*kube.Cluster, error)
}

// checkNoOtherRun refuses if a live run holds the lock.
func (in *Installation) checkNoOtherRun(ctx context.Context, emit event.Sink) (err error) {
	in.abandoned, err = state.Abandoned(ctx, in.Host, in.Config.Namespace(), emit)
	return err
}

// Lock makes the run's first change. ctx must last as long as the run.
func (in *Installation) Lock(ctx context.Context) error {
	client, err := in.Host.WithRetries(engine.ShowProblem)
	if err != nil {
		return err
	}
	namespace := in.Config.Namespace()
	// Created, never applied: the label must mark only a namespace that karmada-install made.
	if in.survey.Namespace == nil {
		if _, err := client.CoreV1().Namespaces().Create(ctx, in.Manifests().Namespace(), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("cannot create namespace %s: %w", namespace, err)
		}
	}
	lock, err := state.Acquire(ctx, client, namespace, in.Command, in.abandoned)
	if err != nil {
		return err
	}
	current, err := state.Load(ctx, client, namespace)
	if err == nil && !reflect.DeepEqual(current, in.Stored) && (current != nil || !in.unrecorded) {
		err = fault.Refusef("another run changed the install while this one was starting").Hintf("Run the same command again.")
	}
	if err != nil {
		lock.Release(context.WithoutCancel(ctx))
		return err
	}
	observer := rollout.Observe(ctx, client, namespace, kube.Selector{Labels: manifests.ManagedSelector})
	in.locked = &locked{lock: lock, client: client, observer: observer, karmada: sync.OnceValues(in.connectToKarmada)}
	return nil
}

func (in *Installation) connectToKarmada() (*kube.Cluster, error) {
	karmada, err := karmadaapi.Connect(in.client, in.Manifests())
	if err != nil {
		return nil, err
	}
	return karmada.WithRetries(engine.ShowProblem)
}

// Client is the host, with requests that are retried through an outage. It needs the lock.
func (in *Installation) Client() *kube.Cluster { return in.client }

// Unlock releases the lock, if the run has it.
func (in *Installation) Unlock(ctx context.Context) {
	if in.locked != nil {
		in.lock.Release(ctx)
	}
}
