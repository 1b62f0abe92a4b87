//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestPullLimits(t *testing.T) {
	newLab(t, lab.Options{}).runCases(
		labCase{"a rate limit says what to do, and takes Docker's credentials", pullPastRateLimit},
		labCase{"the kubelet route notices a stall", pullStallsInKubelet},
		labCase{"a pull leaves the pods of a join alone", pullBesideJoin},
	)
}

func pullPastRateLimit(e *env) {
	s := e.newImageSet(lab.Registry)
	const password = "correct-horse-battery"
	e.interceptRegistry(func(registry http.Handler) http.Handler {
		// As on Docker Hub, anyone gets a token, and the limit depends on whose it is.
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, given, _ := r.BasicAuth()
			switch authorization := r.Header.Get("Authorization"); {
			case r.URL.Path == "/token":
				fmt.Fprintf(w, `{"token": "of-%[1]s", "access_token": "of-%[1]s"}`, given+r.PostFormValue("password"))
			case authorization == "Bearer of-"+password, r.URL.Path != "/v2/" && !strings.Contains(r.URL.Path, s.namespace+"/karmada-scheduler/"):
				registry.ServeHTTP(w, r)
			case authorization == "":
				w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+lab.Registry+`/token",service="lab"`)
				w.WriteHeader(http.StatusUnauthorized)
			default:
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})
	})
	s.environ = []string{"DOCKER_CONFIG=" + filepath.Dir(e.writeFile("limited/config.json", "{}"))}
	pull := s.start(s.pullArgs()...)
	waitEvent(pull, func(pull event.Pull) bool { return holdsAll(pull.Detail, []string{"docker login", "429"}) })
	e.writeFile("limited/config.json", fmt.Sprintf(`{"auths": {%q: {"username": "user", "password": %q}}}`, lab.Registry, password))
	wantPulled(pull.wait().wantCode(0), "node1", s.ref("karmada-scheduler"), "cri", event.PullDone)
}

func pullStallsInKubelet(e *env) {
	s, resume := e.newImageSet(lab.Registry), make(chan struct{})
	s.tapBlob(s.enlarge(), blobPause(resume))
	pull := s.start(s.pullArgs("--pull-via", "kubelet")...)
	waitEvent(pull, func(pull event.Pull) bool {
		return pull.State == event.PullStalled && strings.Contains(pull.Detail, "reported nothing")
	})
	close(resume)
	pull.wait().wantCode(0)
}

func pullBesideJoin(e *env) {
	s := e.newImageSet(lab.Registry)
	s.namespace = e.scratchNamespace()
	for name, labels := range map[string]string{"of-a-join": ",karmada-install.io/pull-owner=join-east", "left-over": ""} {
		e.kubectl(host, "-n", s.namespace, "run", name, "--image=none", "--labels=karmada-install.io/pull=pull"+labels)
	}
	s.tryPull().wantCode(0)
	e.wantSame("the pods", "pod/of-a-join", e.kubectl(host, "-n", s.namespace, "get", "pods", "-o", "name"))
}

func TestPullLeavesOutAFullNode(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 2, MaxPods: map[string]int{"node2": 1}})
	e.kubectl(host, "run", "filler", "--image", lab.AlpineImage, "--overrides", `{"spec": {"nodeName": "node2"}}`, "--command", "--", "sleep", "86400")
	e.kubectl(host, "wait", "pod/filler", "--for=condition=Ready", "--timeout=4m")
	for _, route := range []string{"auto", "kubelet"} {
		s := e.newImageSet(lab.Registry)
		s.pull("--pull-via", route).wantText("Continuing without node2, which now has no room")
	}
}
