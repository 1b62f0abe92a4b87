//go:build linux

package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const controlAddress = "127.0.0.1:7000"

// A service is a process that the hub can stop and start again.
type service struct {
	command func() *exec.Cmd
	started func(pid int) error // optional
}

type process struct {
	cmd     *exec.Cmd
	stopped bool
	ended   chan struct{}
}

// The hub is process 1 of a lab.
type hub struct {
	*Lab
	services map[string]service
	failed   chan error

	mu        sync.Mutex
	processes map[string]*process
}

func (l *Lab) runHub() error {
	unix.CloseOnExec(lockFD)
	unix.CloseOnExec(lifelineFD)
	h := &hub{Lab: l, services: l.services(), failed: make(chan error), processes: map[string]*process{}}
	if l.Transient {
		go func() {
			_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
			h.failed <- errors.New("the lab's owner has ended")
		}()
	}
	go func() {
		h.failed <- inOrder(l.overrideNames, l.createBridge, l.createCgroups, l.writeDNSConfigs, l.writeAdmissionConfig, h.startAll, h.serveControl)
	}()
	return <-h.failed
}

// overrideNames points name lookups in the hub's mount namespace at the lab.
func (l *Lab) overrideNames() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("keep the hub's mounts to itself: %w", err)
	}
	for name, text := range map[string]string{
		"hosts":       "127.0.0.1 localhost\n" + HubIP + " " + strings.Join(standInHosts, " ") + "\n",
		"resolv.conf": "nameserver " + l.address(1).String() + "\n",
	} {
		if err := os.WriteFile(l.Path(name), []byte(text), 0o644); err != nil {
			return err
		}
		if err := bind(l.Path(name), "/etc/"+name, 0); err != nil {
			return err
		}
	}
	return nil
}

// startAll starts each program once what it needs answers, sparing it a back-off.
func (h *hub) startAll() error {
	if h.Kind {
		return inOrder(h.writeEngineCommands, func() error { return h.startServices(RegistryService, EngineService) })
	}
	ctx := context.Background()
	if err := h.startServices(etcdService, RegistryService); err != nil {
		return err
	}
	if err := await(ctx, func() error { return h.request(ctx, http.MethodGet, etcdURL+"/readyz") }); err != nil {
		return err
	}
	var clusters errgroup.Group
	for _, cluster := range h.Clusters() {
		clusters.Go(func() error { return h.startCluster(ctx, cluster) })
	}
	return clusters.Wait()
}

func (h *hub) startCluster(ctx context.Context, c Cluster) error {
	first := []string{APIServerService(c.Name)}
	for _, node := range c.Nodes {
		first = append(first, node.Name)
	}
	if err := h.startServices(first...); err != nil {
		return err
	}
	if err := h.awaitAPI(ctx, c.Name); err != nil {
		return err
	}
	if err := h.startServices(ControllersService(c.Name)); err != nil || len(c.Nodes) == 0 {
		return err
	}
	return h.startServices(SchedulerService(c.Name), DNSService(c.Name))
}

func (h *hub) startServices(names ...string) error {
	for _, name := range names {
		if err := h.startService(name); err != nil {
			return fmt.Errorf("start %s: %w", name, err)
		}
	}
	return nil
}

func (h *hub) startService(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.processes[name] != nil {
		return nil
	}
	service := h.services[name]
	p := &process{cmd: service.command(), ended: make(chan struct{})}
	if err := h.start(name, p.cmd); err != nil {
		return err
	}
	h.processes[name] = p
	go h.watch(name, p)
	if service.started == nil {
		return nil
	}
	return service.started(p.cmd.Process.Pid)
}

// watch ends the lab if a service ends unasked, so that no test runs on half of one.
func (h *hub) watch(name string, p *process) {
	err := p.cmd.Wait()
	close(p.ended)
	h.mu.Lock()
	defer h.mu.Unlock()
	if !p.stopped {
		h.failed <- fmt.Errorf("%s ended unasked: %w", name, err)
	}
}

func (h *hub) stopService(name string) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	p := h.processes[name]
	if p == nil {
		return nil
	}
	p.stopped = true
	delete(h.processes, name)
	if err := p.cmd.Process.Kill(); err != nil {
		return err
	}
	<-p.ended
	return os.RemoveAll(h.pidFile(name))
}

func (h *hub) serveControl() error {
	mux := http.NewServeMux()
	for verb, act := range map[string]func(string) error{"start": h.startService, "stop": h.stopService} {
		mux.HandleFunc("POST /"+verb+"/{service}", func(w http.ResponseWriter, r *http.Request) {
			name := r.PathValue("service")
			if _, known := h.services[name]; !known {
				http.Error(w, fmt.Sprintf("no service %q, only %v", name, slices.Sorted(maps.Keys(h.services))), http.StatusNotFound)
			} else if err := act(name); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	mux.HandleFunc("GET /{$}", func(http.ResponseWriter, *http.Request) {})
	return (&http.Server{Addr: controlAddress, Handler: mux, ReadHeaderTimeout: time.Minute}).ListenAndServe()
}
