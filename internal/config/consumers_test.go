package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestWhatAComponentWouldRefuseOrMisreadIsRefused(t *testing.T) {
	audit := func(rule string) string {
		return `components: {karmadaAPIServer: {audit: {policy: "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [` + rule + `]"}}}`
	}
	for spec, want := range map[string]string{
		audit("{level: None, nonResourceURLs: [/healthz]}"): "",
		audit("{level: None, nonResourceUrls: [/healthz]}"): `unknown field "rules[0].nonResourceUrls"`,
		audit("{level: None, nonResourceURLs: [healthz]}"):  "must begin with a '/'",
		audit("{level: Metadata, omitStages: [Start]}"):     `Invalid value: "Start"`,
		audit("{level: None, level: Metadata}"):             `"level" already set`,

		"featureGates: {Failover: true, AllAlpha: false}":                            "",
		"featureGates: {FailOver: true}":                                             "no feature gate FailOver; the nearest is Failover",
		"featureGates: {PolicyPreemption: true}":                                     "the nearest is PropagationPolicyPreemption",
		"featureGates: {Teleport: true}":                                             "its gates are AllAlpha",
		"components: {karmadaAgent: {featureGates: {Failovr: true}}}":                "the nearest is Failover",
		"components: {karmadaAPIServer: {featureGates: {WatchList: true}}}":          "",
		"components: {karmadaDescheduler: {featureGates: {Failover: true}}}":         "has no feature gates",
		"{karmadaVersion: v1.16.0, featureGates: {WorkloadAffinity: true}}":          "needs Karmada v1.17",
		"{karmadaVersion: v1.25.0, featureGates: {Teleport: true}}":                  "",
		"{karmadaVersion: v1.25.0, featureGates: {FailOver: true}}":                  "the nearest is Failover",
		"components: {karmadaAPIServer: {serviceSubnet: '10.0.0.0/24,10.1.0.0/24'}}": "one of each IP family",

		"components: {karmadaControllerManager: {extraArgs: [--cluster-lease-duration=1m]}}":                            "v1.18 has removed --cluster-lease-duration",
		"{karmadaVersion: v1.17.0, components: {karmadaControllerManager: {extraArgs: [--cluster-lease-duration=1m]}}}": "",
	} {
		_, err := resolve(nil, fileWith(t, spec), commandLine(t, ""))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestRelativePathsStartAtTheFile(t *testing.T) {
	t.Chdir(t.TempDir())
	here, err := os.Getwd()
	must(t, err)
	must(t, os.Mkdir("fleet", 0o700))
	must(t, os.WriteFile("fleet/audit.yaml", []byte("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: None}]"), 0o600))
	must(t, os.WriteFile("fleet/karmada.yaml", []byte(header+`spec:
  karmadaCRDs: https://example.com/crds.tar.gz
  karmadaPKIPath: /etc/pki
  hostCluster: {kubeconfig: ../host.config}
  images: {criSocket: "unix:///run/containerd.sock"}
  members: [{name: east, kubeconfig: east.config}]
  components: {karmadaAPIServer: {audit: {policyFile: audit.yaml}}}`), 0o600))
	file, err := Load("fleet/karmada.yaml")
	must(t, err)
	c, err := resolve(nil, file, commandLine(t, "--karmada-data=typed"))
	must(t, err)
	for got, want := range map[string]string{
		c.CRDs: "https://example.com/crds.tar.gz", c.PKIPath: "/etc/pki", c.Images.CRISocket: "unix:///run/containerd.sock", c.DataPath: "typed",
		c.HostCluster.Kubeconfig: filepath.Join(here, "host.config"), c.Members[0].Kubeconfig: filepath.Join(here, "fleet", "east.config"),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnExportNamesEachVersionOnce(t *testing.T) {
	text, err := new(new(storedWith(t, "--etcd-image=r.example/etcd:3.6.15-0")).Lasting()).Marshal()
	must(t, err)
	var exported file
	must(t, yaml.Unmarshal(text, &exported))
	if spec := exported.Spec; spec.Etcd.Local.Version != "" || spec.Image(NameEtcd) != "r.example/etcd:3.6.15-0" || spec.Images.KubeTag == "" {
		t.Errorf("got %s", text)
	}
}
