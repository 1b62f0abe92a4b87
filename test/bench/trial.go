//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// A session is one run of the benchmark.
type session struct {
	report
	ctx       context.Context
	cache     lab.Cache
	installer string
}

func newSession(ctx context.Context) (*session, error) {
	if err := lab.Usable(); err != nil {
		return nil, err
	}
	cache, err := lab.DefaultCache()
	if err != nil {
		return nil, err
	}
	installer, err := lab.Installer()
	if err != nil {
		return nil, err
	}
	return &session{ctx: ctx, cache: cache, installer: installer}, cache.Setup(ctx, os.Stderr)
}

// A trial is a fresh lab, and a user with an empty home.
type trial struct {
	*lab.Lab
	*session
}

// onFreshLab starts a lab, calls use and removes the lab.
func (s *session) onFreshLab(options lab.Options, use func(trial) error) error {
	options.Transient = true
	l, err := lab.Up(s.ctx, fmt.Sprint("bench-", os.Getpid()), options, os.Stderr)
	if err != nil {
		return err
	}
	if err = os.Mkdir(l.Path("home"), 0o700); err == nil {
		err = use(trial{l, s})
	}
	return errors.Join(err, lab.Down(l.Name))
}

func (t trial) preload() error {
	images := append(lab.CoreImages(), lab.AlpineImage)
	if err := t.Preload(t.ctx, "node1", images...); err != nil {
		return err
	}
	// Images that were there before are on disk, and in the status that the kubelet reports every ten seconds.
	syscall.Sync()
	for range 120 {
		listed, err := t.Command(t.ctx, "kubectl", "get", "node/node1", "-o", "jsonpath={.status.images[*].names}").Output()
		if err != nil || !slices.ContainsFunc(images, func(image string) bool { return !strings.Contains(string(listed), image) }) {
			return err
		}
		time.Sleep(time.Second)
	}
	return errors.New("the node's status does not list the preloaded images")
}

// ours measures an installer command, such as "install" with more flags after it.
func (t trial) ours(args ...string) (sample, error) {
	return t.observe(t.installer, append(slices.Clone(args), "--progress", "json")...)
}

func (t trial) install(flags ...string) (sample, error) {
	return t.ours(slices.Concat([]string{"install", "--yes"}, t.Flags(), flags)...)
}

// peer measures karmadactl init.
func (t trial) peer(flags ...string) (sample, error) {
	return t.observe(t.cache.Karmadactl(), slices.Concat(t.peerInit(), t.Flags(), flags)...)
}

func (t trial) peerInit() []string {
	return []string{"init", "--karmada-data", t.Path("home", "data"), "--karmada-pki", t.Path("home", "pki")}
}

func (t trial) observe(program string, args ...string) (sample, error) {
	cmd := t.Command(t.ctx, program, args...)
	cmd.Env = append(cmd.Env, "HOME="+t.Path("home"), "XDG_CACHE_HOME="+t.Path("home", ".cache"))
	result, err := measure(cmd)
	if err != nil {
		return result, err
	}
	result.restarts, err = t.restarts()
	fmt.Fprintf(os.Stderr, "  %s: %.1f s, exit code %d, %d restarts\n", filepath.Base(program), result.seconds, result.code, result.restarts)
	return result, err
}

func (t trial) restarts() (int, error) {
	config, err := t.RESTConfig(t.Kubeconfig(lab.Host))
	if err != nil {
		return 0, err
	}
	pods, err := coreclient.NewForConfigOrDie(config).Pods("").List(t.ctx, metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	restarts := 0
	for _, pod := range pods.Items {
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			restarts += int(container.RestartCount)
		}
	}
	return restarts, nil
}
