package config

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/karmada-install/karmada-install/internal/engine/fault"
)

// commandLine parses flags as a command does that takes all settings, or only the named ones.
// In these tests the name of a bundle is its version, and after a plus that of its etcd.
func commandLine(t *testing.T, line string, only ...string) Flags {
	t.Helper()
	set := new(Default()).Flags()
	if len(only) > 0 {
		all := set
		set = pflag.NewFlagSet("", pflag.ContinueOnError)
		for _, name := range only {
			set.AddFlag(all.Lookup(name))
		}
	}
	flags := Flags{FlagSet: set, BundleVersions: func(path string) (BundleVersions, error) {
		karmada, etcd, _ := strings.Cut(path, "+")
		return BundleVersions{karmada, etcd}, nil
	}}
	flags.CheckIgnorable = func(names []string) error {
		if len(names) > 0 {
			return errors.New("--ignore-checks: no such check")
		}
		return nil
	}
	set.StringVar(&flags.Context, "context", "", "")
	set.StringVar(&flags.DiscoveredKind, "discovered", "", "")
	namespace := set.String("namespace", "", "")
	must(t, set.Parse(strings.Fields(line)))
	if set.Changed("namespace") {
		flags.Namespace = namespace
	}
	return flags
}

// fileWith returns karmada.yaml, in which spec starts on line 4. It is nil for an empty spec.
func fileWith(t *testing.T, spec string) *File {
	t.Helper()
	if spec == "" {
		return nil
	}
	f, err := parse(strings.NewReader(header + "spec:\n  " + spec))
	must(t, err)
	f.path = "karmada.yaml"
	return f
}

func storedWith(t *testing.T, line string) Config {
	t.Helper()
	c := Default()
	must(t, c.Flags().Parse(strings.Fields(line)))
	return c
}

func TestPrecedence(t *testing.T) {
	search := &Stored{Config: storedWith(t, "--addons=search")}
	storage := storedWith(t, "--addons=search --etcd-storage-mode=PVC --etcd-replicas=3 --kube-image-tag=v1.33.0")
	pinned := &Stored{Config: storedWith(t, "--karmada-version=v1.17.0 --karmada-webhook-image=r.example/w:old")}
	upgrading := &Stored{Config: storedWith(t, "--addons=search"), BeforeUpgrade: &pinned.Config}
	for name, test := range map[string]struct {
		stored            *Stored
		file, flags, want string
		only              []string
	}{
		"defaults":                    {},
		"stored over defaults":        {stored: search, want: `addons=["search"]`},
		"flags over stored":           {stored: search, flags: "--addons=descheduler", want: `addons=["descheduler"]`},
		"flags over the file":         {file: "{addons: search, karmadaPKIPath: a}", flags: "--addons=", want: `karmadaPKIPath="a"`},
		"the file replaces stored":    {stored: &Stored{Config: storage}, file: "{}", want: `images.kubeImageTag="v1.33.0"`},
		"but keeps storage with data": {stored: &Stored{Config: storage, HoldsData: true}, file: "{}", want: `etcd.local.replicas=3 etcd.local.storageMode="PVC" images.kubeImageTag="v1.33.0"`},
		"a file keeps the version":    {stored: &Stored{Config: storedWith(t, "--karmada-version=v1.18.2")}, file: "{}", want: `karmadaVersion="v1.18.2"`},
		"and leaves it to a bundle":   {stored: &Stored{Config: storedWith(t, "--karmada-version=v1.18.2")}, file: "images: {bundle: v1.19.2}", want: `images.bundle="v1.19.2"`},
		"removed flags are dropped": {
			stored: &Stored{Config: storedWith(t, "--karmada-version=v1.17.0 --karmada-controller-manager-extra-args=--cluster-lease-duration=1m")},
			flags:  "--karmada-version=v1.18.2", want: `karmadaVersion="v1.18.2"`,
		},
		"stored values stay valid":     {stored: &Stored{Config: storedWith(t, "--etcd-replicas=2")}, want: `etcd.local.replicas=2`},
		"a version moves stored tags":  {stored: pinned, flags: "--karmada-version=1.19.2", want: `components.karmadaWebhook.repository="r.example/w"`},
		"an upgrade is rolled back":    {stored: upgrading, flags: "--karmada-version=v1.17.0", want: `components.karmadaWebhook.repository="r.example/w:old" karmadaVersion="v1.17.0"`},
		"an upgrade is continued":      {stored: upgrading, flags: "--karmada-version=v1.19.2", want: `addons=["search"]`},
		"bundle over defaults":         {flags: "--bundle=v1.17.0", want: `images.bundle="v1.17.0" karmadaVersion="v1.17.0"`},
		"bundle in the file":           {file: "images: {bundle: v1.17.0}", want: `images.bundle="v1.17.0" karmadaVersion="v1.17.0"`},
		"bundle over stored":           {stored: pinned, flags: "--bundle=v1.19.2", want: `components.karmadaWebhook.repository="r.example/w" images.bundle="v1.19.2"`},
		"host flags over the file":     {file: "{hostCluster: {context: a}, networking: {namespace: a}}", flags: "--context=b --namespace=b", want: `components.karmadaAPIServer.networking.namespace="b" hostCluster.context="b"`},
		"a kind flag implies --kind":   {flags: "--kind-workers=1", want: `hostCluster.kind=true hostCluster.kindWorkers=1`},
		"--kind=false over the file":   {file: "hostCluster: {kind: true}", flags: "--kind=false"},
		"a discovered kind cluster":    {flags: "--discovered=found", want: `hostCluster.kind=true hostCluster.kindName="found"`},
		"other commands take the host": {stored: search, only: []string{"karmada-data"}, file: "{addons: descheduler, hostCluster: {context: a, domain: b}}", want: `addons=["search"] hostCluster.context="a"`},
	} {
		t.Run(name, func(t *testing.T) {
			c, err := resolve(test.stored, fileWith(t, test.file), commandLine(t, test.flags, test.only...))
			must(t, err)
			wantSettings(t, c, test.want)
		})
	}
}

func TestABundleOfAnotherVersionIsRefused(t *testing.T) {
	for file, flags := range map[string]string{"": "--karmada-version=v1.16.0", "karmadaVersion: v1.16.0": ""} {
		_, err := resolve(nil, fileWith(t, file), commandLine(t, flags+" --bundle=v1.17.0"))
		if err == nil || err.Error() != "the bundle holds Karmada v1.17.0, not v1.16.0" || fault.From(err).Hint == "" {
			t.Errorf("%s%s: got %v", file, flags, err)
		}
	}
}

func wantReported(t *testing.T, err error, prefix string) {
	t.Helper()
	if err == nil || fault.From(err).Kind != fault.Usage {
		t.Fatalf("got %v, want a usage error that starts with %q", err, prefix)
	}
	for line := range strings.Lines(err.Error()) {
		if !strings.HasPrefix(line, prefix) {
			t.Errorf("got %q, want it to start with %q", line, prefix)
		}
	}
}

func TestABadValueIsReportedWhereItWasGiven(t *testing.T) {
	const api = "components.karmadaAPIServer."
	// item is the entry of a list or a map that is wrong. An empty flag means that only a file has the setting.
	type badValue struct{ key, value, item, flag string }
	tests := []badValue{
		{"karmadaVersion", "latest", "", "--karmada-version=latest"},
		{"addons", "[search, x]", "[1]", "--addons=x"},
		{"ignoreChecks", "[x]", "", "--ignore-checks=x"},
		{"karmadaPKIPath", `"a\x7f"`, "", ""},
		{"hostCluster.domain", "a_b", "", "--host-cluster-domain=a_b"},
		{"hostCluster.kindName", "A", "", "--kind-name=A"},
		{"hostCluster.kindImage", "A/B", "", "--kind-image=A/B"},
		{"hostCluster.kindWorkers", "10", "", "--kind-workers=10"},
		{"hostCluster.kindMembers", "10", "", "--kind-members=10"},
		{"images.imagePullPolicy", "x", "", "--image-pull-policy=x"},
		{"images.pullVia", "x", "", "--pull-via=x"},
		{"images.kubeImageMirrorCountry", "x", "", "--kube-image-mirror-country=x"},
		{"images.relayImage", "A/B", "", "--relay-image=A/B"},
		{"images.imagePullSecrets", "[a_b]", "[0]", "--image-pull-secrets=a_b"},
		{"images.privateRegistry.registry", "a/B", "", "--private-image-registry=a/B"},
		{"images.kubeImageRegistry", "a/B", "", "--kube-image-registry=a/B"},
		{"images.kubeImageTag", "a+b", "", "--kube-image-tag=a+b"},
		{"certificates.caCertFile", "a", "", "--ca-cert-file=a"},
		{"certificates.caKeyFile", "a", "", "--ca-key-file=a"},
		{"certificates.validityPeriod", "-1h", "", "--cert-validity-period=-1h"},
		{"certificates.externalIP", "[~, x]", "[1]", "--cert-external-ip=x"},
		{"certificates.externalDNS", "a, a_b", "", "--cert-external-dns=a_b"},
		{api + "networking.namespace", "A", "", "--namespace=A"},
		{api + "networking.port", "70000", "", "--port=70000"},
		{api + "serviceType", "x", "", "--karmada-apiserver-service-type=x"},
		{api + "advertiseAddress", "a:1", "", "--karmada-apiserver-advertise-address=a:1"},
		{api + "advertiseURL", "http://a", "", "--karmada-apiserver-advertise-url=http://a"},
		{api + "serviceAnnotations", "{a+b: c}", ".a+b", "--karmada-apiserver-service-annotations=a+b=c"},
		{"etcd.external.endpoints", "[ftp://a]", "[0]", "--external-etcd-servers=ftp://a"},
		{"etcd.external.caFile", "a", "", "--external-etcd-ca-cert-path=a"},
		{"etcd.external.certFile", "a", "", "--external-etcd-client-cert-path=a"},
		{"etcd.external.keyFile", "a", "", "--external-etcd-client-key-path=a"},
		{"etcd.external.keyPrefix", "a", "", "--external-etcd-key-prefix=a"},
		{"etcd.local.storageMode", "x", "", "--etcd-storage-mode=x"},
		{"etcd.local.orphanedData", "x", "", "--etcd-orphaned-data=x"},
		{"etcd.local.replicas", "2", "", "--etcd-replicas=2"},
		{"etcd.local.dataPath", "a", "", "--etcd-data=a"},
		{"etcd.local.pvcSize", "5", "", "--etcd-pvc-size=5"},
		{"etcd.local.storageClassesName", "A", "", "--storage-classes-name=A"},
		{"etcd.local.nodeSelectorLabels", "{a: b+c}", ".a", "--etcd-node-selector-labels=a=b+c"},
		{"etcd.local.initImage", "A/B", "", "--etcd-init-image=A/B"},
		{"etcd.local.version", "a+b", "", ""},
		// The other spellings that a file may use.
		{"networking.port", "70000", "", ""},
		{"storage.storageClassName", "A", "", ""},
		{"etcd.local.image", "A/B", "", ""},
		{"etcd.local.image.tag", "a+b", "", ""},
		{"etcd.local.replica", "2", "", ""},
	}
	for _, name := range ComponentNames {
		key, flag := componentKeys[name], "--"+name.FlagPrefix()
		tests = append(tests,
			badValue{key + ".replicas", "0", "", flag + "-replicas=0"},
			badValue{key + ".repository", "A/B", "", flag + "-image=A/B"},
			badValue{key + ".tag", "a+b", "", flag + "-image=a:a+b"},
			badValue{key + ".priorityClassName", "A", "", flag + "-priority-class=A"},
			badValue{key + ".extraArgs", "[a+b]", "[0]", flag + "-extra-args=a+b"},
			badValue{key + ".nodeSelector", "{a: b+c}", ".a", ""},
			badValue{key + ".resources", "{limits: {cpu: 1}, requests: {cpu: 2}}", ".requests.cpu", ""},
		)
	}
	for _, test := range tests {
		t.Run(test.key, func(t *testing.T) {
			spec, keys := "", strings.Split(test.key, ".")
			for depth, key := range keys {
				spec += "\n  " + strings.Repeat("  ", depth) + key + ":"
			}
			file := fileWith(t, strings.TrimSpace(spec)+" "+test.value)
			_, err := resolve(nil, file, commandLine(t, ""))
			wantReported(t, err, fmt.Sprintf("karmada.yaml:%d: spec.%s%s: ", 3+len(keys), test.key, test.item))
			if flag, _, ok := strings.Cut(test.flag, "="); ok {
				_, err = resolve(nil, nil, commandLine(t, test.flag))
				wantReported(t, err, flag+": ")
				_, err = resolve(nil, file, commandLine(t, test.flag))
				wantReported(t, err, flag+": ")
			}
		})
	}
}

func TestTheHostAloneIsReportedByItsKeyToo(t *testing.T) {
	_, err := ResolveHost(fileWith(t, "hostCluster: {kind: true, kindName: A}"), commandLine(t, ""))
	wantReported(t, err, "karmada.yaml:4: spec.hostCluster.kindName: ")
}

func TestTheNearestKeyIsOfferedOnlyWhenItIsNear(t *testing.T) {
	for spec, want := range map[string]string{
		"adons: []":                          "the nearest valid key is spec.addons",
		"version: v1":                        "the nearest valid key is spec.karmadaVersion",
		"etcd: {local: {tga: a}}":            "the nearest valid key is spec.etcd.local.tag",
		"etcd: {local: {storageClass: a}}":   "the nearest valid key is spec.etcd.local.storageClassesName",
		"components: {karmadaSchedular: {}}": "the nearest valid key is spec.components.karmadaScheduler",
		"etcd: {backup: a}":                  "the valid keys here are local, external, startEmpty",
		"colour: red":                        "the valid keys here are",
		"sidecars: {}":                       "the valid keys here are",
		"components: {dashboard: {}}":        "the valid keys here are",
		"etcd: {local: {quota: 1}}":          "the valid keys here are",
	} {
		if _, err := parseValid(header + "spec:\n  " + spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestABundleWithAnEarlierDefaultEtcdStillInstalls(t *testing.T) {
	c, err := resolve(nil, nil, commandLine(t, "--bundle=v1.15.0+3.5.16-0"))
	if got := c.Image(NameEtcd); err != nil || got != "registry.k8s.io/etcd:3.5.16-0" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestARollbackKeepsANewerMinorVersionOfEtcd(t *testing.T) {
	for upgraded, want := range map[string]string{"etcd:3.6.8-0": "etcd:3.6.8-0", "etcd:3.5.27-0": "etcd:3.5.26-0"} {
		before, err := typed(Default(), "--karmada-version=v1.17.0", "--etcd-image=etcd:3.5.26-0")
		must(t, err)
		during, err := typed(Default(), "--etcd-image="+upgraded)
		must(t, err)
		c, err := resolve(&Stored{Config: during, BeforeUpgrade: &before}, nil, commandLine(t, "--karmada-version=v1.17.0"))
		if got := c.Image(NameEtcd); err != nil || got != want || c.KarmadaVersion != "v1.17.0" {
			t.Errorf("from %s: got %s with %s, %v; want %s", upgraded, c.KarmadaVersion, got, err, want)
		}
	}
}

func resolve(stored *Stored, file *File, flags Flags) (Config, error) {
	return Resolve(Sources{Stored: stored, File: file, Flags: flags})
}

func TestWhatTheHostTheBackupAndTheWizardDecide(t *testing.T) {
	with := func(line string) *Config {
		c, err := resolve(nil, nil, commandLine(t, line))
		must(t, err)
		return &c
	}
	claim := func(c *Config) { c.Etcd.Local.StorageMode = PVC }
	stored := &Stored{Config: *with("--etcd-replicas=3 --cert-external-dns=old.example"), HoldsData: true}
	backup := with("--etcd-storage-mode=PVC --karmada-scheduler-replicas=2")
	for want, test := range map[string]struct {
		Sources
		flags string
	}{
		"--etcd-storage-mode=PVC":                                                          {Sources{ChooseStorage: claim}, ""},
		"--etcd-storage-mode=hostPath":                                                     {Sources{ChooseStorage: claim}, "--etcd-storage-mode=hostPath"},
		"--etcd-replicas=3 --cert-external-dns=old.example":                                {Sources{ChooseStorage: claim, Stored: stored}, ""},
		"--etcd-replicas=3 --cert-external-dns=old.example,new.example":                    {Sources{Stored: stored, AddsNames: true}, "--cert-external-dns=new.example"},
		"--etcd-storage-mode=PVC --karmada-scheduler-replicas=3":                           {Sources{Backup: backup}, "--karmada-scheduler-replicas=3"},
		"--etcd-replicas=3 --cert-external-dns=old.example --karmada-scheduler-replicas=2": {Sources{Backup: backup, Stored: stored}, ""},
		"--port=31000": {Sources{Chosen: with("--port=31000"), Stored: stored}, ""},
		"--port=31000 --etcd-replicas=3 --cert-external-dns=old.example": {Sources{Chosen: with("--port=31000"), ChosenWithoutStored: true, Stored: stored}, ""},
		"--port=32000": {Sources{MappedNodePort: 32000}, "--port=31000"},
	} {
		test.Flags = commandLine(t, test.flags)
		got, err := Resolve(test.Sources)
		if changes := Diff(*with(want), got); err != nil || len(changes) > 0 {
			t.Errorf("want %s, but got %v and %v", want, changes, err)
		}
	}
}
