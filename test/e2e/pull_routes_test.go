//go:build e2e && linux

package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCorePullRoutes(t *testing.T) {
	e := newLab(t, lab.Options{})

	t.Run("cri shows exact bytes", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		resume := make(chan struct{})
		s.tapBlob(s.enlarge(), blobPause(resume))
		p := s.start(s.pullArgs()...)
		if pull := waitEvent(p, isPartway); pull.Bytes > 4<<20 {
			t.Errorf("the registry has sent 3 MiB, and the node is said to have %d bytes", pull.Bytes)
		}
		close(resume)
		out := p.wait().wantCode(0).wantText("root on the node")
		wantHonestBytes(out)
		if last := wantPulled(out, "node1", s.ref("kube-apiserver"), "cri", event.PullDone); last.Bytes != last.Total || last.Total < 8<<20 {
			t.Errorf("ended as %+v", last)
		}
		s.wantNoTraceOfPull(s.namespace, "node1")

		for _, pull := range lastPulls(s.pull(), "node1") {
			if pull.State != event.PullCached {
				t.Errorf("a second run ended as %+v", pull)
			}
		}
	})

	t.Run("a restricted namespace falls back to the kubelet", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.kubectl(host, "create", "namespace", s.namespace)
		s.kubectl(host, "label", "namespace", s.namespace, "pod-security.kubernetes.io/enforce=restricted")
		s.tryPull("--pull-via", "cri").wantCode(1).wantText("violates PodSecurity", "--pull-via")

		out := s.pull().wantText("falling back", "violates PodSecurity")
		if last := wantPulled(out, "node1", s.ref("etcd"), "kubelet", event.PullDone); last.Total != 0 {
			t.Errorf("the kubelet shows no bytes, yet: %+v", last)
		}
	})

	t.Run("none", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.tryPull("--pull-via", "none").wantCode(0)
		if slices.Contains(s.nodeImages("node1"), s.ref("etcd")) {
			t.Error("an image was pulled")
		}
	})
}

func TestPullAccess(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 2})

	t.Run("real images count their shared layer once", func(t *testing.T) {
		e := e.in(t)
		e.kubectl(host, "cordon", "node2")
		defer e.kubectl(host, "uncordon", "node2")
		out := e.run(append([]string{"images", "pull"}, e.flags()...)...).wantText("node2 is cordoned")
		wantHonestBytes(out)
		var apart, together int64
		for ref := range lastPulls(out, "node1") {
			last := wantPulled(out, "node1", ref, "cri", event.PullDone)
			if apart, together = apart+last.Total, max(together, last.NodeTotal); last.Total == 0 {
				t.Errorf("%s has no bytes", ref)
			}
		}
		if together >= apart || len(lastPulls(out, "node2")) > 0 {
			t.Errorf("node1 counts %d of %d bytes, and node2 got %v", together, apart, lastPulls(out, "node2"))
		}
	})

	t.Run("the socket serves its own node, and a relay the other", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.startOnNode("node2", s.pullArgs("--crds", s.Cache.CRDs(lab.KarmadaVersion), "--cri-socket", "/run/containerd/containerd.sock")...).wait().wantCode(0).
			wantText("reach node2 by the CRI, through --cri-socket", "reach node1 by the CRI, through a relay pod")
		s.wantImagesOn("node1", s.refs...)
		s.wantImagesOn("node2", s.unpinned()...)
		s.wantNoTraceOfPull(s.namespace, "node1", "node2")
	})

	t.Run("a relay image with no shell falls back to the kubelet", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		out := s.pull("--relay-image", lab.PauseImage).wantText("falling back")
		wantPulled(out, "node2", s.ref("kube-apiserver"), "kubelet", event.PullDone)
	})

	t.Run("a node that is cordoned during the pull delays nothing", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.enlarge()
		s.throttle("100kbit", "node2")
		p := s.start(s.pullArgs()...)
		waitEvent(p, func(pull event.Pull) bool { return pull.Node == "node2" && pull.State == event.PullDownloading })
		s.kubectl(host, "cordon", "node2")
		defer s.kubectl(host, "uncordon", "node2")
		p.wait().wantCode(0).wantText("Continuing without node2")
		s.wantImagesOn("node1", s.refs...)
		s.wantNoTraceOfPull(s.namespace, "node1", "node2")
	})
}

func TestPullInterruptions(t *testing.T) {
	e := newLab(t, lab.Options{})
	partway := func(t *testing.T) (*imageSet, *blobTap, *process, chan struct{}) {
		s, resume := e.in(t).newImageSet(lab.Registry), make(chan struct{})
		tap := s.tapBlob(s.enlarge(), blobPause(resume))
		p := s.start(s.pullArgs()...)
		waitEvent(p, isPartway)
		return s, tap, p, resume
	}

	t.Run("Ctrl+C leaves nothing", func(t *testing.T) {
		s, _, p, _ := partway(t)
		p.signal(os.Interrupt)
		p.wait().wantCode(130)
		s.wantNoTraceOfPull(s.namespace, "node1")
	})

	t.Run("after a kill the next run resumes and cleans up", func(t *testing.T) {
		s, tap, p, _ := partway(t)
		p.signal(syscall.SIGKILL)
		p.wait()
		if pods := s.kubectl(host, "get", "pods", "-n", s.namespace, "-o", "name"); !strings.Contains(pods, "relay") {
			t.Fatalf("the kill left no relay to clear: %q", pods)
		}
		s.pull()
		if tap.resumedAt() < 3<<20 {
			t.Errorf("the layer was asked for with %q", tap.requests())
		}
	})

	t.Run("a stall is shown, and the pull continues", func(t *testing.T) {
		_, _, p, resume := partway(t)
		waitEvent(p, func(pull event.Pull) bool { return pull.State == event.PullStalled && pull.Bytes >= 3<<20 })
		close(resume)
		wantHonestBytes(p.wait().wantCode(0))
	})

	t.Run("the pull survives a restart of the API server", func(t *testing.T) {
		s, tap, p, _ := partway(t)
		s.stop(lab.APIServerService(host))()
		wantPulled(p.wait().wantCode(0), "node1", s.ref("kube-apiserver"), "cri", event.PullDone)
		if tap.resumedAt() < 3<<20 {
			t.Errorf("the layer was asked for with %q", tap.requests())
		}
	})

	t.Run("a deleted relay is replaced", func(t *testing.T) {
		s, _, p, _ := partway(t)
		s.kubectl(host, "delete", "pods", "--all", "-n", s.namespace)
		out := p.wait().wantCode(0)
		wantPulled(out, "node1", s.ref("kube-apiserver"), "cri", event.PullDone)
		wantHonestBytes(out)
		s.wantNoTraceOfPull(s.namespace, "node1")
	})
}
