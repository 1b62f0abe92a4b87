//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestPullRegistryFaults(t *testing.T) {
	e := newLab(t, lab.Options{})

	// containerd retries the first few by itself.
	busy := append(slices.Repeat([]blobFault{blobStatus(http.StatusTooManyRequests)}, 15), slices.Repeat([]blobFault{blobStatus(http.StatusBadGateway)}, 4)...)

	t.Run("cri retries and resumes", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		tap := s.tapBlob(s.enlarge(), append([]blobFault{blobCut}, busy...)...)
		s.pull("--pull-via", "cri").wantText("retrying after")
		if tap.resumedAt() < 3<<20 {
			t.Errorf("the layer was asked for with %q", tap.requests())
		}
	})

	t.Run("kubelet retries", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.tapBlob(s.enlarge(), busy...)
		s.pull("--pull-via", "kubelet").wantText("429 Too Many Requests")
	})

	t.Run("a missing tag does not wait for other downloads", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.tapBlob(s.enlarge(), slices.Repeat([]blobFault{blobPause(nil)}, 100)...)
		for _, program := range []string{"etcd", "karmada-aggregated-apiserver", "kube-controller-manager", "karmada-controller-manager"} {
			s.retag(s.ref("kube-apiserver"), s.ref(program))
		}
		missing := s.registry + "/karmada-scheduler:v0"
		s.tryPull("--karmada-scheduler-image", missing).wantCode(1).wantText(missing, "node1", "not found")
	})

	for _, route := range []string{"auto", "kubelet"} {
		fails := func(s *imageSet, image string, words ...string) {
			s.t.Helper()
			out := s.tryPull("--pull-via", route, "--karmada-scheduler-image", image).wantCode(1)
			for _, want := range append(words, image, "node1") {
				if failure := out.result().Error; !strings.Contains(failure.Cause+failure.Hint, want) {
					s.t.Errorf("want %q in %+v", want, failure)
				}
			}
			s.wantNoTraceOfPull(s.namespace, "node1")
		}
		t.Run(route+" names a permanent failure", func(t *testing.T) {
			s := e.in(t).newImageSet(lab.Registry)
			fails(s, s.registry+"/karmada-scheduler:v0", "not found", "--karmada-version")
			fails(s, strings.TrimPrefix(s.serveTLS(s.RegistryHandler()), "https://")+"/app:v1", "x509", "trust")
			fails(s, lab.HubIP+":1/app:v1", "connection refused")

			foreign := s.registry + "/foreign:v1"
			must(t, s.PushIndex(foreign, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{
				Add: s.randomImage(1000, "s390x"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: "s390x"}},
			})))
			fails(s, foreign, "no match for platform", "architecture")
		})
	}

	t.Run("an image of one wrong architecture is refused every time", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.push(s.ref("kube-apiserver"), s.randomImage(1000, "s390x"))
		for range 2 {
			s.tryPull().wantCode(1).wantText("the image is for s390x, and the node is " + runtime.GOARCH)
		}
	})

	// This is last, because the node stays full.
	t.Run("a full disk", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.enlarge()
		// A copy of the content store, on a disk with 4 MB to spare.
		const store = "/var/lib/containerd/io.containerd.content.v1.content"
		s.onNode("node1", "sh", "-ec", `mkdir -p /tmp/small
			mount -t tmpfs -o size=$(($(du -sk "$0" | cut -f1) + 4096))k tmpfs /tmp/small
			cp -a "$0/." /tmp/small
			mount --bind /tmp/small "$0"`, store)
		s.tryPull().wantCode(1).wantText("no space left on device", "node1", "Free some disk")
	})
}

func TestPullPrivateRegistry(t *testing.T) {
	e := newLab(t, lab.Options{})
	const password = "correct-horse-battery"
	e.interceptRegistry(func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			open := r.URL.Path != "/v2/" && !strings.HasPrefix(r.URL.Path, "/v2/set-")
			if _, given, _ := r.BasicAuth(); open || given == password {
				registry.ServeHTTP(w, r)
				return
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			http.Error(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "who are you"}]}`, http.StatusUnauthorized)
		})
	})
	withSecret := func(t *testing.T, password string) *imageSet {
		s := e.in(t).newImageSet(lab.Registry)
		s.kubectl(host, "create", "namespace", s.namespace)
		s.kubectl(host, "create", "secret", "docker-registry", "login", "-n", s.namespace,
			"--docker-server", lab.Registry, "--docker-username", "user", "--docker-password", password)
		return s
	}
	wantNoSecret := func(out *outcome, secret string) {
		out.t.Helper()
		if strings.Contains(out.stdout+out.stderr, secret) {
			out.t.Errorf("the password is in %s", out)
		}
	}

	for _, route := range []string{"cri", "kubelet"} {
		t.Run("a pull secret by "+route, func(t *testing.T) {
			wantNoSecret(withSecret(t, password).pull("--pull-via", route, "--image-pull-secrets", "login"), password)
		})
	}

	t.Run("a wrong password", func(t *testing.T) {
		s := withSecret(t, "wrong-horse")
		out := s.tryPull("--image-pull-secrets", "login").wantCode(1).wantText("401 Unauthorized", "node1", s.registry, "docker login")
		wantNoSecret(out, "wrong-horse")
	})

	t.Run("a credential helper", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		helper := s.writeFile("helpers/docker-credential-lab", fmt.Sprintf("#!/bin/sh\necho '{\"Username\": \"user\", \"Secret\": %q}'\n", password))
		config := s.writeFile("helped/config.json", fmt.Sprintf(`{"credHelpers": {%q: "lab"}}`, lab.Registry))
		s.environ = []string{"DOCKER_CONFIG=" + filepath.Dir(config), "PATH=" + filepath.Dir(helper) + ":" + os.Getenv("PATH")}
		wantNoSecret(s.run("images", "save", "private.tar", "--private-image-registry", s.registry), password)
		out := s.pull()
		wantPulled(out, "node1", s.ref("etcd"), "cri", event.PullDone)
		wantNoSecret(out, password)
	})

	t.Run("credentials that only the kubelet has", func(t *testing.T) {
		s := withSecret(t, password)
		s.eventually("the service account exists", func() error {
			patch := `{"imagePullSecrets": [{"name": "login"}]}`
			if out := s.tryKubectl(host, "patch", "serviceaccount", "default", "-n", s.namespace, "-p", patch); out.code != 0 {
				return fmt.Errorf("%s", out)
			}
			return nil
		})
		wantPulled(s.pull().wantText("trying the kubelet"), "node1", s.ref("etcd"), "kubelet", event.PullDone)
	})
}
