//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases,
		benchCase{"kind", "from a Docker with only the node image to Karmada, beside kind and karmadactl init", 3, onKind("kind", 0, 2.5)},
		benchCase{"fleet", "the same with two members, beside karmadactl join", 3, onKind("fleet", 2, 2)},
	)
}

func onKind(name string, members int, goal float64) func(*session, int) error {
	return func(s *session, runs int) error {
		var ours, peer series
		defer func() { s.compare(name, ours, peer) }()
		for range runs {
			err := errors.Join(
				s.onFreshEngine(func(t trial) error { return ours.add(t.installOnKind(members)) }),
				s.onFreshEngine(func(t trial) error { return peer.add(t.byHandOnKind(members)) }))
			if err != nil {
				return err
			}
		}
		if err := errors.Join(ours.succeeded(), peer.succeeded()); err != nil {
			return err
		}
		s.atLeast(name+": faster", "%.2fx", peer.median()/ours.median(), 2, goal)
		return nil
	}
}

func (s *session) onFreshEngine(use func(trial) error) error {
	return s.onFreshLab(lab.Options{Kind: true}, func(t trial) error {
		if out, err := t.Command(t.ctx, "docker", "pull", lab.NodeImage).CombinedOutput(); err != nil {
			return fmt.Errorf("docker pull: %w: %s", err, out)
		}
		syscall.Sync()
		return use(t)
	})
}

func (t trial) installOnKind(members int) (sample, error) {
	// Restarts are counted through the lab's name for the host's kubeconfig.
	if err := os.Symlink(t.Path("home", ".karmada", "kind-karmada", "host.config"), t.Kubeconfig(lab.Host)); err != nil {
		return sample{}, err
	}
	return t.install("--kind", "--kind-image", lab.NodeImage, fmt.Sprint("--kind-members=", members))
}

// byHandOnKind types one command after another, and waits only where it must.
func (t trial) byHandOnKind(members int) (total sample, err error) {
	do := func(program string, args ...string) {
		if err == nil && total.code == 0 {
			var step sample
			step, err = t.observe(program, args...)
			step.seconds, step.peakMiB = total.seconds+step.seconds, max(total.peakMiB, step.peakMiB)
			total = step
		}
	}
	create := func(cluster, wait string) {
		do(t.cache.Kind(), "create", "cluster", "--name", cluster, "--image", lab.NodeImage, "--kubeconfig", t.Kubeconfig(cluster), wait)
	}
	// karmadactl init fails at once on a node that is not Ready, or that still has the taint for that.
	create(lab.Host, "--wait=5m")
	do("sh", "-c", `while kubectl --kubeconfig "$0" get nodes -o 'jsonpath={..taints}' | grep -q .; do sleep 0.2; done`, t.Kubeconfig(lab.Host))
	do(t.cache.Karmadactl(), slices.Concat(t.peerInit(), t.Flags())...)
	karmada := "--kubeconfig=" + t.Path("home", "data", "karmada-apiserver.config")
	for number := 1; number <= members; number++ {
		member := fmt.Sprint("member", number)
		create(member, "--wait=0s")
		// The kubeconfig's own address is a loopback one, which Karmada's pods cannot use.
		address, _ := t.Command(t.ctx, "docker", "inspect", "--format={{.NetworkSettings.Networks.kind.IPAddress}}", member+"-control-plane").Output()
		do("kubectl", "--kubeconfig", t.Kubeconfig(member), "config", "set-cluster", "kind-"+member, "--server=https://"+strings.TrimSpace(string(address))+":6443")
		do(t.cache.Karmadactl(), "join", member, karmada, "--cluster-kubeconfig", t.Kubeconfig(member))
	}
	if members > 0 {
		do("kubectl", karmada, "wait", "--for=condition=Ready", "clusters", "--all", "--timeout=4m")
	}
	return total, err
}
