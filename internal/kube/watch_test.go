package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

func TestMain(m *testing.M) {
	runtime.ErrorHandlers = nil // they pace themselves by the real clock, which is decades ahead of synctest's
	m.Run()
}

// podServer is a Lister that a test drives by hand.
type podServer struct {
	watches chan *watch.FakeWatcher

	mu       sync.Mutex
	list     corev1.PodList
	refusal  error
	requests []string
}

func newPodServer(version string, names ...string) *podServer {
	s := &podServer{watches: make(chan *watch.FakeWatcher, 1)}
	s.hold(version, names...)
	return s
}

func podAt(version, name string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

func (s *podServer) hold(version string, names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: version}}
	for _, name := range names {
		s.list.Items = append(s.list.Items, *podAt(version, name))
	}
}

func (s *podServer) List(context.Context, metav1.ListOptions) (*corev1.PodList, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, "list")
	return s.list.DeepCopy(), s.refusal
}

func (s *podServer) Watch(_ context.Context, options metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, "watch from "+options.ResourceVersion)
	watcher := watch.NewFake()
	s.watches <- watcher
	return watcher, nil
}

func TestWatchCacheContinuesAfterACutAndAnExpiredVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := newPodServer("1", "a")
		watched := Watch[*corev1.Pod](t.Context(), server, Selector{})
		seen := make(chan error, 1)
		go func() {
			seen <- Until(t.Context(), func() (bool, error) {
				_, found := watched.Get("", "awaited")
				return found, nil
			}, watched)
		}()
		want := func(names string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for _, pod := range watched.Items() {
				got = append(got, pod.Name)
			}
			if fmt.Sprint(got) != names {
				t.Fatalf("holds %v, want %s", got, names)
			}
		}

		watcher := <-server.watches
		watcher.Add(podAt("2", "b"))
		want("[a b]")
		watcher.Stop()

		watcher = <-server.watches
		watcher.Delete(podAt("3", "a"))
		want("[b]")
		server.hold("9", "awaited") // b went and another came, in the history that is lost
		watcher.Error(&apierrors.NewResourceExpired("too old resource version").ErrStatus)

		watcher = <-server.watches
		watcher.Add(podAt("10", "c"))
		want("[awaited c]")
		time.Sleep(time.Hour)
		if err := <-seen; err != nil || !slices.Equal(server.requests, []string{"list", "watch from 1", "watch from 2", "list", "watch from 9"}) {
			t.Errorf("got %v after %q", err, server.requests)
		}
	})
}

func TestUntilFailsOnlyOnARefusalThatNoRetryFixes(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no"))
	for refusal, want := range map[error]error{forbidden: forbidden, apierrors.NewServiceUnavailable("starting"): context.DeadlineExceeded} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			server := newPodServer("1")
			server.refusal = refusal
			if err := Synced(ctx, Watch[*corev1.Pod](ctx, server, Selector{})); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}
