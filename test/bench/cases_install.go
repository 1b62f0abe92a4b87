//go:build linux

package main

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

const (
	times = "%.1fx"
	// medianOf runs make a median. Later runs only look for our worst, so the peer sits them out.
	medianOf = 5
)

func init() {
	cases = append(cases,
		benchCase{"present", "install with the images present, then run again", 10, imagesPresent},
		benchCase{"link50", "install on empty nodes over 50 Mbit/s", 3, fastLink},
		benchCase{"link5", "install on empty nodes over 5 Mbit/s, with the default timeout", 1, slowLink},
		benchCase{"unpullable", "fail on an image that does not exist", 1,
			failure("unpullable", "no-such-tag", "--karmada-apiserver-image=registry.k8s.io/kube-apiserver:no-such-tag")},
		benchCase{"crash", "fail on an API server that exits at once", 1,
			failure("crash", "no-such-flag", "--karmada-apiserver-extra-args=--no-such-flag=1")},
		benchCase{"help", "print --help", 30, help},
	)
}

// A duel runs the two installers in turn, each on a fresh lab.
type duel struct {
	name       string
	prepare    func(trial) error
	flags      []string
	afterOurs  func(trial) error // optional
	ours, peer series
}

func (d *duel) run(s *session, runs int) error {
	defer func() { s.compare(d.name, d.ours, d.peer) }()
	for round := range runs {
		if err := s.onFreshLab(lab.Options{}, d.ourTurn); err != nil {
			return err
		}
		if round >= medianOf {
			continue
		}
		if err := s.onFreshLab(lab.Options{}, d.peersTurn); err != nil {
			return err
		}
	}
	return nil
}

func (d *duel) ourTurn(t trial) error {
	if err := d.prepare(t); err != nil {
		return err
	}
	if err := d.ours.add(t.install(d.flags...)); err != nil || d.afterOurs == nil {
		return err
	}
	return d.afterOurs(t)
}

func (d *duel) peersTurn(t trial) error {
	if err := d.prepare(t); err != nil {
		return err
	}
	return d.peer.add(t.peer(d.flags...))
}

func imagesPresent(s *session, runs int) error {
	var reruns series
	d := duel{name: "present", prepare: trial.preload, afterOurs: func(t trial) error { return reruns.add(t.install()) }}
	err := d.run(s, runs)
	s.compare("rerun", reruns, nil)
	if err := errors.Join(err, d.ours.succeeded(), d.peer.succeeded(), reruns.succeeded()); err != nil {
		return err
	}
	peer := d.peer.median()
	s.atLeast(fmt.Sprintf("present: faster, median of %d", len(d.peer)), times, peer/d.ours[:len(d.peer)].median(), 6.5, 8)
	s.atLeast(fmt.Sprintf("present: faster, our worst of %d", len(d.ours)), times, peer/d.ours.worst(), 5.5, 7)
	s.atMost("present: pod restarts", "%.0f", float64(d.ours.restarts()), 0, 0)
	s.atMost("present: peak memory", "%.0f MiB", d.ours.peakMiB(), 90, 64)
	s.atLeast("rerun: faster than the peer's install", times, peer/reruns.median(), 70, 100)
	return nil
}

func throttled(mbit int) func(trial) error {
	return func(t trial) error { return t.Throttle(t.ctx, fmt.Sprint(mbit, "mbit")) }
}

func fastLink(s *session, runs int) error {
	const mbit = 50
	d := duel{name: "link50", prepare: throttled(mbit)}
	if err := errors.Join(d.run(s, runs), d.ours.succeeded(), d.peer.succeeded()); err != nil {
		return err
	}
	transfer := func(run sample) float64 { return float64(run.pulledBytes()) * 8 / (mbit * 1e6) }
	overhead := d.ours.values(func(run sample) float64 { return (run.result().PullSeconds/transfer(run) - 1) * 100 })
	s.atMost("link50: whole run over bytes / rate", "%.1f s", median(d.ours.values(func(run sample) float64 { return run.seconds - transfer(run) })), 12, 8)
	s.atLeast("link50: faster", times, d.peer.median()/d.ours.median(), 1, 1)
	s.atMost("link50: pull phase over bytes / rate", "%.1f%%", median(overhead), 8, 5)
	s.atMost("link50: peak memory", "%.0f MiB", d.ours.peakMiB(), 100, 64)
	return nil
}

func slowLink(s *session, runs int) error {
	d := duel{name: "link5", prepare: throttled(5)}
	if err := d.run(s, runs); err != nil {
		return err
	}
	s.atMost("link5: failed runs", "%.0f", float64(len(d.ours.failed())), 0, 0)
	return nil
}

// failure times how soon each gives up when given flag. We must name the culprit.
func failure(name, culprit, flag string) func(*session, int) error {
	return func(s *session, runs int) error {
		d := duel{name: name, prepare: trial.preload, flags: []string{flag}}
		if err := d.run(s, runs); err != nil {
			return err
		}
		for _, run := range d.ours {
			if run.code != 1 || !strings.Contains(run.complaint(), culprit) {
				return fmt.Errorf("exit code %d and %q do not blame %s", run.code, run.complaint(), culprit)
			}
		}
		if len(d.peer.failed()) < len(d.peer) {
			return errors.New("karmadactl did not fail, so there is nothing to compare")
		}
		s.atLeast(name+": cause named sooner", times, d.peer.median()/d.ours.median(), 8, 15)
		return nil
	}
}

func help(s *session, runs int) error {
	var ours, peer series
	for range runs {
		err := errors.Join(
			ours.add(measure(exec.CommandContext(s.ctx, s.installer, "--help"))),
			peer.add(measure(exec.CommandContext(s.ctx, s.cache.Karmadactl(), "--help"))))
		if err != nil {
			return err
		}
	}
	s.compare("help", ours, peer)
	if err := errors.Join(ours.succeeded(), peer.succeeded()); err != nil {
		return err
	}
	s.atLeast("help: faster", "%.2fx", peer.median()/ours.median(), 1, 1)
	return nil
}
