package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/tui/internal/text"
)

// Pulls holds every image on every node, each in the order first seen.
type Pulls struct {
	Images []*Image
	images map[string]*Image
	nodes  map[string]*node
}

// Image is one reference and its copies.
type Image struct {
	Name   string
	Copies []*Copy
	byNode map[string]*Copy
}

// Copy is one image on one node.
type Copy struct {
	Node, Route, Detail string
	State               event.PullState
	Bytes, Total        int64
	meter               meter
}

// node keeps a node's own totals, in which a shared layer counts once.
type node struct {
	bytes, total int64
	meter        meter
	copies       []*Copy
}

// Sum is the progress of any number of copies.
type Sum struct {
	// State is that of the most urgent copy.
	State        event.PullState
	Detail       string
	Present, Of  int
	Bytes, Total int64
	// Sized is set when every unfinished copy has a known size, so that Bytes of Total is exact.
	Sized bool
	// Rate is in bytes a second.
	Rate int64
}

// PullStopped is the state of a pull that was running when the run ended.
const PullStopped event.PullState = "stopped"

// byUrgency orders the states from the least to the most urgent.
var byUrgency = []event.PullState{
	event.PullCached, event.PullDone, event.PullQueued, PullStopped, event.PullUnpacking,
	event.PullDownloading, event.PullStalled, event.PullFailed,
}

// Urgency ranks a state: a higher one needs more attention.
func Urgency(state event.PullState) int { return slices.Index(byUrgency, state) }

// Present reports whether a state means that the image is on the node.
func Present(state event.PullState) bool { return state == event.PullDone || state == event.PullCached }

func (p *Pulls) apply(at time.Time, e event.Pull) {
	c := p.Copy(e.Image, e.Node)
	c.Route, c.Detail, c.State = text.Line(e.Route), text.Line(e.Detail), event.PullState(text.Line(string(e.State)))
	c.Bytes, c.Total = max(e.Bytes, 0), max(e.Total, 0)
	c.meter.read(at, c.Bytes)
	if n := p.nodes[c.Node]; e.NodeTotal > 0 || e.NodeBytes > 0 {
		n.bytes, n.total = max(e.NodeBytes, 0), max(e.NodeTotal, 0)
		n.meter.read(at, n.bytes)
	}
}

func (p *Pulls) stop() {
	for _, n := range p.nodes {
		n.meter = meter{}
		for _, c := range n.copies {
			if c.State == event.PullDownloading || c.State == event.PullUnpacking {
				c.State = PullStopped
			}
		}
	}
}

// Image returns an image by the name in its events.
func (p *Pulls) Image(name string) *Image {
	if p.images == nil {
		p.images, p.nodes = map[string]*Image{}, map[string]*node{}
	}
	if p.images[name] == nil {
		p.images[name] = &Image{Name: text.Line(name), byNode: map[string]*Copy{}}
		p.Images = append(p.Images, p.images[name])
	}
	return p.images[name]
}

// Copy returns a copy by the names in its events.
func (p *Pulls) Copy(imageName, nodeName string) *Copy {
	image, nodeName := p.Image(imageName), text.Line(nodeName)
	if image.byNode[nodeName] == nil {
		c := &Copy{Node: nodeName}
		image.byNode[nodeName], image.Copies = c, append(image.Copies, c)
		if p.nodes[nodeName] == nil {
			p.nodes[nodeName] = &node{}
		}
		p.nodes[nodeName].copies = append(p.nodes[nodeName].copies, c)
	}
	return image.byNode[nodeName]
}

// Nodes counts the nodes that images go to.
func (p *Pulls) Nodes() int { return len(p.nodes) }

// Routes lists the routes in use.
func (p *Pulls) Routes() []string {
	used := sets.New[string]()
	for _, n := range p.nodes {
		for _, c := range n.copies {
			used.Insert(c.Route)
		}
	}
	return sets.List(used.Delete(""))
}

// Sum covers the whole phase. It prefers a node's own totals to adding up its images.
func (p *Pulls) Sum(now time.Time) Sum {
	all := Sum{Sized: true}
	for _, n := range p.nodes {
		own := sum(now, n.copies)
		if n.total > 0 || n.bytes > 0 {
			own.Bytes, own.Total, own.Rate = n.bytes, n.total, n.meter.rate(now)
			own.Sized = own.Sized && n.total > 0
		}
		all.add(own)
	}
	all.Detail = ""
	return all
}

// Sum covers the image on all nodes.
func (i *Image) Sum(now time.Time) Sum { return sum(now, i.Copies) }

// Sum covers this copy alone.
func (c *Copy) Sum(now time.Time) Sum {
	s := Sum{State: c.State, Detail: c.Detail, Of: 1, Bytes: c.Bytes, Total: c.Total, Sized: c.Total > 0}
	if Present(c.State) {
		size := max(c.Bytes, c.Total)
		s.Present, s.Sized, s.Bytes, s.Total = 1, true, size, size
	}
	if c.State == event.PullDownloading {
		s.Rate = c.meter.rate(now)
	}
	return s
}

func sum(now time.Time, copies []*Copy) Sum {
	all := Sum{Sized: true}
	for _, c := range copies {
		all.add(c.Sum(now))
	}
	return all
}

func (s *Sum) add(more Sum) {
	if s.Of == 0 || Urgency(more.State) > Urgency(s.State) {
		s.State, s.Detail = more.State, more.Detail
	}
	s.Present += more.Present
	s.Of += more.Of
	s.Bytes += more.Bytes
	s.Total += more.Total
	s.Rate += more.Rate
	s.Sized = s.Sized && more.Sized
}

// Amount says how many bytes have arrived, and the total if it is known. It is empty if nothing was measured.
func (s Sum) Amount() string {
	switch {
	case s.Sized && s.Total > 0 && s.Present < s.Of:
		return text.Bytes(s.Bytes) + " / " + text.Bytes(s.Total)
	case s.Bytes > 0:
		return text.Bytes(s.Bytes)
	default:
		return ""
	}
}

// Speed is empty while no bytes arrive.
func (s Sum) Speed() string {
	if s.Rate <= 0 || s.Present == s.Of {
		return ""
	}
	return text.Bytes(s.Rate) + "/s"
}
