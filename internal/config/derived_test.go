package config

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestImages(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, test := range []struct {
		words string
		name  Name
		want  string
	}{
		{"", NameWebhook, "docker.io/karmada/karmada-webhook:v1.19.2"},
		{"", NameAPIServer, "registry.k8s.io/kube-apiserver:v1.36.2"},
		{"", NameEtcd, "registry.k8s.io/etcd:3.6.8-0"},
		{"--karmada-version=v1.15.9", NameEtcd, "registry.k8s.io/etcd:3.6.6-0"},
		{"--karmada-version=v1.15.0", NameKubeControllerManager, "registry.k8s.io/kube-controller-manager:v1.31.3"},
		{"--karmada-version=v1.16.8", NameAPIServer, "registry.k8s.io/kube-apiserver:v1.34.1"},
		{"--karmada-version=v1.16.0", NameEtcd, "registry.k8s.io/etcd:3.6.6-0"},
		{"--karmada-version=v1.19.0-rc.0", NameAPIServer, "registry.k8s.io/kube-apiserver:v1.36.2"},
		{"--private-image-registry=r:5000", NameScheduler, "r:5000/karmada-scheduler:v1.19.2"},
		{"--private-image-registry=r:5000", NameEtcd, "r:5000/etcd:3.6.8-0"},
		{"--private-image-registry=r:5000 --kube-image-mirror-country=cn", NameEtcd, "registry.cn-hangzhou.aliyuncs.com/google_containers/etcd:3.6.8-0"},
		{"--kube-image-registry=k.example --kube-image-mirror-country=cn --kube-image-tag=1.33.0", NameAPIServer, "k.example/kube-apiserver:v1.33.0"},
		{"--etcd-image=etcd", NameEtcd, "etcd:latest"},
		{"--etcd-image=r:5000/etcd", NameEtcd, "r:5000/etcd:latest"},
		{"--etcd-image=etcd" + digest, NameEtcd, "etcd" + digest},
		{"--etcd-image=etcd:1" + digest + " --private-image-registry=r:5000", NameEtcd, "etcd:1" + digest},
	} {
		c, err := typed(Default(), strings.Fields(test.words)...)
		if got := c.Image(test.name); err != nil || got != test.want {
			t.Errorf("%s: got %s, %v; want %s", test.words, got, err, test.want)
		}
	}
}

func TestMoveToKeepsRepositoriesAndLeavesEtcd(t *testing.T) {
	c, err := typed(Default(), "--karmada-webhook-image=r:5000/hook:mine", "--etcd-image=etcd:1", "--crds=https://m.example/v1.19.2/crds.tar.gz")
	must(t, err)
	c.MoveTo("v1.19.0")
	wantSettings(t, c, `components.karmadaWebhook.repository="r:5000/hook" etcd.local.repository="etcd:1"
		karmadaCRDs="https://m.example/v1.19.0/crds.tar.gz" karmadaVersion="v1.19.0"`)
}

func TestNothingLocalOrSecretIsStored(t *testing.T) {
	for _, crds := range []string{"crds.tar.gz", "https://me:hunter2@m.example/c", "https://m.example/c?token=hunter2"} {
		c, err := typed(Default(), "--crds", crds, "-d", "data", "--karmada-pki=pki", "--ca-cert-file=a", "--ca-key-file=b",
			"--bundle=c", "--cri-socket=d", "--kind", "--etcd-orphaned-data=wipe", "--ignore-checks=nodes")
		must(t, err)
		c.HostCluster.Kubeconfig, c.HostCluster.Context = "config", "prod"
		wantSettings(t, c.Lasting(), `etcd.local.version="3.6.8-0" images.kubeImageTag="v1.36.2"`)
	}
}

func TestEachContextHasItsOwnDirectory(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	c, seen := Default(), map[string]bool{}
	for _, context := range []string{"prod", "", ".", "..", "../..", "a/b", "a_b", "a:b", `a\b`, strings.Repeat("x", 300), strings.Repeat("x", 301)} {
		directory, err := c.DataDir(context)
		must(t, err)
		if seen[directory] || filepath.Dir(filepath.Dir(directory)) != filepath.Join(home, ".karmada") {
			t.Errorf("%q gives %s", context, directory)
		}
		seen[directory] = true
	}
}
