package kind

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
)

// Node is the container of a kind node on this machine.
type Node struct {
	Engine    Engine
	container nodes.Node
}

// IsKindNode reports whether a node says that kind made it.
func IsKindNode(node *corev1.Node) bool { return strings.HasPrefix(node.Spec.ProviderID, "kind://") }

// EngineOf is the engine that a kind node names. It may be another machine's.
func EngineOf(node *corev1.Node) (Engine, bool) {
	provider, _, _, _ := providerID(node)
	return engineNamed(provider)
}

// Finder finds the containers of nodes, and lists each cluster once. The zero value is ready.
type Finder struct {
	listed map[string]func() ([]nodes.Node, error)
}

// Find returns a node's container, or says why it is not on this machine.
func (f *Finder) Find(ctx context.Context, node *corev1.Node) (*Node, error) {
	_, cluster, name, _ := providerID(node)
	engine, isKind := EngineOf(node)
	if !isKind {
		return nil, fmt.Errorf("%s is not a kind node", node.Name)
	}
	containers, err := f.list(ctx, engine, cluster)
	if err != nil {
		return nil, fmt.Errorf("cannot list the kind cluster %s: %w", cluster, err)
	}
	i := slices.IndexFunc(containers, func(container nodes.Node) bool { return container.String() == name })
	if i < 0 {
		return nil, fmt.Errorf("this machine's %s has no container %s", engine, name)
	}
	// Most kind clusters are called "kind", so the name alone could match another cluster on this machine.
	found := &Node{Engine: engine, container: containers[i]}
	machineID, err := found.Output(ctx, "cat", "/etc/machine-id")
	if err != nil {
		return nil, fmt.Errorf("cannot run a command in the container %s: %w", name, err)
	}
	if strings.TrimSpace(machineID) != node.Status.NodeInfo.MachineID {
		return nil, fmt.Errorf("this machine's container %s belongs to another cluster of the same name", name)
	}
	return found, nil
}

func (f *Finder) list(ctx context.Context, engine Engine, cluster string) ([]nodes.Node, error) {
	if f.listed == nil {
		f.listed = map[string]func() ([]nodes.Node, error){}
	}
	key := string(engine) + "/" + cluster
	if f.listed[key] == nil {
		f.listed[key] = sync.OnceValues(func() ([]nodes.Node, error) { return engine.listNodes(ctx, cluster) })
	}
	return f.listed[key]()
}

func (e Engine) listNodes(ctx context.Context, cluster string) ([]nodes.Node, error) {
	return interruptible(ctx, func() ([]nodes.Node, error) { return e.provider().ListNodes(cluster) })
}

// WorkloadNodes are the workers, or else the control-plane node. It also works while the cluster is being created.
func (c *Cluster) WorkloadNodes(ctx context.Context) (found []*Node, err error) {
	containers, err := c.set.Engine.listNodes(ctx, c.Name)
	for _, container := range containers {
		if len(containers) == 1 || !strings.HasSuffix(container.String(), controlPlaneSuffix) {
			found = append(found, &Node{Engine: c.set.Engine, container: container})
		}
	}
	return found, err
}

// Output runs a command on the node and returns what it printed.
func (n *Node) Output(ctx context.Context, name string, args ...string) (string, error) {
	var out bytes.Buffer
	err := n.container.CommandContext(ctx, name, args...).SetStdout(&out).Run()
	return out.String(), commandError(err)
}

// RunWithInput runs a command on the node with the given input.
func (n *Node) RunWithInput(ctx context.Context, input io.Reader, name string, args ...string) error {
	return commandError(n.container.CommandContext(ctx, name, args...).SetStdin(input).Run())
}

// Stream runs a long command on the node. It does not use kind's library, which keeps all output in memory.
func (n *Node) Stream(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer, command ...string) error {
	cmd := n.Engine.Command(ctx, append([]string{"exec", "-i", n.container.String()}, command...)...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// With cmd.Stdin, Run would wait for more input after the command has ended.
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(input, stdin)
		_ = input.Close()
	}()
	return cmd.Run()
}
