//go:build e2e && linux

package e2e

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// buildScheduler makes an image that only Docker has: the scheduler, with a variable that tells the build.
func (e *env) buildScheduler(ref, build string) {
	e.t.Helper()
	container := e.docker("create", lab.KarmadaImage("karmada-scheduler", lab.KarmadaVersion))
	e.docker("commit", "--change=ENV BUILD="+build, container, ref)
	e.docker("rm", container)
}

func (e *env) wantSchedulerBuild(want string) {
	e.t.Helper()
	if got := e.kubectl(host, "-n", installNamespace, "exec", "deployment/karmada-scheduler", "--", "sh", "-c", "echo $BUILD"); got != want {
		e.t.Errorf("the scheduler runs build %q, want %q", got, want)
	}
}

func TestKindTakesImagesFromDocker(t *testing.T) {
	for _, containerdStore := range []bool{false, true} {
		t.Run(fmt.Sprint("containerd store ", containerdStore), func(t *testing.T) {
			const built = "mine/scheduler:dev"
			e := newKindLab(t, lab.Options{ContainerdStore: containerdStore})
			e.buildScheduler(built, "1")
			e.install(kindFlags("--karmada-scheduler-image", built)...)
			e.wantSchedulerBuild("1")

			t.Log("a rebuilt image rolls its component, and only once")
			before := e.podIdentities()
			e.buildScheduler(built, "2")
			wantPulled(e.run("--yes", "--kind").wantText("has changed under its tag"), controlPlaneNode, built, "kind-load", event.PullDone)
			e.wantRolled(before, config.NameScheduler)
			e.wantSchedulerBuild("2")
			before = e.podIdentities()
			e.docker("pull", lab.KarmadaImage("karmada-webhook", lab.KarmadaVersion))
			if last := lastPulls(e.run("--yes", "--kind"), controlPlaneNode)[built]; last.State != event.PullCached {
				t.Errorf("an unchanged image ended as %+v", last)
			}
			e.wantRolled(before)

			t.Log("also when another run has loaded it")
			e.buildScheduler(built, "3")
			e.run("images", "pull")
			e.run("--yes", "--kind")
			e.wantSchedulerBuild("3")

			t.Log("Docker has one platform of an index, by tag and by digest, and the registry is gone")
			const multi = lab.Registry + "/multi/tool"
			var platforms []mutate.IndexAddendum
			for _, arch := range []string{"s390x", runtime.GOARCH} {
				platforms = append(platforms, mutate.IndexAddendum{Add: e.randomImage(50_000, arch), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
			}
			must(t, e.PushIndex(multi+":v1", mutate.AppendManifests(empty.Index, platforms...)))
			digest, err := e.Digest(lab.KarmadaImage("karmada-scheduler", lab.KarmadaVersion))
			must(t, err)
			pinned := "docker.io/karmada/karmada-scheduler@" + digest.String()
			e.docker("pull", multi+":v1")
			e.docker("pull", pinned)
			e.stop(lab.RegistryService)
			out := e.run("images", "pull", "--karmada-scheduler-image", multi+":v1")
			wantPulled(out, controlPlaneNode, multi+":v1", "kind-load", event.PullDone)
			if strings.Contains(out.stdout, "cannot export") {
				t.Error(out)
			}
			e.run("--yes", "--kind", "--karmada-scheduler-image", pinned)
			before = e.podIdentities()
			e.run("--yes", "--kind")
			e.wantRolled(before)
		})
	}
}
