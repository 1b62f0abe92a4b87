//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/creack/pty"
	"github.com/hinshun/vt10x"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases, benchCase{"apps", "apps, trace and the home screen with 200 simulated members and 10,000 bindings, beside kubectl get", 5, largeFleet})
}

const simulatedMembers = 200

func largeFleet(s *session, runs int) error {
	return s.onFreshLab(lab.Options{Members: 1, MemberNodes: 1}, func(t trial) error {
		fleet, err := t.newSimulatedFleet()
		if err != nil {
			return err
		}
		var emptyTraces, traces, fewApps, manyApps, listings series
		repeat := func(measure func() error) (err error) {
			for range runs {
				err = errors.Join(err, measure())
			}
			return err
		}
		// Both programs get Karmada's kubeconfig, so that neither pays for a port-forward.
		ours := func(args ...string) (sample, error) {
			return t.observe(t.installer, append(args, "--kubeconfig", fleet.kubeconfig)...)
		}
		trace := func() (sample, error) { return ours("trace", "deployment/web", "-n", namespaceWith(1)) }
		for _, step := range []func() error{
			func() error { return repeat(func() error { return emptyTraces.add(trace()) }) },
			func() error { return errors.Join(fleet.addMembers(simulatedMembers), fleet.addWorkloads(0, 1000)) },
			func() error { return repeat(func() error { return fewApps.add(ours("apps")) }) },
			func() error { return fleet.addWorkloads(1000, 10000) },
			func() error {
				return repeat(func() error {
					return errors.Join(manyApps.add(ours("apps")), traces.add(trace()),
						listings.add(t.observe("kubectl", "--kubeconfig", fleet.kubeconfig, "get", "resourcebindings", "-A", "-o", "json")))
				})
			},
		} {
			if err := step(); err != nil {
				return err
			}
		}
		s.compare("apps1000", fewApps, nil)
		s.compare("apps10000", manyApps, nil)
		s.row("apps10000", "kubectl get", listings)
		s.compare("trace-empty", emptyTraces, nil)
		s.compare("trace10000", traces, nil)
		if err := errors.Join(emptyTraces.succeeded(), traces.succeeded(), fewApps.succeeded(), manyApps.succeeded(), listings.succeeded()); err != nil {
			return err
		}
		s.atMost("apps: over kubectl get resourcebindings", times, manyApps.median()/listings.median(), 1.5, 1)
		s.atMost("apps: 10,000 bindings over 1,000", times, manyApps.median()/fewApps.median(), 10, 10)
		s.atMost("apps: peak memory", "%.0f MiB", manyApps.peakMiB(), 200, 200)
		s.atMost("trace: over an empty fleet", times, traces.median()/emptyTraces.median(), 2, 2)
		return t.measureHomeScreen(fleet)
	})
}

// measureHomeScreen times each key until the screen changes, with all workloads listed. Then it counts Karmada's requests while nothing happens.
func (t trial) measureHomeScreen(fleet *simulatedFleet) error {
	cmd := t.Command(t.ctx, t.installer, "status", "--watch")
	cmd.Env = append(cmd.Env, "HOME="+t.Path("home"), "TERM=xterm-256color", "LC_ALL=C.UTF-8", "CI=")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 160, Rows: 45})
	if err != nil {
		return err
	}
	defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() }()
	screen := vt10x.New(vt10x.WithSize(160, 45))
	go func() {
		for output := bufio.NewReader(terminal); screen.Parse(output) == nil; {
		}
	}()
	press := func(key string, done func(now string) bool) (float64, error) {
		began := time.Now()
		_, err := terminal.WriteString(key)
		for err == nil && !done(screen.String()) {
			if time.Sleep(time.Millisecond); time.Since(began) > 2*time.Minute {
				err = fmt.Errorf("after %q, the home screen stays at:\n%s", key, screen)
			}
		}
		return float64(time.Since(began).Microseconds()) / 1000, err
	}
	shows := func(text string) func(string) bool {
		return func(now string) bool { return strings.Contains(now, text) }
	}
	for _, step := range [][2]string{{"", "10001 workloads"}, {"/deployment/", "keep the filter"}, {"\r", "enter trace"}} {
		if _, err := press(step[0], shows(step[1])); err != nil {
			return err
		}
	}
	time.Sleep(15 * time.Second) // the one search of the members for leftover copies ends
	before, err := fleet.requestsForWorkloads()
	if err != nil {
		return err
	}
	var delays []float64
	for range 100 {
		shown := screen.String()
		delay, err := press("\x1b[B", func(now string) bool { return now != shown })
		if err != nil {
			return err
		}
		delays = append(delays, delay)
		time.Sleep(200 * time.Millisecond)
	}
	after, err := fleet.requestsForWorkloads()
	slices.Sort(delays)
	t.atMost("home: a key, median of 100", "%.0f ms", median(delays), 50, 50)
	t.atMost("home: a key, 95th percentile", "%.0f ms", delays[94], 50, 50)
	t.atMost("home: requests for workloads meanwhile", "%.0f", after-before, 0, 0)
	return err
}
