//go:build e2e && linux

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// The file has only keys that karmadactl init knows, among them those that it ignores.
const karmadactlConfig = `apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
spec:
  karmadaCrds: crds.tar.gz
  karmadaDataPath: ~/karmada
  karmadaPkiPath: karmada/pki
  waitComponentReadyTimeout: 360
  images: {kubeImageTag: ` + lab.KubeVersion + `}
  etcd:
    local: {repository: "` + lab.EtcdImage + `", dataPath: /var/lib/own-etcd}
  components:
    karmadaAPIServer:
      networking: {port: 31000}
      serviceAnnotations: {example.com/owner: platform}
    karmadaScheduler:
      resources: {requests: {cpu: 33m}, limits: {memory: 500Mi}}
      nodeSelector: {pool: karmada}
      tolerations: [{key: dedicated, operator: Exists}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
      extraArgs: [{name: v, value: "3"}]
`

func TestKarmadactlConfigInADryRunWithNoCluster(t *testing.T) {
	home := t.TempDir()
	must(t, os.WriteFile(filepath.Join(home, "init.yaml"), []byte(karmadactlConfig), 0o600))
	dryRun := func() string {
		cmd := exec.CommandContext(t.Context(), installerBinary(t), "install", "--dry-run", "--config=~/init.yaml", "-p", "31001", "-n", "fleet", "--v", "4")
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	first := dryRun()
	if dryRun() != first {
		t.Error("two dry runs differ")
	}
	for _, want := range []string{"nodePort: 31001", "namespace: fleet", "cpu: 33m", "pool: karmada", "key: dedicated", "key: pool", "- --v=3", "example.com/owner: platform"} {
		if !strings.Contains(first, want) {
			t.Errorf("the dry run lacks %q", want)
		}
	}
	for document := range strings.SplitSeq(first, "---\n") {
		var secret corev1.Secret
		must(t, yaml.Unmarshal([]byte(document), &secret))
		for name, value := range secret.Data {
			if len(value) > 0 {
				t.Errorf("Secret %s shows %s", secret.Name, name)
			}
		}
	}
	if files, err := os.ReadDir(home); err != nil || len(files) != 1 {
		t.Errorf("the dry run left %v, %v", files, err)
	}
}

func TestKarmadactlWorksWithTheInstall(t *testing.T) {
	e := newLab(t, lab.Options{Members: 1, MemberNodes: 1})
	e.kubectl(host, "label", "node", "node1", "pool=karmada", "--overwrite")
	archive, err := os.ReadFile(e.Cache.CRDs(lab.KarmadaVersion))
	must(t, err)
	e.writeFile("crds.tar.gz", string(archive))
	e.writeFile("init.yaml", karmadactlConfig)
	out := e.run("install", "--yes", "--config", "init.yaml", "--karmada-webhook-priority-class=system-cluster-critical")

	t.Run("its config file and flags take effect", func(t *testing.T) {
		e := e.in(t)
		e.wantEndpoint(out, "https://"+e.nodeAddress("node1", "31000"))
		e.onNode("node1", "test", "-d", "/var/lib/own-etcd/member")
		for _, file := range []string{"karmada-apiserver.config", "pki/ca.crt"} {
			_, err := os.Stat(filepath.Join(e.home, "karmada", file))
			must(t, err)
		}
		pods := map[string]corev1.PodSpec{}
		for _, pod := range e.pods(host, "karmada-system") {
			pods[pod.Labels["app"]] = pod.Spec
		}
		scheduler := pods["karmada-scheduler"]
		resources := scheduler.Containers[0].Resources
		for what, holds := range map[string]bool{
			"resources":      resources.Requests.Cpu().String() == "33m" && resources.Limits.Memory().String() == "500Mi",
			"nodeSelector":   scheduler.NodeSelector["pool"] == "karmada",
			"tolerations":    scheduler.Tolerations[0].Key == "dedicated",
			"affinity":       scheduler.Affinity.NodeAffinity != nil,
			"extraArgs":      slices.Contains(scheduler.Containers[0].Command, "--v=3"),
			"priority class": pods["karmada-webhook"].PriorityClassName == "system-cluster-critical",
			"annotations":    strings.Contains(e.kubectl(host, "-n", "karmada-system", "get", "service", "karmada-apiserver", "-o", "yaml"), "example.com/owner: platform"),
		} {
			if !holds {
				t.Errorf("%s had no effect", what)
			}
		}
	})

	image := func(program string) string {
		return "--" + program + "-image=docker.io/karmada/" + program + ":" + lab.KarmadaVersion
	}
	t.Run("token create and register", func(t *testing.T) {
		e := e.in(t)
		_, command, _ := strings.Cut(e.karmadactl(karmada, "token", "create", "--print-register-command"), "karmadactl ")
		e.karmadactl(member1, append(strings.Fields(command), "--cluster-name", member1, image("karmada-agent"))...)
		e.eventuallyShows("Pull True", karmada, "get", "cluster", member1, "-o", `jsonpath={.spec.syncMode} {.status.conditions[?(@.type=="Ready")].status}`)
	})

	t.Run("addons enable", func(t *testing.T) {
		e := e.in(t)
		common := []string{"--karmada-kubeconfig", e.kubeconfig(karmada), "--pod-timeout=300", "--apiservice-timeout=120"}
		for _, addon := range []string{"karmada-search", "karmada-metrics-adapter", "karmada-descheduler"} {
			e.karmadactl(host, append([]string{"addons", "enable", addon, image(addon)}, common...)...)
		}
		e.karmadactl(host, append([]string{"addons", "enable", "karmada-scheduler-estimator", image("karmada-scheduler-estimator"),
			"-C", member1, "--member-kubeconfig", e.kubeconfig(member1), "--member-context", member1}, common...)...)

		e.eventuallyShows("ResourceRegistryList", karmada, "get", "--raw", "/apis/search.karmada.io/v1alpha1/resourceregistries")
		e.eventuallyShows("NodeMetricsList", karmada, "get", "--raw", "/apis/metrics.k8s.io/v1beta1/nodes")
		e.eventuallyShows("karmada-descheduler-", karmada, "-n", "karmada-system", "get", "lease", "karmada-descheduler", "-o", "jsonpath={.spec.holderIdentity}")
		e.eventuallyShows("has been established", host, "-n", "karmada-system", "logs", "deployment/karmada-scheduler")
	})

	t.Run("our rerun leaves its addons alone", func(t *testing.T) {
		e := e.in(t)
		e.run("install", "--yes", "--config", "init.yaml", "--karmada-webhook-priority-class=system-cluster-critical")
		e.kubectl(karmada, "get", "--raw", "/apis/search.karmada.io/v1alpha1/resourceregistries")
		e.kubectl(host, "-n", "karmada-system", "get", "deployment", "karmada-search", "karmada-metrics-adapter", "karmada-descheduler")
	})
}
