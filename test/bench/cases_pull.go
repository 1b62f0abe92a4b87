//go:build linux

package main

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases,
		benchCase{"pull-link", "pull onto one node and onto three, over 20 Mbit/s each", 1, pullOverSlowLinks},
		benchCase{"pull-large", "pull, save and load an image of 2 GiB", 1, pullLargeImage},
		benchCase{"pull-nodes", "pull onto 10 and onto 100 simulated nodes", 1, pullOntoManyNodes},
	)
}

func (t trial) pull(flags ...string) (sample, error) {
	return t.ours(slices.Concat([]string{"images", "pull"}, t.Flags(), flags)...)
}

func pullOverSlowLinks(s *session, runs int) error {
	const megabits = 20
	var one, three series
	var use []float64
	for range runs {
		for nodes, results := range map[int]*series{1: &one, 3: &three} {
			err := s.onFreshLab(lab.Options{Nodes: nodes}, func(t trial) error {
				run, busy, err := t.pullThrottled(fmt.Sprint(megabits, "mbit"))
				if nodes == 1 {
					use = append(use, 100*8*float64(run.pulledBytes())/(megabits*1e6*busy.Seconds()))
				}
				return results.add(run, err)
			})
			if err != nil {
				return err
			}
		}
	}
	s.compare("pull-link, 1 node", one, nil)
	s.compare("pull-link, 3 nodes", three, nil)
	if err := errors.Join(one.succeeded(), three.succeeded()); err != nil {
		return err
	}
	s.atLeast("pull-link: image bytes, of the link's rate", "%.1f%%", median(use), 90, 93)
	s.atMost("pull-link: three nodes against one", "%.2fx", three.median()/one.median(), 1.2, 1.1)
	return nil
}

// pullThrottled also returns the time from the registry's first byte to the last that a node received.
func (t trial) pullThrottled(rate string) (run sample, busy time.Duration, err error) {
	// Every working node has the pause image.
	for _, node := range t.Clusters()[0].Nodes {
		if err := t.Preload(t.ctx, node.Name, lab.PauseImage); err != nil {
			return run, 0, err
		}
	}
	if err := errors.Join(t.Throttle(t.ctx, rate), t.Stop(t.ctx, lab.RegistryService)); err != nil {
		return run, 0, err
	}
	var first atomic.Pointer[time.Time]
	registry := t.RegistryHandler()
	server, err := t.ServeRegistry(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/v2/") {
			first.CompareAndSwap(nil, new(time.Now()))
		}
		registry.ServeHTTP(w, r)
	}))
	if err != nil {
		return run, 0, err
	}
	defer server.Close()
	run, err = t.pull()
	var most int64
	for _, e := range run.events {
		if pull, ok := e.Body.(event.Pull); ok && pull.NodeBytes > most {
			most, busy = pull.NodeBytes, e.Time.Sub(*first.Load())
		}
	}
	return run, busy, err
}

func pullLargeImage(s *session, runs int) error {
	const large = lab.Registry + "/large:v1"
	var pulled, saved, loaded series
	for range runs {
		err := s.onFreshLab(lab.Options{Nodes: 2}, func(t trial) error {
			if err := t.pushNoise(large, 2<<30); err != nil {
				return err
			}
			image, bundle := "--karmada-scheduler-image="+large, t.Path("bundle.tar")
			// node2 stays empty until the bundle's turn.
			kubectl := func(args ...string) error { return t.Command(t.ctx, "kubectl", args...).Run() }
			return errors.Join(
				kubectl("cordon", "node2"),
				pulled.add(t.pull(image)),
				saved.add(t.ours(slices.Concat([]string{"images", "save", bundle, image}, t.Flags())...)),
				kubectl("uncordon", "node2"),
				loaded.add(t.pull(image, "--bundle", bundle, "--relay-image", lab.AlpineImage)),
			)
		})
		if err != nil {
			return err
		}
	}
	s.compare("pull-large, cri", pulled, nil)
	s.compare("pull-large, save", saved, nil)
	s.compare("pull-large, bundle", loaded, nil)
	all := slices.Concat(pulled, saved, loaded)
	s.atMost("pull-large: peak memory", "%.0f MiB", all.peakMiB(), 150, 100)
	return all.succeeded()
}

// pushNoise publishes an image with one file of random bytes.
func (t trial) pushNoise(ref string, size int64) error {
	file, err := os.Create(t.Path("noise.tar.gz"))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	stored, _ := gzip.NewWriterLevel(file, gzip.NoCompression)
	archive := tar.NewWriter(stored)
	if err := archive.WriteHeader(&tar.Header{Name: "noise", Size: size, Mode: 0o644}); err != nil {
		return err
	}
	_, err = io.CopyN(archive, rand.NewChaCha8([32]byte{}), size)
	if err := errors.Join(err, archive.Close(), stored.Close(), file.Close()); err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(file.Name())
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return err
	}
	return t.Push(ref, image)
}

func pullOntoManyNodes(s *session, runs int) error {
	var ten, hundred series
	var tunnels int
	for range runs {
		for count, results := range map[int]*series{10: &ten, 100: &hundred} {
			err := s.onFreshLab(lab.Options{}, func(t trial) error {
				nodes, err := t.simulateNodes(count)
				if err != nil {
					return err
				}
				defer nodes.stop()
				err = results.add(t.pull("--pull-via", "cri"))
				served, most := nodes.tunnelCounts()
				if tunnels = max(tunnels, most); err == nil && served < count {
					return fmt.Errorf("only %d of %d nodes were reached", served, count)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	s.compare("pull-nodes, 10", ten, nil)
	s.compare("pull-nodes, 100", hundred, nil)
	s.atMost("pull-nodes: time, 100 against 10", times, hundred.median()/ten.median(), 10, 5)
	s.atMost("pull-nodes: memory, 100 against 10", times, hundred.peakMiB()/ten.peakMiB(), 10, 2)
	s.atMost("pull-nodes: most tunnels open at once", "%.0f", float64(tunnels), 32, 32)
	return errors.Join(ten.succeeded(), hundred.succeeded())
}
