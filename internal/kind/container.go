package kind

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	clusterLabel = "io.x-k8s.kind.cluster"
	roleLabel    = "io.x-k8s.kind.role"
	apiPort      = "6443/tcp"
)

// container is the part of an engine's inspect output that Docker, Podman and nerdctl share.
type container struct {
	ID    string
	Name  string
	State struct {
		Running, Paused bool
		StartedAt       string
	}
	Config struct {
		Labels map[string]string
	}
	// A stopped container has its ports only in the first of these, and nerdctl 1 only in the second.
	HostConfig      struct{ PortBindings portMap }
	NetworkSettings struct{ Ports portMap }
}

type portMap map[string][]struct{ HostPort string }

func (c container) name() string    { return strings.TrimPrefix(c.Name, "/") }
func (c container) cluster() string { return c.Config.Labels[clusterLabel] }
func (c container) role() string    { return c.Config.Labels[roleLabel] }
func (c container) running() bool   { return c.State.Running && !c.State.Paused }

// startedAt is zero where the engine does not say.
func (c container) startedAt() time.Time {
	started, _ := time.Parse(time.RFC3339Nano, c.State.StartedAt)
	return started
}

// published maps a port of the container, such as "6443/tcp", to the port on this machine.
func (c container) published() map[string]int32 {
	ports := map[string]int32{}
	for _, bindings := range []portMap{c.HostConfig.PortBindings, c.NetworkSettings.Ports} {
		for inside, outside := range bindings {
			for _, binding := range outside {
				if port, err := strconv.ParseUint(binding.HostPort, 10, 16); err == nil {
					ports[inside] = int32(port)
				}
			}
		}
	}
	return ports
}

func (c container) hostPorts() []int32 { return slices.Collect(maps.Values(c.published())) }

// nodePorts lists the NodePorts that have the same number on this machine.
func (c container) nodePorts() (ports []int32) {
	for inside, port := range c.published() {
		if inside != apiPort && inside == fmt.Sprint(port, "/tcp") {
			ports = append(ports, port)
		}
	}
	slices.Sort(ports)
	return ports
}

// containers lists the containers that have a label, stopped ones too. The label is KEY or KEY=VALUE.
func (e Engine) containers(ctx context.Context, label string) ([]container, error) {
	ids, err := e.output(ctx, "ps", "--all", "--quiet", "--filter", "label="+label)
	if err != nil || ids == "" {
		return nil, err
	}
	return e.inspect(ctx, strings.Fields(ids)...)
}

func (e Engine) inspect(ctx context.Context, ids ...string) ([]container, error) {
	out, err := e.output(ctx, append([]string{"container", "inspect"}, ids...)...)
	if err != nil {
		return nil, err
	}
	var found []container
	if err := json.Unmarshal([]byte(out), &found); err != nil {
		return nil, fmt.Errorf("%s inspect: %w", e, err)
	}
	slices.SortFunc(found, func(a, b container) int { return strings.Compare(a.name(), b.name()) })
	return found, nil
}

// LocalAddress is where this machine reaches the API server of a control-plane node, whose name only other containers can resolve.
func LocalAddress(ctx context.Context, node string) (address string, found bool) {
	if !strings.HasSuffix(node, controlPlaneSuffix) {
		return "", false
	}
	for _, engine := range installedEngines(ctx) {
		if matches, err := engine.inspect(ctx, "--", node); err == nil && len(matches) == 1 && matches[0].published()[apiPort] != 0 {
			return net.JoinHostPort(loopback, fmt.Sprint(matches[0].published()[apiPort])), true
		}
	}
	return "", false
}
