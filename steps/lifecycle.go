package steps

import (
	"context"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/controlplane/pki"
	"github.com/karmada-install/karmada-install/internal/controlplane/rollout"
	"github.com/karmada-install/karmada-install/internal/controlplane/state"
	"github.com/karmada-install/karmada-install/internal/engine"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

// enter makes the run's first change: it takes the namespace's lock. ctx must last as long as the run.
func (s *session) enter(ctx context.Context) (err error) {
	if s.host, err = s.request.Host.WithRetries(engine.ShowProblem); err != nil {
		return err
	}
	namespace := s.config.Namespace()
	// Created, never applied: our label must mark only a namespace that we made.
	if s.survey.Namespace == nil {
		if _, err := s.host.CoreV1().Namespaces().Create(ctx, s.plan().Namespace(), metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("cannot create namespace %s: %w", namespace, err)
		}
	}
	if s.lock, err = state.Acquire(ctx, s.host, namespace, s.command, s.abandoned); err != nil {
		return err
	}
	current, err := state.Load(ctx, s.host, namespace)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(current, s.request.Stored) {
		return fault.Refusef("another run changed the install while this one was starting").Hintf("Run the same command again.")
	}
	s.observer = rollout.Observe(ctx, s.host, namespace, kube.Selector{Labels: manifests.Ours})
	return nil
}

// begin stores what the run intends, so that any machine can finish it.
func (s *session) begin(ctx context.Context, emit event.Sink) (err error) {
	namespace, stored := s.config.Namespace(), s.request.Stored
	if err := s.observer.Synced(ctx); err != nil {
		return err
	}
	if err := s.discardUnusedStorage(ctx); err != nil {
		return err
	}
	// New keys make a new install, whatever etcd holds. That is stored before they are.
	if stored != nil && s.keys[pki.EtcdCA].Cert == nil {
		if err := s.remember(ctx, (*state.State).ForgetData); err != nil {
			return err
		}
	}
	if s.keys, err = s.keys.WithRoots(s.config.Certificates.ValidityPeriod.Duration, time.Now()); err != nil {
		return err
	}
	if err := state.SaveKeys(ctx, s.host, namespace, s.keys); err != nil {
		return err
	}
	s.archives[s.config.KarmadaVersion] = s.archive.Packed
	if err := s.archives.Save(ctx, s.host, namespace, s.config.KarmadaVersion, s.record.Verified.Karmada); err != nil {
		return err
	}
	if s.upgrading && stored.Status == state.Verified && len(Changes(s.request)) > 0 {
		s.record.WayBack = &stored.Config
	}
	s.noteRebuiltImages(ctx, emit)
	s.record.Config = s.config.Lasting()
	if stored == nil || stored.Status != state.Verified || s.renewing || len(Changes(s.request)) > 0 {
		s.record.Status = state.Unfinished
		// An install finishes a renewal that was stopped, so the record of that must outlast it.
		if s.command != string(state.Install) || s.record.Operation != state.Renewal {
			s.record.Operation = state.Operation(s.command)
		}
	}
	return s.record.Save(ctx, s.host)
}

// conclude is the last step: all is verified.
func (s *session) conclude(ctx context.Context, progress *engine.Progress) error {
	err := s.remember(ctx, func(record *state.State) {
		record.Status, record.Operation, record.Verified, record.WayBack = state.Verified, "", state.VersionsOf(s.config), nil
	})
	if err != nil {
		return err
	}
	return s.writeFiles(progress.Emit)
}

func (s *session) finish(ctx context.Context, emit event.Sink, result *event.Result) {
	if s.lock != nil {
		defer s.lock.Release(ctx)
	}
	switch {
	case result.OK && s.command == "check":
		result.Summary = fmt.Sprintf("Nothing stands in the way of Karmada %s on %s.", s.config.KarmadaVersion, s.target())
	case result.OK:
		s.summarize(emit, result)
	case !result.Interrupted && s.observer != nil:
		if path, err := s.writeReport(ctx, result.Error); err != nil {
			emit.Warnf("No support report was saved: %v", err)
		} else {
			result.Outputs["report"] = path
		}
	}
}
