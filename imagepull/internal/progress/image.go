package progress

import (
	"slices"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Image is the progress of one image on one node, which is shown as a row.
type Image struct {
	// Ref is the reference as the pods spell it.
	Ref string

	node     *Node
	route    config.Route
	state    event.PullState
	detail   string
	measured bool
	layers   []*layer
	sent     event.Pull

	fetched    chan struct{}
	wasFetched bool
}

// Node is the node that the row belongs to.
func (i *Image) Node() *Node { return i.node }

// Fetched is closed once the image is unpacking, which leaves the link free for another.
func (i *Image) Fetched() <-chan struct{} { return i.fetched }

// Queue assigns the image to a route.
func (i *Image) Queue(route config.Route) {
	i.node.change(func() { i.route, i.state, i.detail, i.measured = route, event.PullQueued, "", false })
}

// Set shows a state that comes with no byte counts.
func (i *Image) Set(state event.PullState, detail string) {
	i.node.change(func() { i.state, i.detail, i.measured = state, detail, false })
}

// Stall shows that the image makes no progress, and why.
func (i *Image) Stall(why string) { i.Set(event.PullStalled, why) }

// Measure shows the image as downloading. From here on its bytes decide whether it is stalled or unpacking.
func (i *Image) Measure() {
	i.node.change(func() {
		if i.node.silence() == 0 {
			i.node.lastMoved = time.Now()
		}
		i.state, i.detail, i.measured = event.PullDownloading, "", true
	})
}

// Size records the image's layers, once its manifest is known. A later route may pack the same
// image differently; the first layers are kept, so that no count goes backwards.
func (i *Image) Size(layers []ocispec.Descriptor) {
	i.node.change(func() {
		if i.layers != nil {
			return
		}
		for _, descriptor := range layers {
			if l := i.node.layerOf(descriptor); !slices.Contains(i.layers, l) {
				i.layers = append(i.layers, l)
			}
		}
	})
}

// Done records that the runtime has the image, and so all of its layers.
func (i *Image) Done() {
	i.node.change(func() {
		for _, l := range i.layers {
			l.have = l.size
		}
		i.state, i.detail, i.measured = event.PullDone, "", false
	})
}

// Bytes is how much of the image the node has.
func (i *Image) Bytes() int64 {
	i.node.mu.Lock()
	defer i.node.mu.Unlock()
	return i.event().Bytes
}

// Sized reports whether the image's layers are known.
func (i *Image) Sized() bool {
	i.node.mu.Lock()
	defer i.node.mu.Unlock()
	return i.layers != nil
}

func (i *Image) arrived() bool { return i.state == event.PullDone || i.state == event.PullCached }

func (i *Image) receiving() bool { return i.measured && i.event().State == event.PullDownloading }

func (i *Image) event() event.Pull {
	e := event.Pull{Node: i.node.Name, Image: i.Ref, Route: string(i.route), State: i.state, Detail: i.detail}
	for _, l := range i.layers {
		e.Bytes, e.Total = e.Bytes+l.have, e.Total+l.size
	}
	if i.measured && e.Total > 0 && e.Bytes == e.Total {
		e.State = event.PullUnpacking
	}
	return e
}
