//go:build e2e && linux

package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// These tests check the lab itself, on which all the others rely.

const labWebServer = `
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
  - name: web
    image: busybox
    command: [sh, -c, "echo hello >/tmp/index.html; echo started; exec httpd -f -p 8080 -h /tmp"]
    readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
`

func startLabWebServer(e *env, cluster string) {
	e.t.Helper()
	e.apply(cluster, labWebServer)
	e.kubectl(cluster, "wait", "--for=condition=Ready", "pod/web", "--timeout=4m")
}

func inLabPod(e *env, cluster string, command ...string) error {
	if out := e.tryKubectl(cluster, append([]string{"exec", "web", "--"}, command...)...); out.code != 0 {
		return fmt.Errorf("%s", out)
	}
	return nil
}

func TestLabConnectsItsClusters(t *testing.T) {
	for name, options := range map[string]lab.Options{
		"IPv4": {Members: 1, MemberNodes: 1},
		"IPv6": {Members: 1, MemberNodes: 1, IPv6: true, ClusterDomain: "lab.example"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newLab(t, options)
			startLabWebServer(e, host)
			startLabWebServer(e, member1)
			hostCluster, member := e.Clusters()[0], e.Clusters()[1]

			if ip := net.ParseIP(e.pods(host, "default")[0].Status.PodIP); (ip.To4() == nil) != options.IPv6 {
				t.Errorf("the pod's address is %s", ip)
			}
			if log := e.kubectl(member1, "logs", "web"); log != "started" {
				t.Errorf("the member's pod logged %q", log)
			}
			e.eventually("a Service answers by name", func() error {
				return inLabPod(e, host, "nc", "-z", "-w3", "web.default.svc."+hostCluster.Domain, "80")
			})
			e.eventually("a member's pod reaches the host's NodePort", func() error {
				return inLabPod(e, member1, "nc", "-z", "-w3", hostCluster.Nodes[0].IP.String(), "30080")
			})
			must(t, inLabPod(e, host, "nc", "-z", "-w3", member.IP.String(), "6443"))

			e.spawn(e.command("kubectl", "port-forward", "pod/web", "18080:8080"))
			e.eventually("a port-forward answers", func() error { return labGet(e, "http://127.0.0.1:18080") })
			if routes := e.spawn(e.command("ip", "route", "show", "default")).wait().wantCode(0).stdout; routes != "" {
				t.Errorf("the lab has a route out: %s", routes)
			}
		})
	}
}

func labGet(e *env, url string) error {
	client := http.Client{Transport: &http.Transport{DialContext: e.Dial, DisableKeepAlives: true}, Timeout: patience / 100}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}

func TestLabStagesFaults(t *testing.T) {
	e := newLab(t, lab.Options{})
	startLabWebServer(e, host)
	nodePort := fmt.Sprintf("http://%s:30080", e.Clusters()[0].Nodes[0].IP)
	lookup := func() error {
		return inLabPod(e, host, "timeout", "5", "nc", "-z", "web.default.svc.cluster.local", "80")
	}

	for _, fault := range []struct {
		name  string
		stage func() (heal func())
		probe func() error
	}{
		{"registry", func() func() { return e.stop(lab.RegistryService) }, func() error { return labGet(e, "http://"+lab.Registry+"/v2/") }},
		{"DNS stopped", func() func() { return e.stop(lab.DNSService(host)) }, lookup},
		{"DNS dropped", e.dropDNS, lookup},
		{"API server", func() func() { return e.stop(lab.APIServerService(host)) }, func() error { return inLabPod(e, host, "true") }},
		{"hidden nodes", e.hideNodes, func() error { return labGet(e, nodePort) }},
		{"link", func() func() { return e.cutLink("node1") }, func() error { return labGet(e, nodePort) }},
		{"power", func() func() { return e.stop("node1") }, func() error { return labGet(e, nodePort) }},
	} {
		e.eventually("all is well before: "+fault.name, fault.probe)
		heal := fault.stage()
		if fault.probe() == nil {
			t.Errorf("%s: the fault had no effect", fault.name)
		}
		heal()
		e.eventually("the fault has healed: "+fault.name, fault.probe)
	}
}

func TestLabRegistry(t *testing.T) {
	e := newLab(t, lab.Options{})
	const copied = "registry.k8s.io/copy:v1"
	var requests atomic.Int32
	e.retag(lab.BusyBoxImage, copied)
	e.interceptRegistry(func(registry http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			registry.ServeHTTP(w, r)
		})
	})
	e.throttle("20mbit")
	e.apply(host, `
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  volumes: [{name: run, hostPath: {path: /run/containerd}}]
  containers: [{name: web, image: "`+copied+`", command: [sleep, 1h], volumeMounts: [{name: run, mountPath: /host}]}]
`)
	e.kubectl(host, "wait", "--for=condition=Ready", "pod/web", "--timeout=4m")

	if !slices.Contains(e.nodeImages("node1"), copied) || requests.Load() == 0 {
		t.Errorf("after %d requests the node has %v", requests.Load(), e.nodeImages("node1"))
	}
	class := e.spawn(e.command("tc", "-s", "class", "show", "dev", "node1")).wait().wantCode(0).stdout
	if !strings.Contains(class, "rate 20Mbit") || strings.Contains(class, "Sent 0 bytes") {
		t.Errorf("the pull did not pass through the throttle: %s", class)
	}
	// An HTTP/2 server answers the client's preface with its settings.
	must(t, inLabPod(e, host, "sh", "-c",
		`(printf 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'; sleep 2) | timeout 20 nc local:/host/containerd.sock >/tmp/reply; test -s /tmp/reply`))
	user := e.withoutRoot()
	user.spawn(user.command("sh", "-c", `test "$(id -u)" != 0 && test -r "$KUBECONFIG" && touch ~/file`)).wait().wantCode(0)
}

func TestLabLeavesNothingBehind(t *testing.T) {
	if os.Getenv("E2E_LAB") != "" {
		t.Skip("this test removes its lab")
	}
	e := newLab(t, lab.Options{Nodes: 2}) // so it runs alone: another lab could get the numbers of its namespaces
	startLabWebServer(e, host)
	namespaces := []string{e.onNode("node1", "readlink", "/proc/1/ns/pid"), e.onNode("node1", "readlink", "/proc/1/ns/net"),
		strings.TrimSpace(e.spawn(e.command("readlink", "/proc/self/ns/net")).wait().wantCode(0).stdout)}
	e.onNode("node1", "mkdir", "/"+e.Name)

	must(t, lab.Down(e.Name))

	paths := []string{e.Path(), "/" + e.Name}
	for _, group := range e.Cgroups {
		paths = append(paths, group.Dir)
	}
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s is still there", path)
		}
	}
	links, err := filepath.Glob("/proc/[0-9]*/ns/*")
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); slices.Contains(namespaces, target) {
			t.Errorf("%s is still in the lab", link)
		}
	}
	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	if strings.Contains(string(mounts), e.Name) {
		t.Errorf("mounts are left:\n%s", mounts)
	}
}
