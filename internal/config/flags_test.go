package config

import (
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func flagNames(flags *pflag.FlagSet) (names []string) {
	flags.VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	return names
}

// typed works as the command line does: flags fill a scratch config, and then override the base.
func typed(base Config, words ...string) (Config, error) {
	scratch := Default()
	flags := scratch.Flags()
	flags.SetOutput(io.Discard)
	if err := flags.Parse(words); err != nil {
		return base, err
	}
	if err := base.Overlay(flags); err != nil {
		return base, err
	}
	return base, base.Validate()
}

// initFlags has each flag of karmadactl init, v1.15 to v1.18, with a value and the file's key that means the same there.
func initFlags() [][3]string {
	flags := [][3]string{
		{"private-image-registry", "r.example", `images.privateRegistry.registry="r.example"`},
		{"image-pull-policy", "Never", `images.imagePullPolicy="Never"`},
		{"image-pull-secrets", "a,b", `images.imagePullSecrets=["a","b"]`},
		{"kube-image-mirror-country", "CN", `images.kubeImageMirrorCountry="cn"`},
		{"kube-image-registry", "r.example/k8s", `images.kubeImageRegistry="r.example/k8s"`},
		{"kube-image-tag", "v1.33.1", `images.kubeImageTag="v1.33.1"`},
		{"cert-external-ip", "192.0.2.1,::2", `certificates.externalIP=["192.0.2.1","::2"]`},
		{"cert-external-dns", "a.example,b", `certificates.externalDNS=["a.example","b"]`},
		{"cert-validity-period", "48h0m0s", `certificates.validityPeriod="48h0m0s"`},
		{"ca-cert-file", "ca.crt", `certificates.caCertFile="ca.crt"`},
		{"ca-key-file", "ca.key", `certificates.caKeyFile="ca.key"`},
		{"storage-classes-name", "quick", `etcd.local.storageClassesName="quick"`},
		{"host-cluster-domain", "corp.example", `hostCluster.domain="corp.example"`},
		{"etcd-storage-mode", "emptyDir", `etcd.local.storageMode="emptyDir"`},
		{"etcd-init-image", "alpine:3", `etcd.local.initImage.repository="alpine:3"`},
		{"etcd-data", "/data", `etcd.local.dataPath="/data"`},
		{"etcd-node-selector-labels", "a=1, b == 2", `etcd.local.nodeSelectorLabels.a="1" etcd.local.nodeSelectorLabels.b="2"`},
		{"etcd-pvc-size", "9Gi", `etcd.local.pvcSize="9Gi"`},
		{"external-etcd-ca-cert-path", "a", `etcd.external.caFile="a"`},
		{"external-etcd-client-cert-path", "b", `etcd.external.certFile="b"`},
		{"external-etcd-client-key-path", "c", `etcd.external.keyFile="c"`},
		{"external-etcd-servers", "https://a:1,http://b:2", `etcd.external.endpoints=["https://a:1","http://b:2"]`},
		{"external-etcd-key-prefix", "/k", `etcd.external.keyPrefix="/k"`},
		{"crds", "crds.tar.gz", `karmadaCRDs="crds.tar.gz"`},
		{"karmada-apiserver-advertise-address", "192.0.2.1", `components.karmadaAPIServer.advertiseAddress="192.0.2.1"`},
		{"port", "31000", `components.karmadaAPIServer.networking.port=31000`},
		{"karmada-data", "data", `karmadaDataPath="data"`},
		{"karmada-pki", "pki", `karmadaPKIPath="pki"`},
		{"wait-component-ready-timeout", "300", `waitComponentReadyTimeout=300`},
	}
	for _, component := range [][2]string{
		{"etcd", "etcd.local"},
		{"karmada-apiserver", "components.karmadaAPIServer"},
		{"karmada-aggregated-apiserver", "components.karmadaAggregatedAPIServer"},
		{"karmada-kube-controller-manager", "components.kubeControllerManager"},
		{"karmada-controller-manager", "components.karmadaControllerManager"},
		{"karmada-scheduler", "components.karmadaScheduler"},
		{"karmada-webhook", "components.karmadaWebhook"},
	} {
		prefix, key := component[0], component[1]
		flags = append(flags,
			[3]string{prefix + "-image", "r.example/i:t", key + `.repository="r.example/i:t"`},
			[3]string{prefix + "-replicas", "3", key + `.replicas=3`},
			[3]string{prefix + "-priority-class", "high", key + `.priorityClassName="high"`},
			[3]string{prefix + "-extra-args", "--v=2,--pprof", key + `.extraArgs=[{"name":"v","value":"2"},{"name":"pprof"}]`},
		)
	}
	return flags
}

func TestEachFlagOfKarmadactlInitMeansTheSame(t *testing.T) {
	for _, flag := range initFlags() {
		c, _ := typed(Default(), "--"+flag[0], flag[1]) // some are not valid alone
		wantSettings(t, c, flag[2])
	}
}

func TestNoFlagInKarmadactlsSourceIsMissing(t *testing.T) {
	module, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/karmada-io/karmada").Output()
	must(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(module)), "pkg/karmadactl/cmdinit/cmdinit.go"))
	must(t, err)
	declared := regexp.MustCompile(`flags\.\w+Var(?:P\(&[\w.]+, "([^"]+)", "(\w?)"|\(&[\w.]+, "([^"]+)")`).FindAllStringSubmatch(string(source), -1)
	if len(declared) < 60 {
		t.Fatalf("found only %d flags", len(declared))
	}
	c := Default()
	for _, match := range declared {
		name, shorthand := match[1]+match[3], match[2]
		if slices.Contains([]string{"kubeconfig", "context", "namespace", "config"}, name) {
			continue // the command line has these
		}
		listed := slices.ContainsFunc(initFlags(), func(flag [3]string) bool { return flag[0] == name })
		if ours := c.Flags().Lookup(name); !listed || ours == nil || ours.Shorthand != shorthand {
			t.Errorf("--%s with shorthand %q: tested %t, ours is %+v", name, shorthand, listed, ours)
		}
	}
}

func TestValuesAsPeopleTypeThem(t *testing.T) {
	t.Setenv("HOME", "/home/me")
	t.Setenv("USERPROFILE", "/home/me")
	for word, want := range map[string]string{
		"--karmada-version=1.19.0-rc.0":                         `karmadaVersion="v1.19.0-rc.0"`,
		"--crds=~/crds.tar.gz":                                  `karmadaCRDs="/home/me/crds.tar.gz"`,
		"--crds=~other/crds.tar.gz":                             `karmadaCRDs="~other/crds.tar.gz"`,
		"--private-image-registry=https://r.example:5000/team/": `images.privateRegistry.registry="r.example:5000/team"`,
		"--etcd-storage-mode=pvc":                               `etcd.local.storageMode="PVC"`,
		"--etcd-data=/data/etcd/":                               `etcd.local.dataPath="/data/etcd"`,
		"--host-cluster-domain=.Corp.Example.":                  `hostCluster.domain="corp.example"`,
		"--cert-external-dns=*.A.example., b":                   `certificates.externalDNS=["*.a.example","b"]`,
		"--cert-validity-period=3650d":                          `certificates.validityPeriod="87600h0m0s"`,
		"--wait-component-ready-timeout=5m":                     `waitComponentReadyTimeout=300`,
		"--karmada-apiserver-advertise-address=[2001:db8::1]":   `components.karmadaAPIServer.advertiseAddress="2001:db8::1"`,
		"--karmada-apiserver-advertise-url=k.example:8443/":     `components.karmadaAPIServer.advertiseURL="https://k.example:8443"`,
		"--karmada-apiserver-advertise-url=HTTPS://[::1]":       `components.karmadaAPIServer.advertiseURL="https://[::1]"`,
		"--karmada-apiserver-service-annotations=ports=80,443":  `components.karmadaAPIServer.serviceAnnotations.ports="80,443"`,
		"--external-etcd-servers=192.0.2.1:2379":                `etcd.external.endpoints=["https://192.0.2.1:2379"]`,
		"--etcd-extra-args=--gates=A=true,B=false, --none=":     `etcd.local.extraArgs=[{"name":"gates","value":"A=true,B=false"},{"name":"none","empty":true}]`,
	} {
		c, err := typed(Default(), word)
		if err != nil {
			t.Errorf("%s: %v", word, err)
		}
		wantSettings(t, c, want)
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	for _, word := range []string{
		"--karmada-descheduler-replicas=0", "--karmada-search-image=Not An Image",
		"--karmada-version=latest", "--karmada-version=v1.14.9", "--karmada-version=v1.18", "--karmada-version=v1.18.0+mine",
		"--addons=estimator", "--etcd-replicas=2", "--karmada-webhook-replicas=0", "--port=70000", "--etcd-data=etcd", "--etcd-data=/",
		"--etcd-pvc-size=5", "--etcd-pvc-size=1e999999999", "--storage-classes-name=a b", "--cert-external-ip=192.0.2", "--cert-external-dns=a_b",
		"--cert-validity-period=0", "--cert-validity-period=999999d", "--ca-cert-file=alone", "--wait-component-ready-timeout=-1",
		"--wait-component-ready-timeout=NaN", "--etcd-extra-args=a=1,b=2", "--etcd-extra-args=--a b", "--etcd-node-selector-labels=a",
		"--karmada-apiserver-advertise-address=a:1", "--karmada-apiserver-advertise-address=fe80::1%eth0",
		"--karmada-apiserver-advertise-url=http://a", "--karmada-apiserver-advertise-url=a:99999", "--karmada-apiserver-advertise-url=a/path",
		"--karmada-apiserver-advertise-url=2001:db8::1", "--karmada-apiserver-advertise-url=https://me:hunter2@a",
		"--external-etcd-servers=https://me:hunter2@a:1", "--external-etcd-servers=ftp://a",
	} {
		name, _, _ := strings.Cut(word, "=")
		if _, err := typed(Default(), word); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", word, err)
		}
	}
}

func TestCharactersThatYAMLCannotCarryAreRefused(t *testing.T) {
	for _, character := range []string{"\x7f", "\u0085", "\uffff"} {
		if _, err := typed(Default(), "--etcd-extra-args=--a=b"+character+"c"); err == nil || !strings.Contains(err.Error(), "etcd.local.extraArgs: it contains") {
			t.Errorf("%+q: got %v", character, err)
		}
	}
}

func TestFlagsOverrideTheFileAndListsReplace(t *testing.T) {
	base, err := parseValid(header + "spec: {addons: [search], etcd: {local: {repository: a, tag: b, replicas: 3, extraArgs: [--old]}}}")
	must(t, err)
	c, err := typed(base, "--addons=", "--etcd-image=c:d", "--etcd-extra-args=--one", "--etcd-extra-args=--two")
	must(t, err)
	wantSettings(t, c, `etcd.local.extraArgs=[{"name":"one"},{"name":"two"}] etcd.local.replicas=3 etcd.local.repository="c:d"`)
}

func wantSameByCommandLine(t *testing.T, c Config) (complete bool) {
	t.Helper()
	words, complete := c.CommandLine()
	if rebuilt, err := typed(Default(), words...); complete && (err != nil || len(Diff(c, rebuilt)) > 0) {
		t.Fatalf("%q gives %v, %v", words, Diff(c, rebuilt), err)
	}
	return complete
}

func TestAnyMixOfFlagsSurvivesTheFileAndTheCommandLine(t *testing.T) {
	random, valid := rand.New(rand.NewPCG(1, 2)), 0
	for range 150 {
		var words []string
		for _, flag := range initFlags() {
			if random.IntN(8) == 0 {
				words = append(words, "--"+flag[0]+"="+flag[1])
			}
		}
		if c, err := typed(Default(), words...); err == nil {
			valid++
			wantStable(t, c)
			if !wantSameByCommandLine(t, c) {
				t.Fatalf("%q cannot be written as flags again", words)
			}
		}
	}
	if valid < 40 {
		t.Errorf("only %d mixes were valid", valid)
	}
}

func TestCommandLineReportsWhatOnlyAFileHolds(t *testing.T) {
	c, err := parseValid(header + "spec: {etcd: {local: {tolerations: [{key: a}]}}}")
	must(t, err)
	if wantSameByCommandLine(t, c) {
		t.Error("tolerations have no flag, yet the command line is called complete")
	}
}

func FuzzFlag(f *testing.F) {
	c := Default()
	names := flagNames(c.Flags())
	for _, flag := range initFlags() {
		f.Add(uint8(slices.Index(names, flag[0])), flag[1])
	}
	f.Add(uint8(slices.Index(names, "karmada-apiserver-advertise-url")), "https://[::1]:1")
	f.Add(uint8(slices.Index(names, "karmada-apiserver-service-annotations")), "a=b,c,d=e")
	f.Fuzz(func(t *testing.T, which uint8, value string) {
		if c, err := typed(Default(), "--"+names[int(which)%len(names)]+"="+strings.ToValidUTF8(value, "")); err == nil {
			wantStable(t, c)
			wantSameByCommandLine(t, c)
		}
	})
}
