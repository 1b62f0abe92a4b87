//go:build linux

package lab

import (
	"fmt"
	"os"
	"os/exec"
)

// A lab's own processes are the current program run again under this name, as
// "karmada-lab ROLE LAB [NODE]".
const processName = "karmada-lab"

const (
	hubRole      = "hub"
	registryRole = "registry"
	bootRole     = "boot"
	nodeRole     = "node"
)

// Init must be the first call of any program that uses Up. In a lab's own
// processes it does their work and never returns.
func Init() {
	if os.Args[0] != processName {
		return
	}
	if err := playRole(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func playRole(role, name string, args []string) error {
	l, err := named(name)
	if err != nil {
		return err
	}
	l.inside = true
	switch role {
	case hubRole:
		return l.runHub()
	case registryRole:
		return l.runRegistry()
	}
	node, err := l.Node(args[0])
	if err != nil {
		return err
	}
	if role == bootRole {
		return l.bootNode(node)
	}
	if l.Kind {
		return l.runEngine(node)
	}
	return l.runNode(node)
}

func (l *Lab) roleCommand(role string, args ...string) *exec.Cmd {
	return &exec.Cmd{
		Path: "/proc/self/exe",
		Args: append([]string{processName, role, l.Name}, args...),
		// Memory is cheaper than the time that several labs spend collecting garbage.
		Env: []string{"LAB_HOME=" + string(l.Cache), "PATH=" + l.Cache.searchPath(systemPath), "GOGC=300"},
		Dir: "/",
	}
}

// start runs cmd in the background, with its output added to the named log.
func (l *Lab) start(name string, cmd *exec.Cmd) error {
	log, err := os.OpenFile(l.logFile(name), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return cmd.Start()
}

// logFile is the path of a service's log, or of one such as "node1-kubelet".
func (l *Lab) logFile(name string) string { return l.Path("log", name+".log") }

// recordPID notes the caller's ID as seen from outside its PID namespace, which
// the machine's /proc still tells.
func (l *Lab) recordPID(name string) error {
	pid, err := os.Readlink("/proc/self")
	if err != nil {
		return err
	}
	return writeFile(l.pidFile(name), []byte(pid))
}

func (l *Lab) pidFile(name string) string { return l.Path(name + ".pid") }

// pid is empty if the hub or node has not started, or was stopped.
func (l *Lab) pid(name string) string {
	pid, _ := os.ReadFile(l.pidFile(name))
	return string(pid)
}
