//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

var karmadaPrograms = []config.Name{config.NameAggregatedAPIServer, config.NameControllerManager, config.NameScheduler, config.NameWebhook}

func (e *env) wantVersion(version string) {
	e.t.Helper()
	report := e.wantHealthy()
	for _, c := range report.Components {
		// An adopted install may name its etcd karmada-etcd.
		if config.Name(c.Name).IsKarmada() && c.Name != "karmada-etcd" && c.Version != version || report.Version != version {
			e.t.Errorf("%s is at %s in an install at %s; want %s", c.Name, c.Version, report.Version, version)
		}
	}
}

// readThroughout reads a built-in, an aggregated and a custom kind until told to stop, with no retries.
// It pages as kubectl does: while a kind's cache fills, any API server answers an unpaged list with 429.
func (e *env) readThroughout() (stop func() (reads int, failures []error)) {
	client := e.client(karmada).Discovery().RESTClient()
	ctx, cancel := context.WithTimeout(e.t.Context(), patience)
	var reads int
	var failures []error
	var reader sync.WaitGroup
	reader.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			for _, path := range []string{"/api/v1/namespaces", "/apis/cluster.karmada.io/v1alpha1/clusters", "/apis/work.karmada.io/v1alpha2/resourcebindings"} {
				reads++
				read := func() error { return client.Get().AbsPath(path).Param("limit", "500").MaxRetries(0).Do(ctx).Error() }
				err := read()
				// A server that stops answers so on an open connection, until it has sent GOAWAY. No flag prevents that.
				// Its Retry-After is one second, so another replica must answer by then.
				for began := time.Now(); err != nil && strings.Contains(err.Error(), "apiserver is shutting down") && time.Since(began) < time.Second; {
					err = read()
					e.t.Logf("%s, %s after a stopping server's answer: %v", path, time.Since(began), err)
				}
				if err != nil && ctx.Err() == nil {
					failures = append(failures, err)
				}
			}
		}
	})
	return func() (int, []error) {
		cancel()
		reader.Wait()
		return reads, failures
	}
}

const purgeMode = "{.spec.failover.application.purgeMode}"

// failoverYAML is a ConfigMap under a policy with a purge mode. The policy is lazy, so Karmada does not rewrite the binding by itself.
func failoverYAML(mode string) string {
	name := strings.ToLower(mode)
	return fmt.Sprintf(`{apiVersion: policy.karmada.io/v1alpha1, kind: PropagationPolicy, metadata: {namespace: default, name: %s}, spec: {
  resourceSelectors: [{apiVersion: v1, kind: ConfigMap, name: %[1]s}], placement: {}, propagateDeps: true, activationPreference: Lazy,
  failover: {application: {decisionConditions: {tolerationSeconds: 60}, purgeMode: %s}}}}
---
`, name, mode) + configMapYAML("default", name, "one")
}

func TestUpgradeBetweenReleases(t *testing.T) {
	e := newLab(t, lab.Options{Members: 2, MemberNodes: 2})
	e.install(append(e.previousRelease(), "--cert-validity-period=48h", "--karmada-apiserver-replicas=3", "--karmada-aggregated-apiserver-replicas=3",
		"--karmada-webhook-replicas=3", "--karmada-scheduler-extra-args=--v=3")...)
	e.stockJoin()
	joinPull := e.joinArgs(member2, "--mode=pull")
	e.run(joinPull...)
	workload := e.propagateSample(1)
	e.apply(karmada, fleetYAML("fleet")+deploymentYAML("fleet", "web", 1)+failoverYAML("Graciously")+failoverYAML("Immediately"))
	fleet := e.onMembers("fleet", 1)
	e.awaitField(karmada, "default", "resourcebinding/immediately-configmap", purgeMode, "Immediately")
	before, expiry := e.podIdentities(), e.wantHealthy().Certificates[0].NotAfter

	e.tryInstall("--karmada-version", config.DefaultVersion).wantCode(3).wantText("upgrade --karmada-version " + config.DefaultVersion)
	e.try("upgrade", "--karmada-version", config.DefaultVersion).wantCode(2).wantText("--yes")
	e.try("upgrade", "--yes", "--karmada-version", "v1.20.0").wantCode(3).wantText("skips a minor version")
	e.try("upgrade", "--yes", "--kube-image-tag", "v1.36.0").wantCode(3).wantText("Kubernetes", "skips a minor version")
	e.kubectl(karmada, "patch", "propagationpolicy", "sample", "--type=merge", "-p",
		`{"spec":{"schedulePriority":{"priorityClassSource":"KubePriorityClass","priorityClassName":"urgent"}}}`)
	e.try("upgrade", "--yes", "--karmada-version", config.DefaultVersion).wantCode(3).wantText("default/sample, whose PriorityClass urgent does not exist")
	e.kubectl(karmada, "create", "priorityclass", "urgent", "--value=10")
	e.run("upgrade", "--dry-run", "--karmada-version", config.DefaultVersion).wantText("karmada-scheduler:"+lab.PreviousVersion+" -> ",
		"PropagationPolicy default/graciously: purgeMode Graciously -> Gracefully", "ResourceBinding default/immediately-configmap: purgeMode Immediately -> Directly")
	e.wantRolled(before)

	stop := e.readThroughout()
	// The CRDs come from the release's address.
	e.run("upgrade", "--yes", "--karmada-version", config.DefaultVersion).wantText("the agents of pull members get the same version")
	reads, failures := stop()
	t.Logf("%d reads during the upgrade", reads)
	if reads == 0 || len(failures) > 0 {
		t.Errorf("%d of %d reads failed: %v", len(failures), reads, failures)
	}

	e.wantVersion(config.DefaultVersion)
	e.wantRolled(before, append(slices.Clone(karmadaPrograms), config.NameAPIServer, config.NameKubeControllerManager)...)
	for _, name := range karmadaPrograms {
		if generation := e.kubectl(host, "-n", installNamespace, "get", "deployment", string(name), "-o", "jsonpath={.metadata.generation}"); generation != "2" {
			t.Errorf("%s is at generation %s, so it did not roll exactly once", name, generation)
		}
	}
	if soonest := e.status().Certificates[0]; !soonest.NotAfter.After(expiry) {
		t.Errorf("the upgrade has not renewed %s", soonest.Name)
	}
	for name, want := range map[string]string{"graciously": "Gracefully", "immediately": "Directly"} {
		e.wantSame("the policy's mode", want, e.fieldOf(karmada, "default", "propagationpolicy/"+name, purgeMode))
		e.wantSame("the binding's mode", want, e.fieldOf(karmada, "default", "resourcebinding/"+name+"-configmap", purgeMode))
		e.kubectl(karmada, "-n", "default", "delete", "propagationpolicy", name, "--timeout=2m")
	}
	e.wantSame("the agent", lab.KarmadaImage("karmada-agent", lab.KarmadaVersion), e.fieldOf(member2, installNamespace, "deployment/karmada-agent", "{..containers[0].image}"))
	e.wantFleetWorks()
	e.wantSame("the members", fleet, e.onMembers("fleet", 1))
	if command := e.kubectl(host, "-n", installNamespace, "get", "deployment/karmada-scheduler", "-o", "jsonpath={..command}"); !strings.Contains(command, "--v=3") {
		t.Errorf("a stored setting was lost: %s", command)
	}
	if e.propagateSample(2) != workload {
		t.Error("the member's workload was recreated")
	}
	e.try("upgrade", "--yes", "--karmada-version", lab.PreviousVersion).wantCode(3).wantText("downgrade", "--force")
}

func TestUpgradeRecovers(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.install(e.previousRelease()...)

	t.Run("from an image that crashes", func(t *testing.T) {
		e := e.in(t)
		// It has the scheduler's name and a shell, but not the program.
		e.retag("docker.io/library/busybox:latest", "docker.io/karmada/broken:v1")
		schedulers := e.podIdentities()[string(config.NameScheduler)]
		out := e.try("upgrade", "--yes", "--karmada-version", config.DefaultVersion, "--karmada-scheduler-image", "docker.io/karmada/broken:v1").wantCode(1)
		if failure := out.result().Error; failure.Step != string(config.NameScheduler) || !strings.Contains(failure.Cause, "/bin/karmada-scheduler") {
			t.Errorf("the upgrade failed with %+v", failure)
		}
		if now := e.podIdentities()[string(config.NameScheduler)]; !strings.Contains(now, schedulers) {
			t.Errorf("the old scheduler is gone: %s", now)
		}
		if report := e.status(); report.Healthy || !report.API.Serving {
			t.Errorf("status says %+v", report)
		}

		e.run("upgrade", "--yes", "--karmada-version", lab.PreviousVersion)
		e.wantVersion(lab.PreviousVersion)
	})

}
