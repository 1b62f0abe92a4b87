// Package progress tracks one node's images on any route, and reports their progress as events.
package progress

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

// Interval is how often byte counts are read and reported.
const Interval = 200 * time.Millisecond

// containerd counts in steps of 1 MiB, so a slow link is silent for many seconds.
const shortestStall = 15 * time.Second

// Node tracks the images of one node. Its counts only grow, and a layer that images share counts once.
// It is safe for concurrent use.
type Node struct {
	Name string

	emit event.Sink

	mu         sync.Mutex
	rows       []*Image
	layers     map[digest.Digest]*layer
	lastMoved  time.Time
	longestGap time.Duration
}

type layer struct{ size, have int64 }

// NewNode returns a Node with no images.
func NewNode(name string, emit event.Sink) *Node {
	return &Node{Name: name, emit: emit, layers: map[digest.Digest]*layer{}}
}

// StartQueued returns a Node whose images are all queued for one route. It reports until ctx ends.
func StartQueued(ctx context.Context, name string, refs []string, route config.Route, emit event.Sink) *Node {
	n := NewNode(name, emit)
	for _, ref := range refs {
		n.Add(ref, route, event.PullQueued)
	}
	go n.Report(ctx)
	return n
}

// Add creates and reports the row of an image.
func (n *Node) Add(ref string, route config.Route, state event.PullState) *Image {
	row := &Image{Ref: ref, node: n, route: route, state: state, fetched: make(chan struct{})}
	n.change(func() { n.rows = append(n.rows, row) })
	return row
}

// Pending lists the images that are not yet on the node.
func (n *Node) Pending() []*Image {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.rows), (*Image).arrived)
}

// Advance records that the node has the first bytes of a layer. The next report carries it.
func (n *Node) Advance(id digest.Digest, bytes int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	l, known := n.layers[id]
	if !known || min(bytes, l.size) <= l.have {
		return
	}
	l.have = min(bytes, l.size)
	n.longestGap = max(n.longestGap, n.silence())
	n.lastMoved = time.Now()
}

// Silence is how long the node has been downloading without a new byte.
func (n *Node) Silence() time.Duration {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.silence()
}

// Report sends the byte counts as they change, until ctx ends.
func (n *Node) Report(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) { n.change(func() {}) }, Interval)
}

func (n *Node) silence() time.Duration {
	if slices.ContainsFunc(n.rows, (*Image).receiving) {
		return time.Since(n.lastMoved)
	}
	return 0
}

// change applies an update, and sends the rows that have changed.
func (n *Node) change(update func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	update()

	var nodeBytes, nodeTotal int64
	for _, l := range n.layers {
		nodeBytes, nodeTotal = nodeBytes+l.have, nodeTotal+l.size
	}
	// Layers queue behind each other, so only the whole node can be said to stall.
	stallAfter := min(max(shortestStall, 2*n.longestGap), 4*shortestStall)
	stalled := n.silence() > stallAfter
	for _, row := range n.rows {
		e := row.event()
		if e.State == event.PullUnpacking && !row.wasFetched {
			row.wasFetched = true
			close(row.fetched)
		}
		if stalled && row.receiving() {
			e.State, e.Detail = event.PullStalled, fmt.Sprintf("no new data for over %s", stallAfter.Round(time.Second))
		}
		if e != row.sent {
			row.sent = e
			e.NodeBytes, e.NodeTotal = nodeBytes, nodeTotal
			n.emit(e)
		}
	}
}

func (n *Node) layerOf(descriptor ocispec.Descriptor) *layer {
	if n.layers[descriptor.Digest] == nil {
		n.layers[descriptor.Digest] = &layer{size: descriptor.Size}
	}
	return n.layers[descriptor.Digest]
}
