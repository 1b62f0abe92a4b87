package progress

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/opencontainers/go-digest"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
)

func layerOf(name string, size int64) ocispec.Descriptor {
	return ocispec.Descriptor{Digest: digest.FromString(name), Size: size}
}

func TestCountsOnlyGrowAndSharedLayersCountOnce(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var events []event.Pull
		node := NewNode("n", func(body event.Body) { events = append(events, body.(event.Pull)) })
		var pool []ocispec.Descriptor
		for i := range 6 {
			pool = append(pool, layerOf(fmt.Sprint(i), 1+random.Int64N(1000)))
		}
		var rows []*Image
		layers, used := map[*Image][]ocispec.Descriptor{}, map[digest.Digest]int64{}
		for i := range 4 {
			row := node.Add(fmt.Sprint("image", i), config.RouteCRI, event.PullQueued)
			for range 1 + random.IntN(4) {
				layer := pool[random.IntN(len(pool))]
				layers[row], used[layer.Digest] = append(layers[row], layer), layer.Size
			}
			rows = append(rows, row)
		}
		for range 100 {
			switch row := rows[random.IntN(len(rows))]; random.IntN(5) {
			case 0:
				row.Size(layers[row])
			case 1:
				row.Measure()
			case 2:
				row.Queue(config.RouteKubelet)
			default:
				node.Advance(pool[random.IntN(len(pool))].Digest, random.Int64N(1200))
			}
		}
		for _, row := range rows {
			row.Size(layers[row])
			row.Done()
		}

		var last event.Pull
		byImage := map[string]int64{}
		for _, e := range events {
			if e.Bytes < byImage[e.Image] || e.NodeBytes < last.NodeBytes || e.Bytes > e.Total || e.NodeBytes > e.NodeTotal {
				t.Fatalf("seed %d: %+v after %+v", seed, e, last)
			}
			byImage[e.Image], last = e.Bytes, e
		}
		var want int64
		for _, size := range used {
			want += size
		}
		if last.NodeBytes != want || last.NodeTotal != want {
			t.Fatalf("seed %d: ended at %d of %d, want %d", seed, last.NodeBytes, last.NodeTotal, want)
		}
	}
}

func TestStates(t *testing.T) {
	const queued, downloading, stalled = event.PullQueued, event.PullDownloading, event.PullStalled
	layer := layerOf("a", 100)
	for name, c := range map[string]struct {
		play func(*Node, *Image)
		want []event.PullState
	}{
		"a silence is a stall until bytes come again": {
			func(node *Node, row *Image) {
				row.Measure()
				time.Sleep(20 * time.Second)
				node.Advance(layer.Digest, 10)
			},
			[]event.PullState{queued, downloading, stalled, downloading},
		},
		"a slow but steady link is no stall": {
			func(node *Node, row *Image) {
				row.Measure()
				for i, gap := range []int{12, 20, 25, 25} {
					time.Sleep(time.Duration(gap) * time.Second)
					node.Advance(layer.Digest, int64(i+1))
				}
			},
			[]event.PullState{queued, downloading},
		},
		"a long unpacking is no stall": {
			func(node *Node, row *Image) {
				row.Measure()
				node.Advance(layer.Digest, layer.Size)
				time.Sleep(time.Hour)
			},
			[]event.PullState{queued, downloading, event.PullUnpacking},
		},
		"a pull that shows no bytes is never called stalled": {
			func(_ *Node, row *Image) {
				row.Set(downloading, "")
				time.Sleep(time.Hour)
			},
			[]event.PullState{queued, downloading},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var states []event.PullState
				node := NewNode("n", func(body event.Body) { states = append(states, body.(event.Pull).State) })
				row := node.Add("image", config.RouteCRI, queued)
				row.Size([]ocispec.Descriptor{layer})
				ctx, stop := context.WithCancel(t.Context())
				var reporting sync.WaitGroup
				reporting.Go(func() { node.Report(ctx) })
				c.play(node, row)
				time.Sleep(time.Second)
				stop()
				reporting.Wait()
				if got := slices.Compact(states); !slices.Equal(got, c.want) {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		})
	}
}
