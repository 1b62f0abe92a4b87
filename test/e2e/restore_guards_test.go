//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func TestCoreRestoreLosesNothing(t *testing.T) {
	e := newLab(t, lab.Options{})
	e.install(unhurried)
	issue := func(name string) string {
		return e.writeFile(name+".config", e.run("kubeconfig", "--progress=plain", "--user", name, "--role", "admin").stdout)
	}
	as := func(kubeconfig string) *outcome {
		return e.tryKubectl(karmada, "get", "secrets", "--kubeconfig", kubeconfig)
	}
	revoked, valid := issue("revoked"), issue("valid")
	plain := e.backUp("plain.backup")
	e.run("kubeconfig", "--user", "revoked", "--revoke", "--progress=plain")

	// A file is where the automatic backups need a directory.
	pods := e.podIdentities()
	must(t, os.MkdirAll(filepath.Join(e.home, "blocked"), 0o700))
	blocked := filepath.Dir(e.writeFile("blocked/backups", ""))
	e.try("restore", plain, "--yes", "--karmada-data", blocked).wantCode(3).wantText("the backup before this change failed", "--ignore-checks backup")
	e.wantRolled(pods)

	e.run("restore", plain, "--yes").wantText("stay invalid: revoked")
	as(revoked).wantCode(1).wantText("logged in")
	as(valid).wantCode(0)

	e.install(unhurried, "--config", e.writeFile("encrypted.yaml", `{apiVersion: config.karmada.io/v1alpha1, kind: KarmadaInitConfig,
  spec: {components: {karmadaAPIServer: {encryptSecrets: true}}}}`))
	e.kubectl(karmada, "create", "secret", "generic", "precious", "--from-literal=key=value")
	encrypted, seen := e.backUp("encrypted.backup"), e.churn()

	e.run("uninstall", "--yes", "--purge-data")
	next := e.run("restore", plain, "--yes").wantText("The users' tokens have ended").result().Next
	as(valid).wantCode(1).wantText("logged in")
	as(e.writeFile("new.config", e.paste(next[len(next)-1]).wantCode(0).stdout)).wantCode(0)
	e.wantWatchExpired(seen)

	e.run("restore", encrypted, "--yes")
	e.wantSame("a Secret that only the backup's key opens", "dmFsdWU=", e.fieldOf(karmada, "default", "secret/precious", "{.data.key}"))
	pods = e.podIdentities()
	e.run("install", "--yes")
	e.wantRolled(pods)
	for name, identity := range pods {
		if !strings.HasSuffix(identity, "restarts=0; ") {
			t.Errorf("%s is %s", name, identity)
		}
	}
}

// churn raises etcd's revision well above the number of its keys, and returns it.
func (e *env) churn() (resourceVersion string) {
	e.t.Helper()
	config := e.restConfig(karmada)
	config.QPS = -1
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	object, err := configMaps.Create(e.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "churn-"}}, metav1.CreateOptions{})
	for n := 0; n < 200 && err == nil; n++ {
		object.Data = map[string]string{"n": strconv.Itoa(n)}
		object, err = configMaps.Update(e.t.Context(), object, metav1.UpdateOptions{})
	}
	must(e.t, err)
	return object.ResourceVersion
}

func (e *env) wantWatchExpired(resourceVersion string) {
	e.t.Helper()
	options := metav1.ListOptions{ResourceVersion: resourceVersion, TimeoutSeconds: new(int64(10))}
	watcher, err := e.client(karmada).CoreV1().ConfigMaps("default").Watch(e.t.Context(), options)
	must(e.t, err)
	defer watcher.Stop()
	if first := <-watcher.ResultChan(); first.Object == nil || !apierrors.IsResourceExpired(apierrors.FromObject(first.Object)) {
		e.t.Errorf("a watch from before the restore gets %+v, and not 410", first)
	}
}

func TestRestoreOfThreeEtcdMembers(t *testing.T) {
	e := newLab(t, lab.Options{Nodes: 3})
	e.install(unhurried)
	file, seen := e.backUp("one.backup"), e.churn()
	e.emptyEtcdDirectory()
	e.run("restore", file, "--yes")
	e.wantWatchExpired(seen)

	// Members that join later must count the same revisions.
	e.run("install", "--yes", "--etcd-replicas=3")
	e.wantEtcdMembers(3)
	e.wantOneRevision()
	e.run("etcd", "defrag", "--yes")

	file, pods := e.backUp("three.backup"), e.podIdentities()
	lost := e.nodeOfEtcd(2)
	start := e.stop(lost)
	e.try("restore", file, "--yes", "--wait-component-ready-timeout=60s").wantCode(3).wantText("etcd-2 on node "+lost+" does not answer", "etcd replace etcd-2")
	e.wantRolled(pods)
	start()
	e.wantEtcdMembers(3)
	e.run("restore", file, "--yes").wantState("resumed")
	e.wantEtcdMembers(3)
	e.wantOneRevision()
}

// wantOneRevision fails if one of three etcd members counts from another start than the others.
func (e *env) wantOneRevision() {
	e.t.Helper()
	var revisions []float64
	for member := range 3 {
		metrics := e.kubectl(host, "get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/etcd-%d:2381/proxy/metrics", installNamespace, member))
		revision, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^etcd_debugging_mvcc_current_revision (.*)$`).FindStringSubmatch(metrics)[1], 64)
		must(e.t, err)
		revisions = append(revisions, revision)
	}
	if slices.Max(revisions)-slices.Min(revisions) > 1000 {
		e.t.Errorf("the members are at the revisions %v", revisions)
	}
}
