//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestBundleInstallsWithTheRegistryStopped(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	images := []string{"--kube-image-tag", lab.KubeVersion, "--etcd-image", lab.EtcdImage}
	e.run(append([]string{"images", "save", "karmada.tar", "--for-members"}, images...)...)
	must(t, os.RemoveAll(filepath.Join(e.home, ".cache")))
	for _, node := range []string{"node1", member1 + "-node"} {
		must(t, e.Preload(t.Context(), node, lab.PauseImage, lab.BusyBoxImage))
	}
	e.stop(lab.RegistryService)
	install := func(bundle string, more ...string) *outcome {
		return e.try(slices.Concat([]string{"install", "--yes", "--bundle", bundle}, images, more)...)
	}
	relay := []string{"--relay-image", lab.BusyBoxImage}

	whole, err := os.ReadFile(filepath.Join(e.home, "karmada.tar"))
	must(t, err)
	install(e.writeFile("cut.tar", string(whole[:len(whole)/2])), relay...).wantCode(3).wantText("truncated")
	whole[len(whole)/2] ^= 1
	install(e.writeFile("altered.tar", string(whole)), relay...).wantCode(3).wantText("checksum")
	install("karmada.tar").wantCode(3).wantText("no route can load the bundle's images onto node1", "--relay-image", "--cri-socket")
	install("karmada.tar", append(relay, "--addons", "search")...).wantCode(3).wantText("the bundle has no", "karmada-search")
	install("karmada.tar", append(relay, "--karmada-version", lab.PreviousVersion)...).wantCode(2).wantText(lab.KarmadaVersion, lab.PreviousVersion)
	if namespaces := e.kubectl(host, "get", "namespaces", "-o", "name"); strings.Contains(namespaces, "karmada") {
		t.Fatalf("a refusal changed the cluster: %s", namespaces)
	}

	out := install("karmada.tar", relay...).wantCode(0)
	wantHonestBytes(out)
	if last := wantPulled(out, "node1", lab.EtcdImage, "cri", event.PullDone); last.Bytes == 0 {
		t.Errorf("no bytes were counted: %+v", last)
	}
	e.wantNoTraceOfPull("karmada-system", "node1")

	e.run(e.joinArgs(member1, "--mode", "pull", "--estimator", "--bundle", "karmada.tar")...)
	e.wantSame("Ready", "True", e.fieldOf(karmada, "", "cluster/"+member1, readyCondition))
}

func TestBundleThroughTheSocket(t *testing.T) {
	e := newLab(t, lab.Options{})
	s := e.newImageSet(lab.Registry)
	// The bundle decides the version, and a digest must still name the image afterwards.
	const version = "v1.19.3-rc.0"
	for i, ref := range s.refs {
		s.refs[i] = strings.Replace(ref, lab.KarmadaVersion, version, 1)
		e.retag(ref, s.refs[i])
	}
	digest, err := e.Digest(lab.AlpineImage)
	must(t, err)
	pinned := "docker.io/library/alpine@" + digest.String()
	scheduler := []string{"--karmada-scheduler-image", lab.AlpineImage + "@" + digest.String()}
	save := slices.Concat([]string{"images", "save", "--private-image-registry", s.registry, "--karmada-version", version, "--crds", e.Cache.CRDs(lab.KarmadaVersion)}, scheduler)

	e.try(append(save, e.writeFile("notes.txt", "mine"))...).wantCode(3).wantText("not a bundle")
	e.try(append(save, "arm.tar", "--platform", "linux/s390x")...).wantCode(1).wantText("linux/s390x")
	if left, _ := filepath.Glob(filepath.Join(e.home, "*arm.tar*")); len(left) > 0 {
		t.Errorf("a failed save left %v", left)
	}
	e.run(append(save, "small.tar")...)
	data, err := os.ReadFile(filepath.Join(e.home, "small.tar"))
	must(t, err)
	must(t, os.WriteFile(e.NodePath("node1", "/tmp/small.tar"), data, 0o600))
	must(t, e.Preload(t.Context(), "node1", lab.PauseImage))
	e.stop(lab.RegistryService)

	args := s.pullArgs(append(scheduler, "--bundle", "/tmp/small.tar", "--cri-socket", "/run/containerd/containerd.sock")...)
	wantHonestBytes(e.startOnNode("node1", args...).wait().wantCode(0))
	e.wantImagesOn("node1", s.ref("etcd"), s.ref("karmada-webhook"), pinned)
	e.wantNoTraceOfPull(s.namespace, "node1")
	// Only the installer's labels keep the content from the garbage collector now.
	e.onNode("node1", "sh", "-ec", "ctr -n k8s.io leases create --id sweep; ctr -n k8s.io leases delete --sync sweep")
	if incomplete := e.onNode("node1", "ctr", "-n", "k8s.io", "images", "check"); strings.Contains(incomplete, "incomplete") || strings.Contains(incomplete, "false") {
		t.Errorf("content was collected:\n%s", incomplete)
	}
	e.wantImageRuns("node1", scheduler[1])

	e.onNode("node1", "ctr", "-n", "by-hand", "images", "import", "/tmp/small.tar")
	if names := e.onNode("node1", "ctr", "-n", "by-hand", "images", "list", "-q"); !strings.Contains(names, s.ref("etcd")) {
		t.Errorf("ctr imported the bundle as %s", names)
	}
}

// wantImageRuns starts a pod from an image with a shell, by exactly this reference and with no pull.
func (e *env) wantImageRuns(node, ref string) {
	e.t.Helper()
	name := "runs-on-" + node
	e.kubectl(host, "run", name, "--image", ref, "--image-pull-policy", "Never", "--restart", "Never",
		"--overrides", `{"spec": {"nodeName": "`+node+`"}}`, "--command", "--", "true")
	e.kubectl(host, "wait", "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", "3m", "pod/"+name)
	e.kubectl(host, "delete", "pod", name)
}
