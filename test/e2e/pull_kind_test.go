//go:build e2e && linux

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestKindRoutes(t *testing.T) {
	e := newKindLab(t, lab.Options{})
	e.createKindCluster("nodes: [{role: control-plane}, {role: worker}]")
	e.kubectl(host, "taint", "node", controlPlaneNode, "node-role.kubernetes.io/control-plane-")

	t.Run("one download serves every node, and a second cluster needs none", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		resume := make(chan struct{})
		tap := s.tapBlob(s.enlarge(), blobPause(resume))
		p := s.start(s.pullArgs()...)
		for _, node := range []string{controlPlaneNode, workerNode} {
			waitEvent(p, func(pull event.Pull) bool { return pull.Node == node && isPartway(pull) })
		}
		close(resume)
		out := p.wait().wantCode(0).wantText("by kind load")
		wantHonestBytes(out)
		wantPulled(out, workerNode, s.ref("kube-apiserver"), "kind-load", event.PullDone)
		s.wantImagesOn(workerNode, s.unpinned()...)

		// New names stand for a second cluster: its nodes lack the images, and the cache has their blobs.
		again := &imageSet{env: s.env, namespace: s.namespace, registry: s.registry + "-again"}
		for _, ref := range s.refs {
			again.refs = append(again.refs, strings.Replace(ref, s.registry, again.registry, 1))
			s.retag(ref, again.refs[len(again.refs)-1])
		}
		again.pull("--pull-via", "kind-load")
		if len(tap.requests()) != 1 {
			t.Errorf("the layer was downloaded %d times", len(tap.requests()))
		}
	})

	t.Run("downloads are retried and resumed", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		tap := s.tapBlob(s.enlarge(), blobCut, blobStatus(http.StatusServiceUnavailable))
		s.pull("--pull-via", "kind-load").wantText("retrying after")
		if tap.resumedAt() < 3<<20 {
			t.Errorf("the layer was asked for with %q", tap.requests())
		}
	})

	t.Run("the digest of an index names the image afterwards", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		digest, err := s.Digest(lab.AlpineImage)
		must(t, err)
		pinned := lab.AlpineImage + "@" + digest.String()
		s.tryPull("--pull-via", "kind-load", "--karmada-scheduler-image", pinned).wantCode(0)
		s.wantImageRuns(workerNode, pinned)
	})

	t.Run("a missing tag", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.tryPull("--pull-via", "kind-load", "--karmada-scheduler-image", s.registry+"/absent:v1").wantCode(1).wantText("absent:v1", "manifest unknown")
	})

	t.Run("cri goes through exec", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.enlarge()
		out := s.pull("--pull-via", "cri").wantText("through docker exec")
		if last := wantPulled(out, workerNode, s.ref("kube-apiserver"), "cri", event.PullDone); last.Bytes < 8<<20 || strings.Contains(out.stdout, "falling back") {
			t.Errorf("ended as %+v in %s", last, out)
		}
	})

	t.Run("a registry that only the nodes know", func(t *testing.T) {
		s := e.in(t).newImageSet("mirrored.example")
		wantPulled(s.pull().wantText("falling back from kind load"), controlPlaneNode, s.ref("etcd"), "cri", event.PullDone)
	})

	for _, route := range []string{"kind-load", "cri"} {
		t.Run("a bundle by "+route, func(t *testing.T) {
			s := e.in(t).newImageSet(lab.Registry)
			s.enlarge()
			s.run("images", "save", "bundle.tar", "--private-image-registry", s.registry)
			s.stop(lab.RegistryService)
			wantPulled(s.pull("--bundle", "bundle.tar", "--pull-via", route), workerNode, s.ref("kube-apiserver"), route, event.PullDone)
		})
	}

	t.Run("a local cluster with the name of a remote one is left alone", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.onNode(workerNode, "sh", "-c", "rm /etc/machine-id; echo another >/etc/machine-id")
		s.tryPull("--pull-via", "kind-load").wantCode(3).wantText("another cluster of the same name")
		wantPulled(s.pull(), workerNode, s.ref("kube-apiserver"), "cri", event.PullDone)
	})
}
