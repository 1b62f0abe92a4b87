//go:build unix

package kind

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/config/privatefile"
)

// install makes shell scripts the only engines on the PATH.
func install(t *testing.T, scripts map[Engine]string) {
	t.Helper()
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for engine, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, string(engine)), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
}

// fakeEngine answers as an engine with the given kind nodes does.
func fakeEngine(version string, nodes ...string) string {
	return `case $1 in
-v) echo "` + version + `" ;;
ps) echo ` + strings.Repeat("id ", len(nodes)) + ` ;;
container) echo '[` + strings.Join(nodes, ",") + `]' ;;
esac`
}

func controlPlaneJSON(cluster, id string, running bool) string {
	return fmt.Sprintf(`{"Id": %q, "Name": "/%s-control-plane", "State": {"Running": %t}, "Config": {"Labels": {%q: %[2]q}},
"HostConfig": {"PortBindings": {"6443/tcp": [{"HostPort": "38211"}], "30080/tcp": [{"HostPort": "80"}], "32443/tcp": [{"HostPort": "32443"}]}}}`,
		id, cluster, running, clusterLabel)
}

func newTestSet(t *testing.T, saved string) *ClusterSet {
	t.Helper()
	t.Setenv("HOME", t.TempDir())
	c := config.Config{HostCluster: config.HostCluster{Kind: true}}
	if err := SetTarget(&c); err != nil {
		t.Fatal(err)
	}
	if saved != "" {
		if err := privatefile.Write(filepath.Join(filepath.Dir(c.HostCluster.Kubeconfig), recordFile), []byte(saved)); err != nil {
			t.Fatal(err)
		}
	}
	return NewClusterSet(c.HostCluster)
}

func TestChooseEngine(t *testing.T) {
	const dockerVersion, podmanVersion, inPodman = "Docker version 28.3.3, build 980b856", "podman version 5.4.2", `{"engine": "podman"}`
	node := controlPlaneJSON("karmada", "a", true)
	emptyDocker, fullDocker := fakeEngine(dockerVersion), fakeEngine(dockerVersion, node)
	emptyPodman, fullPodman := fakeEngine(podmanVersion), fakeEngine(podmanVersion, node)
	for name, c := range map[string]struct {
		docker, podman, record, refusal string
		chosen, want                    Engine
	}{
		"docker first":                    {docker: emptyDocker, podman: emptyPodman, want: docker},
		"docker is stopped":               {docker: emptyDocker + "; [ $1 = -v ]", podman: emptyPodman, want: podman},
		"docker is podman":                {docker: fullPodman, podman: fullPodman, want: podman},
		"the user's choice":               {docker: emptyDocker, podman: emptyPodman, chosen: podman, want: podman},
		"the one with the cluster":        {docker: emptyDocker, podman: fullPodman, want: podman},
		"the one that we created it in":   {docker: fullDocker, podman: fullPodman, record: inPodman, want: podman},
		"both have one":                   {docker: fullDocker, podman: fullPodman, refusal: "both docker and podman"},
		"both have one, and one is asked": {docker: fullDocker, podman: fullPodman, chosen: podman, want: podman},
		"its engine is stopped":           {docker: emptyDocker, podman: "exit 1", record: inPodman, refusal: "is in podman, which does not answer"},
		"the user's choice is another":    {docker: emptyDocker, podman: fullPodman, chosen: docker, refusal: "is in podman"},
		"none runs":                       {docker: "echo no socket >&2; exit 1", podman: "exit 1", refusal: "no socket"},
	} {
		install(t, map[Engine]string{docker: c.docker, podman: c.podman})
		t.Setenv(engineVariable, string(c.chosen))
		set := newTestSet(t, c.record)
		if err := set.Inspect(t.Context()); set.Engine != c.want || (err != nil) != (c.refusal != "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %q and %v", name, set.Engine, err)
		}
	}
}

func TestOnlyTheRecordedClusterIsDeleted(t *testing.T) {
	install(t, map[Engine]string{docker: fakeEngine("Docker version 28", controlPlaneJSON("karmada", "a", false))})
	for identity, want := range map[string][2]bool{
		`"other": {"containerID": "a"}`:                     {false, false},
		`"karmada": {}`:                                     {false, false},
		`"karmada": {"apiPort": 38211, "containerID": "a"}`: {true, false},
		`"karmada": {"apiPort": 38211, "containerID": "b"}`: {false, false},
		`"karmada": {"apiPort": 38211}`:                     {true, true},
		`"karmada": {"apiPort": 38212}`:                     {false, false},
	} {
		set := newTestSet(t, `{"engine": "docker", "clusters": {`+identity+`}}`)
		if err := set.Inspect(t.Context()); err != nil {
			t.Fatal(err)
		}
		host := set.Host()
		if got := [2]bool{host.CreatedByInstaller(), host.Interrupted()}; got != want {
			t.Errorf("%s: ours and interrupted are %v", identity, got)
		}
		if !want[0] && host.Delete(t.Context()) == nil {
			t.Errorf("%s: it was deleted", identity)
		}
		if ports := host.controlPlane().nodePorts(); !slices.Equal(ports, []int32{32443}) {
			t.Errorf("its NodePorts are %v", ports)
		}
	}
}

func TestChooseImage(t *testing.T) {
	for name, c := range map[string]struct{ cgroups, inside, given, want string }{
		"cgroup v2":                  {cgroups: "2", want: defaults.Image},
		"cgroup v1":                  {cgroups: "1", want: cgroupV1Image},
		"a new tag on an old image":  {cgroups: "1", inside: "v1.34.3", want: defaults.Image},
		"an old tag on a new image":  {cgroups: "1", inside: "v1.35.0", given: "kindest/node:v1.30.0"},
		"a new image that is absent": {cgroups: "1", given: "kindest/node:v1.35.0"},
		"a tag that is no version":   {cgroups: "1", given: "mine:dev", want: "mine:dev"},
	} {
		install(t, map[Engine]string{docker: fmt.Sprintf("case $1 in info) echo %s x86_64 ;; image | run) echo %s ;; esac", c.cgroups, c.inside)})
		image, err := docker.chooseImage(t.Context(), c.given)
		if refused := strings.Contains(fmt.Sprint(err), "does not support cgroup v1"); refused != (c.want == "") || !refused && (image.Ref != c.want || image.Arch != "amd64") {
			t.Errorf("%s: got %+v and %v", name, image, err)
		}
	}
}
