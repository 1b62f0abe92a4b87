package kind

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

const lastNodePort = 32767

// CreateOptions are what Create needs to know besides the settings.
type CreateOptions struct {
	// Port is the host's NodePort, which has the same number on this machine.
	Port int32
	// Image has no Ref if no cluster is new.
	Image NodeImage
	// NewHost is set if the host is to be created.
	NewHost bool
}

// Plan refuses what cannot work, before anything is created. port is the wanted NodePort, or zero.
func (s *ClusterSet) Plan(ctx context.Context, port int32) (plan CreateOptions, err error) {
	if err := s.Inspect(ctx); err != nil {
		return plan, err
	}
	for _, member := range s.Members() {
		if member.Requested && member.Exists() && !member.CreatedByInstaller() {
			return plan, fault.Refusef("a kind cluster named %s exists, and karmada-install has no record of creating it", member.Name).
				WithCommand("Choose another --kind-name, or delete that cluster with all its data", member.RemoveCommand())
		}
	}
	plan.NewHost = s.Host().IsNew()
	if plan.NewHost {
		plan.Port, err = s.freePort(port)
	} else {
		plan.Port, err = s.Host().checkExisting(port)
	}
	if err == nil && slices.ContainsFunc(s.Clusters, (*Cluster).IsNew) {
		plan.Image, err = s.Engine.chooseImage(ctx, s.settings.KindImage)
	}
	return plan, err
}

func (c *Cluster) checkExisting(port int32) (int32, error) {
	var workers int32
	for _, node := range c.nodes {
		if node.role() == "worker" {
			workers++
		}
	}
	if wanted := c.set.settings.KindWorkers; wanted != 0 && wanted != workers {
		return 0, fault.Refusef("the kind cluster %s has %d workers, and kind cannot change that to %d", c.Name, workers, wanted).
			Hintf("Leave out --kind-workers, or create another cluster with --kind-name.")
	}
	mapped := c.controlPlane().nodePorts()
	switch {
	case port == 0 && len(mapped) > 0:
		return mapped[0], nil
	case len(mapped) == 0:
		return 0, fault.Refusef("the kind cluster %s exists, and maps no NodePort to this machine", c.Name).
			Hintf("Create another with --kind-name, or leave out --kind and name this one with --context.")
	case !slices.Contains(mapped, port):
		return 0, fault.Refusef("the kind cluster %s exists, and does not map port %d to this machine", c.Name, port).
			Hintf("Leave out --port, or create another cluster with --kind-name.")
	}
	return port, nil
}

func (s *ClusterSet) freePort(wanted int32) (int32, error) {
	if wanted != 0 {
		if err := s.whyTaken(wanted); err != nil {
			return 0, fault.Refusef("port %d is taken on this machine: %v", wanted, err).Hintf("Choose another --port, or leave it out.")
		}
		return wanted, nil
	}
	for port := int32(config.DefaultPort); port <= lastNodePort; port++ {
		if s.whyTaken(port) == nil {
			return port, nil
		}
	}
	return 0, fault.Refusef("no port from %d to %d is free on this machine", config.DefaultPort, lastNodePort).Hintf("Choose a free NodePort with --port.")
}

// whyTaken also counts the port of a stopped cluster, which could otherwise never start again.
func (s *ClusterSet) whyTaken(port int32) error {
	for _, node := range s.all {
		if !slices.Contains(node.hostPorts(), port) {
			continue
		}
		if node.cluster() == s.Host().Name { // it is about to be created again
			return nil
		}
		return fmt.Errorf("the kind cluster %s maps it", node.cluster())
	}
	_, err := tryPort(port)
	return err
}

// tryPort returns the port that it could listen on. Zero asks for any.
func tryPort(port int32) (int32, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopback), Port: int(port)})
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return int32(listener.Addr().(*net.TCPAddr).Port), nil
}
