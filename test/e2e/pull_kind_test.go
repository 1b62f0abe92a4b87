//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/karmada-install/karmada-install/internal/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// useStandInDocker puts testdata/docker first on the path, and passes lab nodes off as the given containers.
func (e *env) useStandInDocker(containers map[string]string) {
	e.t.Helper()
	script, err := os.ReadFile("testdata/docker")
	must(e.t, err)
	folder := filepath.Dir(e.writeFile("engine/docker", string(script)))
	must(e.t, os.Mkdir(filepath.Join(folder, "containers"), 0o755))
	e.environ = append(e.environ, "ENGINE="+folder, "GOARCH="+runtime.GOARCH, "KIND_EXPERIMENTAL_PROVIDER=docker", "PATH="+folder+":"+os.Getenv("PATH"))
	for node, container := range containers {
		enter := e.NodeCommand(e.t.Context(), node, "env")
		e.writeFile("engine/nodes/"+container, strings.Join(append(enter.Args, enter.Env[0]), " "))
		e.kubectl(host, "patch", "node", node, "-p", fmt.Sprintf(`{"spec": {"providerID": "kind://docker/karmada/%s"}}`, container))
	}
}

func (e *env) engineCalls() string {
	calls, _ := os.ReadFile(filepath.Join(e.home, "engine/calls"))
	return string(calls)
}

func TestKindRoutes(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 2})
	e.useStandInDocker(map[string]string{"node1": "karmada-control-plane", "node2": "karmada-worker"})
	e.writeFile("engine/containers/karmada-control-plane", "")
	e.writeFile("engine/containers/karmada-worker", "")
	for _, node := range []string{"node1", "node2"} {
		must(t, e.Preload(t.Context(), node, lab.PauseImage))
	}

	t.Run("one download feeds every node, and a second cluster needs none", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		resume := make(chan struct{})
		tap := s.tapBlob(s.enlarge(), blobPause(resume))
		p := s.start(s.pullArgs()...)
		for _, node := range []string{"node1", "node2"} {
			waitEvent(p, func(pull event.Pull) bool { return pull.Node == node && isPartway(pull) })
		}
		close(resume)
		out := p.wait().wantCode(0).wantText("by kind load")
		wantHonestBytes(out)
		wantPulled(out, "node2", s.ref("kube-apiserver"), "kind-load", event.PullDone)
		s.wantImagesOn("node2", s.unpinned()...)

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
		s.wantImageRuns("node2", pinned)
	})

	t.Run("an image that only the engine has", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		const built = "docker.io/mine/scheduler:dev"
		s.writeFile("engine/saved.name", built+"\n")
		must(t, tarball.WriteToFile(filepath.Join(s.home, "engine/saved.tar"), name.MustParseReference(built), s.randomImage(50_000, runtime.GOARCH)))
		s.tryPull("--pull-via", "kind-load", "--karmada-scheduler-image", built).wantCode(0)
		s.wantImagesOn("node2", built)
	})

	t.Run("a missing tag", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.tryPull("--pull-via", "kind-load", "--karmada-scheduler-image", s.registry+"/absent:v1").wantCode(1).wantText("absent:v1", "manifest unknown")
	})

	t.Run("cri goes through exec", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		s.enlarge()
		out := s.pull("--pull-via", "cri").wantText("through docker exec")
		if last := wantPulled(out, "node2", s.ref("kube-apiserver"), "cri", event.PullDone); last.Bytes < 8<<20 || strings.Contains(out.stdout, "falling back") {
			t.Errorf("ended as %+v in %s", last, out)
		}
	})

	t.Run("a registry that only the nodes know", func(t *testing.T) {
		s := e.in(t).newImageSet("mirrored.example")
		for _, node := range []string{"node1", "node2"} {
			s.onNode(node, "cp", "-r", "/etc/containerd/certs.d/docker.io", "/etc/containerd/certs.d/mirrored.example")
		}
		wantPulled(s.pull().wantText("falling back from kind load"), "node1", s.ref("etcd"), "cri", event.PullDone)
	})

	for _, route := range []string{"kind-load", "cri"} {
		t.Run("a bundle by "+route, func(t *testing.T) {
			s := e.in(t).newImageSet(lab.Registry)
			s.enlarge()
			s.run("images", "save", "bundle.tar", "--private-image-registry", s.registry)
			s.stop(lab.RegistryService)
			wantPulled(s.pull("--bundle", "bundle.tar", "--pull-via", route), "node2", s.ref("kube-apiserver"), route, event.PullDone)
		})
	}

	t.Run("a local namesake of a remote cluster is left alone", func(t *testing.T) {
		s := e.in(t).newImageSet(lab.Registry)
		other, err := os.ReadFile(filepath.Join(s.home, "engine/nodes/karmada-control-plane"))
		must(t, err)
		s.writeFile("engine/nodes/karmada-worker", string(other))
		s.tryPull("--pull-via", "kind-load").wantCode(3).wantText("another cluster of the same name")
		wantPulled(s.pull(), "node2", s.ref("kube-apiserver"), "cri", event.PullDone)
	})
}

func TestKindFlagCreatesAndReusesACluster(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.useStandInDocker(map[string]string{"node1": "karmada-control-plane"})
	admin, err := os.ReadFile(e.Kubeconfig(host))
	must(t, err)
	e.writeFile("engine/admin.conf", string(admin))
	server, err := url.Parse(e.restConfig(host).Host)
	must(t, err)
	e.writeFile("engine/endpoint", server.Hostname()+"\t"+server.Port())
	e.mapPortToNode("node1", "31000")
	e.environ = append(e.environ, "KUBECONFIG=")

	hang := e.writeFile("engine/hang", "")
	p := e.startInstall("--kind", "--port", "31000")
	waitEvent(p, func(notice event.Notice) bool { return notice.Text == "kind: Starting control-plane" })
	p.signal(os.Interrupt)
	p.wait().wantCode(130)
	must(t, os.Remove(hang))

	out := e.install("--kind", "--port", "31000").wantText("starting it afresh")
	wantPulled(out, "node1", lab.EtcdImage, "kind-load", event.PullDone)
	if address := e.restConfig(karmada).Host; address != "https://127.0.0.1:31000" || !strings.Contains(e.engineCalls(), "--publish=127.0.0.1:31000:31000/TCP") {
		t.Errorf("Karmada is at %s after these calls:\n%s", address, e.engineCalls())
	}
	e.kubectl(karmada, "get", "clusters")

	e.install("--kind")
	e.tryInstall("--kind", "--port", "31001").wantCode(3).wantText("does not map port 31001")
	if created := strings.Count(e.engineCalls(), "\nrun "); created != 2 || e.restConfig(karmada).Host != "https://127.0.0.1:31000" {
		t.Errorf("the cluster was created %d times, and Karmada is at %s", created, e.restConfig(karmada).Host)
	}
	if _, err := os.Stat(filepath.Join(e.home, ".kube")); err == nil {
		t.Error("~/.kube was touched")
	}
}

// mapPortToNode does what the engine's --publish would.
func (e *env) mapPortToNode(name, port string) {
	e.t.Helper()
	node, err := e.Node(name)
	must(e.t, err)
	listener, err := e.Listen(net.JoinHostPort("127.0.0.1", port))
	must(e.t, err)
	e.t.Cleanup(func() { listener.Close() })
	carry := func(from net.Conn) {
		defer from.Close()
		if to, err := e.Dial(e.t.Context(), "tcp", net.JoinHostPort(node.IP.String(), port)); err == nil {
			go func() {
				_, _ = io.Copy(to, from)
				to.Close()
			}()
			_, _ = io.Copy(from, to)
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go carry(conn)
		}
	}()
}
