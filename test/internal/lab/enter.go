//go:build linux

package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Command runs a program in the lab's network and this process's working directory,
// with the host's kubeconfig, kubectl and karmadactl. The program replaces nsenter,
// so signals and resource usage are its own.
func (l *Lab) Command(ctx context.Context, name string, args ...string) *exec.Cmd {
	dir, err := os.Getwd()
	if err != nil {
		dir = "/"
	}
	return l.CommandIn(ctx, dir, name, args...)
}

// CommandIn is Command in another working directory.
func (l *Lab) CommandIn(ctx context.Context, dir, name string, args ...string) *exec.Cmd {
	enter := []string{"--target", l.pid(hubRole), "--net", "--mount", "--", "/usr/bin/env", "--chdir", dir, "--", name}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		variable, _, _ := strings.Cut(entry, "=")
		return strings.HasSuffix(strings.ToLower(variable), "_proxy") || strings.HasPrefix(variable, "DOCKER_") || strings.HasPrefix(variable, "KIND_")
	})
	// Even with no engine in the lab, docker must not find the machine's own.
	cmd.Env = append(cmd.Env, "PATH="+l.Path("bin")+":"+l.Cache.searchPath(os.Getenv("PATH")+":"+systemPath),
		"KUBECONFIG="+l.Kubeconfig(Host), "SSL_CERT_FILE="+l.CAFile(), "DOCKER_HOST=unix://"+l.NodePath(EngineService, dockerSocket))
	return cmd
}

// NodeCommand runs a program as root on a node, which sees only its own files.
func (l *Lab) NodeCommand(ctx context.Context, node, name string, args ...string) *exec.Cmd {
	pid := l.pid(node)
	cmd := exec.CommandContext(ctx, "nsenter", append([]string{"--target", pid, "--all", "--", name}, args...)...)
	cmd.Env = []string{"PATH=" + l.Cache.searchPath(systemPath), "TERM=" + os.Getenv("TERM")}
	if _, err := l.Node(node); err != nil {
		cmd.Err = err
	} else if pid == "" {
		cmd.Err = fmt.Errorf("%s is stopped", node)
	}
	return cmd
}

// NodePath is where this machine finds a running node's file or socket.
func (l *Lab) NodePath(node, path string) string {
	return filepath.Join("/proc", l.pid(node), "root", path)
}

// Dial connects from inside the lab's network, to an IP address, to localhost or
// to a host that the registry stands in for.
func (l *Lab) Dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	switch {
	case err != nil:
		return nil, err
	case host == "localhost":
		host = "127.0.0.1"
	case slices.Contains(standInHosts, host):
		host = HubIP
	case net.ParseIP(host) == nil:
		// A lookup would run on other threads, outside the lab.
		return nil, fmt.Errorf("dial %s: the lab knows no such name", address)
	}
	err = l.inNetwork(func() error {
		conn, err = new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(host, port))
		return err
	})
	return conn, err
}

// Listen opens a TCP port inside the lab's network. On HubIP, nodes, pods and API
// servers all reach it.
func (l *Lab) Listen(address string) (listener net.Listener, err error) {
	err = l.inNetwork(func() error {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener, err
}

// RESTConfig reads a kubeconfig whose server is in the lab. client-go's exec and
// port-forward ignore its dialer: run kubectl through Command for those.
func (l *Lab) RESTConfig(kubeconfig string) (*rest.Config, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.Dial, config.Proxy, config.QPS = l.Dial, http.ProxyURL(nil), -1
	return config, nil
}

// inNetwork calls f on a thread in the hub's network namespace. A socket stays in
// the namespace it was made in.
func (l *Lab) inNetwork(f func() error) error {
	if l.inside {
		return f()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open("/proc/thread-self/ns/net")
		if err != nil {
			result <- err
			return
		}
		defer home.Close()
		result <- inOrder(l.joinNetwork, f)
		// A thread that cannot go home stays locked, and so ends with this goroutine.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
	}()
	return <-result
}

func (l *Lab) joinNetwork() error {
	pid := l.pid(hubRole)
	namespace, err := os.Open("/proc/" + pid + "/ns/net")
	if err != nil {
		return fmt.Errorf("lab %s is not running: %w", l.Name, err)
	}
	defer namespace.Close()
	return unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)
}
