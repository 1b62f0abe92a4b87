package cri

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	"github.com/containerd/containerd/v2/core/content"
	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/identity"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/imagepull/internal/progress"
	"github.com/karmada-install/karmada-install/internal/kube/pullerror"
)

// maxManifestSize separates the blobs that may be manifests from layers.
const maxManifestSize = 1 << 20

// meter reads a node's content store, which is the only place where a CRI pull shows its bytes.
// containerd has no events for downloads, so it polls, once for all of the node's images.
type meter struct {
	store *store
	node  *progress.Node
	arch  string

	mu           sync.Mutex
	measurements map[*measurement]bool
}

// measurement is what is known of one image's pull. The meter's lock guards it.
type measurement struct {
	image *progress.Image
	// sized is closed once the manifest is known.
	sized chan struct{}
	// abort stops the pull, with no retry.
	abort context.CancelCauseFunc

	inspected  map[digest.Digest]bool
	manifest   *ocispec.Manifest
	configured bool
	complete   map[digest.Digest]bool
}

func newMeasurement(image *progress.Image, abort context.CancelCauseFunc) *measurement {
	return &measurement{
		image: image, abort: abort, sized: make(chan struct{}),
		inspected: map[digest.Digest]bool{}, complete: map[digest.Digest]bool{},
	}
}

// follow updates a measurement until stop is called. That takes a last reading, because a pull may be quicker than a poll.
func (m *meter) follow(ctx context.Context, g *measurement) (stop func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.measurements[g] = true
	return func() {
		m.poll(ctx)
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.measurements, g)
	}
}

// poll takes one reading. A reading that fails is skipped: the pull itself reports a lost connection.
func (m *meter) poll(ctx context.Context) {
	m.mu.Lock()
	defer m.mu.Unlock()
	statuses, err := m.store.content.ListStatuses(ctx)
	if err != nil {
		return
	}
	offsets := map[digest.Digest]int64{}
	for _, status := range statuses {
		// Refs look like layer-sha256:… or layer-name@sha256:…, and Expected is left empty.
		id := digest.Digest(status.Ref[strings.LastIndexAny(status.Ref, "-@")+1:])
		offsets[id] = max(offsets[id], status.Offset)
	}
	for g := range m.measurements {
		if g.manifest == nil {
			m.findManifest(ctx, g)
		}
		if g.manifest != nil {
			m.readConfig(ctx, g)
			m.readLayers(ctx, g, offsets)
		}
	}
}

// findManifest looks among what the image's lease holds. That needs no access to the registry from here.
func (m *meter) findManifest(ctx context.Context, g *measurement) {
	resources, _ := m.store.leases().ListResources(ctx, leaseOf(g.image.Ref))
	for _, resource := range resources {
		id := digest.Digest(resource.ID)
		if resource.Type != "content" || g.inspected[id] {
			continue
		}
		var manifest ocispec.Manifest
		if !m.readJSON(ctx, id, &manifest) {
			continue
		}
		g.inspected[id] = true
		if len(manifest.Layers) > 0 {
			g.manifest = &manifest
			g.image.Size(manifest.Layers)
			close(g.sized)
			return
		}
	}
}

// readConfig checks the architecture, and counts the layers that are already unpacked:
// those are never fetched, and their blobs may have been deleted.
func (m *meter) readConfig(ctx context.Context, g *measurement) {
	var config ocispec.Image
	if g.configured || !m.readJSON(ctx, g.manifest.Config.Digest, &config) {
		return
	}
	g.configured = true
	// The runtime checks the platform only of an image that has an index.
	if config.Architecture != "" && m.arch != "" && config.Architecture != m.arch {
		g.abort(pullerror.Mark(pullerror.Platform, fmt.Errorf("the image is for %s, and the node is %s", config.Architecture, m.arch)))
	}
	chain := identity.ChainIDs(config.RootFS.DiffIDs)
	for i, layer := range g.manifest.Layers[:min(len(chain), len(g.manifest.Layers))] {
		if _, err := m.store.snapshots.Stat(ctx, chain[i].String()); err != nil {
			return
		}
		g.complete[layer.Digest] = true
	}
}

func (m *meter) readLayers(ctx context.Context, g *measurement, offsets map[digest.Digest]int64) {
	for _, layer := range g.manifest.Layers {
		offset, downloading := offsets[layer.Digest]
		if !downloading && !g.complete[layer.Digest] {
			_, err := m.store.content.Info(ctx, layer.Digest)
			g.complete[layer.Digest] = err == nil
		}
		if g.complete[layer.Digest] {
			offset = layer.Size
		}
		m.node.Advance(layer.Digest, offset)
	}
}

// readJSON reports whether the blob is there. A blob of another type leaves into unchanged.
func (m *meter) readJSON(ctx context.Context, id digest.Digest, into any) bool {
	info, err := m.store.content.Info(ctx, id)
	if err != nil || info.Size > maxManifestSize {
		return err == nil
	}
	data, err := content.ReadBlob(ctx, m.store.content, ocispec.Descriptor{Digest: id, Size: info.Size})
	if err == nil {
		_ = json.Unmarshal(data, into)
	}
	return err == nil
}
