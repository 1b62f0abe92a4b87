//go:build e2e && linux

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/random"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// An imageSet is an install's images as small stand-ins, under a path of their own and
// with a namespace of their own, so that many tests can share a lab.
type imageSet struct {
	*env
	namespace, registry string
	refs                []string
}

// newImageSet publishes a set. The webhook's image has a shell, like the real one.
func (e *env) newImageSet(registryHost string) *imageSet {
	e.t.Helper()
	name := "set-" + strings.ToLower(rand.Text()[:6])
	s := &imageSet{env: e, namespace: name, registry: registryHost + "/" + name}
	s.refs = strings.Fields(e.run("images", "list", "--private-image-registry", s.registry).stdout)
	for _, ref := range s.refs {
		e.push(ref, s.randomImage(10_000, runtime.GOARCH))
	}
	e.retag(lab.AlpineImage, s.ref("karmada-webhook"))
	return s
}

func (e *env) randomImage(size int64, arch string) v1.Image {
	e.t.Helper()
	image, err := random.Image(size, 1)
	must(e.t, err)
	config, err := image.ConfigFile()
	must(e.t, err)
	config.OS, config.Architecture = "linux", arch
	image, err = mutate.ConfigFile(image, config)
	must(e.t, err)
	return image
}

func (s *imageSet) ref(program string) string {
	return s.refs[slices.IndexFunc(s.refs, func(ref string) bool { return strings.Contains(ref, "/"+program+":") })]
}

// unpinned lists the images that every node gets. etcd's goes only where its data will be.
func (s *imageSet) unpinned() []string {
	return slices.DeleteFunc(slices.Clone(s.refs), func(ref string) bool { return ref == s.ref("etcd") })
}

// enlarge gives the API server's image one layer of about 8 MB, and returns its digest.
// That image is among the first, so its download never waits for others.
func (s *imageSet) enlarge() string {
	s.t.Helper()
	image := s.randomImage(8<<20, runtime.GOARCH)
	s.push(s.ref("kube-apiserver"), image)
	manifest, err := image.Manifest()
	must(s.t, err)
	return manifest.Layers[0].Digest.String()
}

func (s *imageSet) pullArgs(more ...string) []string {
	return append([]string{"images", "pull", "--namespace", s.namespace, "--private-image-registry", s.registry}, more...)
}

func (s *imageSet) tryPull(more ...string) *outcome {
	s.t.Helper()
	return s.try(s.pullArgs(more...)...)
}

// pull must bring every image onto the first node and leave nothing behind.
func (s *imageSet) pull(more ...string) *outcome {
	s.t.Helper()
	out := s.tryPull(more...).wantCode(0)
	first := "node1"
	if s.Kind {
		first = controlPlaneNode
	}
	s.wantImagesOn(first, s.refs...)
	s.wantNoTraceOfPull(s.namespace, first)
	wantHonestBytes(out)
	return out
}

func (e *env) wantImagesOn(node string, refs ...string) {
	e.t.Helper()
	present := e.nodeImages(node)
	for _, ref := range refs {
		if !slices.Contains(present, ref) {
			e.t.Errorf("%s lacks %s", node, ref)
		}
	}
}

func (e *env) wantNoTraceOfPull(namespace string, nodes ...string) {
	e.t.Helper()
	if pods := e.kubectl(host, "get", "pods", "-n", namespace, "-l", "karmada-install.io/pull", "-o", "name"); pods != "" {
		e.t.Errorf("pods are left: %s", pods)
	}
	for _, node := range nodes {
		if leases := e.onNode(node, "ctr", "-n", "k8s.io", "leases", "list", "-q"); strings.Contains(leases, "karmada-install") {
			e.t.Errorf("leases are left on %s: %s", node, leases)
		}
	}
}

// lastPulls is the final state of each image on a node.
func lastPulls(out *outcome, node string) map[string]event.Pull {
	last := map[string]event.Pull{}
	for _, pull := range eventsOf[event.Pull](out) {
		if pull.Node == node {
			last[pull.Image] = pull
		}
	}
	return last
}

func wantPulled(out *outcome, node, ref, route string, state event.PullState) event.Pull {
	out.t.Helper()
	last := lastPulls(out, node)[ref]
	if last.State != state || last.Route != route {
		out.t.Errorf("%s ended on %s as %+v, want %s by %s", ref, node, last, state, route)
	}
	return last
}

func wantHonestBytes(out *outcome) {
	out.t.Helper()
	seen := map[string]int64{}
	for _, pull := range eventsOf[event.Pull](out) {
		row := pull.Node + " " + pull.Image
		if pull.Bytes < seen[row] || pull.NodeBytes < seen[pull.Node] || pull.Bytes > pull.Total || pull.NodeBytes > pull.NodeTotal {
			out.t.Errorf("a count went backwards or past its total: %+v", pull)
		}
		seen[row], seen[pull.Node] = pull.Bytes, pull.NodeBytes
	}
}

// A blobTap is in front of the registry, and changes the answers to the requests for one blob.
type blobTap struct {
	mu     sync.Mutex
	ranges []string
}

// tapBlob answers the first requests for a blob with the given faults, one each.
func (e *env) tapBlob(digest string, faults ...blobFault) *blobTap {
	tap := new(blobTap)
	e.interceptRegistry(func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, digest) {
				if n := tap.note(r); n < len(faults) {
					faults[n](registry, w, r)
					return
				}
			}
			registry.ServeHTTP(w, r)
		})
	})
	return tap
}

func (t *blobTap) note(r *http.Request) (earlier int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ranges = append(t.ranges, r.Header.Get("Range"))
	return len(t.ranges) - 1
}

func (t *blobTap) requests() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.ranges)
}

// resumedAt is the offset that the last request asked for.
func (t *blobTap) resumedAt() (offset int64) {
	requests := t.requests()
	_, _ = fmt.Sscanf(requests[len(requests)-1], "bytes=%d-", &offset)
	return offset
}

type blobFault func(registry http.Handler, w http.ResponseWriter, r *http.Request)

func blobStatus(code int) blobFault {
	return func(_ http.Handler, w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// blobPause sends 3 MiB, and the rest only once resume is closed.
func blobPause(resume <-chan struct{}) blobFault {
	return func(registry http.Handler, w http.ResponseWriter, r *http.Request) {
		registry.ServeHTTP(&interruptedWriter{w, 3 << 20, func() {
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}}, r)
	}
}

// blobCut sends 3 MiB and drops the connection.
func blobCut(registry http.Handler, w http.ResponseWriter, r *http.Request) {
	registry.ServeHTTP(&interruptedWriter{w, 3 << 20, func() { panic(http.ErrAbortHandler) }}, r)
}

type interruptedWriter struct {
	http.ResponseWriter
	left      int
	interrupt func()
}

func (w *interruptedWriter) Write(p []byte) (int, error) {
	if w.left < 0 && w.interrupt != nil {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		w.interrupt()
		w.interrupt = nil
	}
	w.left -= len(p)
	return w.ResponseWriter.Write(p)
}

func isPartway(pull event.Pull) bool {
	return pull.State == event.PullDownloading && pull.Bytes >= 3<<20 && pull.Bytes < pull.Total
}
