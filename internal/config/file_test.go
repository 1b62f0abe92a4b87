package config

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	upstream "github.com/karmada-io/karmada/pkg/karmadactl/cmdinit/config"
	"golang.org/x/text/encoding/unicode"
)

const header = "apiVersion: config.karmada.io/v1alpha1\nkind: KarmadaInitConfig\n"

func parseValid(text string) (Config, error) {
	f, err := parse(strings.NewReader(text))
	if err != nil {
		return Config{}, err
	}
	c := f.over(Default())
	err = c.Validate()
	return c, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantSettings compares all that differs from the defaults, as path=JSON, with spaces between.
func wantSettings(t *testing.T, c Config, want string) {
	t.Helper()
	var got []string
	for _, change := range Diff(Default(), c) {
		got = append(got, change.Path+"="+change.To)
	}
	if got, want := strings.Join(got, " "), strings.Join(strings.Fields(want), " "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestKarmadasPublishedLayouts(t *testing.T) {
	for file, want := range map[string]string{
		"website.yaml": `components.karmadaAPIServer.replicas=2 components.karmadaAPIServer.repository="mirror.example/kube-apiserver"
			components.karmadaAPIServer.tag="v1.31.9" components.karmadaControllerManager.repository="mirror.example/karmada-controller-manager"
			components.karmadaControllerManager.tag="v1.15.9" etcd.local.initImage.repository="mirror.example/alpine" etcd.local.initImage.tag="3.20"
			etcd.local.repository="mirror.example/etcd" etcd.local.tag="3.5.16-0"
			karmadaCRDs="https://files.example/v1.15.9/crds.tar.gz" karmadaPKIPath="pki" karmadaVersion="v1.15.9"`,
		"proposal.yaml": `components.karmadaAPIServer.advertiseAddress="192.0.2.1" components.karmadaAPIServer.networking.namespace="fleet"
			components.karmadaAPIServer.networking.port=31000 components.karmadaAPIServer.repository="mirror.example/kube-apiserver"
			components.karmadaAPIServer.tag="v1.33.0" components.karmadaControllerManager.repository="mirror.example/manager"
			components.karmadaControllerManager.tag="v0.0.0-master" etcd.local.replicas=5 etcd.local.repository="mirror.example/etcd"
			etcd.local.storageClassesName="quick" etcd.local.storageMode="PVC" etcd.local.tag="latest" images.imagePullSecrets=["MirrorLogin"]`,
	} {
		f, err := Load("testdata/" + file)
		must(t, err)
		c := f.over(Default())
		must(t, c.Validate())
		wantSettings(t, c, strings.Replace(want, `"pki"`, strconv.Quote(filepath.Join(f.directory, "pki")), 1))
	}
}

// keysOf lists the paths of a file's keys, down to the types of other packages.
func keysOf(block reflect.Type, path string) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, f := range reflect.VisibleFields(block) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if f.Type.Kind() == reflect.Pointer {
			f.Type = f.Type.Elem()
		}
		switch {
		case name == "":
		case f.Type.Kind() == reflect.Struct && f.Type.PkgPath() == block.PkgPath() && f.Type != reflect.TypeFor[Lifetime]():
			for key, leaf := range keysOf(f.Type, join(path, name)) {
				keys[key] = leaf
			}
		default:
			keys[join(path, name)] = f.Type
		}
	}
	return keys
}

func TestEveryKeyOfKarmadactlIsAcceptedOrRefusedByName(t *testing.T) {
	ours, theirs := keysOf(reflect.TypeFor[Config](), ""), keysOf(reflect.TypeFor[upstream.KarmadaInitSpec](), "")
	if len(theirs) < 80 {
		t.Fatalf("found only %d keys", len(theirs))
	}
	for key := range theirs {
		if ours[key] == nil && !strings.HasPrefix(key, "hostCluster.secretRef.") {
			t.Errorf("%s is missing", key)
		}
	}
}

func TestFileAsPeopleWriteIt(t *testing.T) {
	for spec, want := range map[string]string{
		`{}`:                                 ``,
		`{KARMADAVERSION: 1.17.0}`:           `karmadaVersion="v1.17.0"`,
		`{addons: "Karmada-Search, search"}`: `addons=["search"]`,
		`{waitComponentReadyTimeout: 0}`:     `waitComponentReadyTimeout=0`,
		`{waitComponentReadyTimeout: 2m30s}`: `waitComponentReadyTimeout=150`,
		`{hostCluster: {kind: yes}}`:         `hostCluster.kind=true`,
		`{hostCluster: {context: no}}`:       `hostCluster.context="no"`,
		`{etcd: {local: {storageMode: "", pvcSize: "", replicas: ~}}, networking: {namespace: ""}}`: ``,
		`{etcd: {local: {priorityClassName: "", replicas: "3"}}}`:                                   `etcd.local.priorityClassName="" etcd.local.replicas=3`,
		`{etcd: {local: {nodeSelector: {a: , b: true}}}}`:                                           `etcd.local.nodeSelector.a="" etcd.local.nodeSelector.b="true"`,
		`{etcd: {local: {image: "mirror:5000/etcd:3.6"}}}`:                                          `etcd.local.repository="mirror:5000/etcd:3.6"`,
		`{etcd: {local: {resources: {requests: {CPU: 0.5}}}}}`:                                      `etcd.local.resources.requests.cpu="500m"`,
		`{etcd: {local: {extraArgs: [--a=1, {name: --b}, c=]}}}`:                                    `etcd.local.extraArgs=[{"name":"a","value":"1"},{"name":"b"},{"name":"c","empty":true}]`,
		`{certificates: {validityPeriod: 30d}}`:                                                     `certificates.validityPeriod="720h0m0s"`,
		`{components: {karmadaWebhook: &two {replicas: 2}, karmadaScheduler: {<<: *two}}}`:          `components.karmadaScheduler.replicas=2 components.karmadaWebhook.replicas=2`,
		`{karmadaVersion: v1.19.2, components: {karmadaControllerManager: {tag: v1.17.0}}}`:         `components.karmadaControllerManager.tag="v1.17.0"`,
	} {
		c, err := parseValid(header + "spec: " + spec)
		if err != nil {
			t.Errorf("%s: %v", spec, err)
			continue
		}
		wantSettings(t, c, want)
	}
}

func TestFileEncodings(t *testing.T) {
	text := header + "spec:\n  addons: [search]\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	must(t, err)
	for _, variant := range []string{
		wide, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r\n"), "---\n" + text + "---\n# the end\n",
		"{\n\t\"apiVersion\": \"config.karmada.io/v1alpha1\",\n\t\"kind\": \"KarmadaInitConfig\",\n\t\"spec\": {\"addons\": [\"search\"]}\n}",
	} {
		c, err := parseValid(variant)
		must(t, err)
		wantSettings(t, c, `addons=["search"]`)
	}
}

func TestBadFilesAreRefusedWithTheCause(t *testing.T) {
	var crowd strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&crowd, "k%d: v, ", i)
	}
	bomb := "metadata: {a: &a {key: " + strings.Repeat("x", 50_000) + "}}\nspec: {etcd: {local: {tolerations: [" + strings.Repeat("*a, ", 100) + "]}}}"
	for _, test := range []struct{ text, want string }{
		{"", "it is empty"},
		{"<html>Not Found</html>", "must be a block of keys"},
		{"apiVersion: v1\nkind: Config", "kind: KarmadaInitConfig"},
		{header + "#" + strings.Repeat("x", 1<<20), "limit of 1 MiB"},
		{header + bomb, "aliases expand"},
		{header + "spec: {etcd: {local: {nodeSelector: {" + crowd.String() + "}}}}", "limit of 1000 keys"},
		{"```yaml\n" + header + "```", "line 1 is a Markdown fence"},
		{header + "spec:\n\taddons: []", "line 4 is indented with a tab"},
		{strings.Replace(header, " ", "\u00a0", 1), "line 1 has a no-break space"},
		{header + "---\n" + header, "second YAML document"},
		{header + "spec:\n  etcd:\n    local:\n      storgeMode: PVC", "line 6: unknown key spec.etcd.local.storgeMode; the nearest valid key is spec.etcd.local.storageMode"},
		{header + "spec: {hostCluster: {secretRef: {name: x}}}", "spec.hostCluster.secretRef is not supported"},
		{header + "spec: {etcd: {local: {tag: a, imageTag: b}}}", "given twice"},
		{header + "spec: {etcd: {local: {tag: a, image: {tag: b}}}}", "tag is given twice, once under image"},
		{header + "spec: {networking: {port: 1}, components: {karmadaAPIServer: {networking: {port: 2}}}}", "port is given twice"},
		{header + "spec: {etcd: {local: {replicas: three}}}", "spec.etcd.local.replicas must be a whole number"},
		{header + "spec: {etcd: {local: {replicas: 3}, external: {endpoints: [https://e:1]}}}", "both local and external"},
		{header + "spec: {etcd: {local: {resources: {limits: {memory: 2GB}}}}}", `limits.memory: "2GB" is not a quantity`},
		{header + "spec: {etcd: {local: {resources: {limits: {memory: 1e999999999}}}}}", "is not a quantity"},
		{header + "spec: {etcd: {local: {resources: {limits: {cpu: 1}, requests: {cpu: 2}}}}}", "above its limit"},
		{header + "spec: {etcd: {local: {repository: 'etcd:1', tag: '2'}}}", "has a tag or digest already"},
	} {
		if _, err := parseValid(test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.150q: got %v, want %q", test.text, err, test.want)
		}
	}
}

func manual(t *testing.T) string {
	text, err := os.ReadFile("../../docs/configuration.md")
	must(t, err)
	return string(text)
}

func TestTheManualsExampleLoads(t *testing.T) {
	_, example, _ := strings.Cut(manual(t), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	c, err := parseValid(example)
	must(t, err)
	if c.Etcd.Local.Replicas != 3 || c.Components.Scheduler.Replicas != 2 {
		t.Errorf("the example is no longer one for production: %v", Diff(Default(), c))
	}
}

func TestTheManualHasEveryKeyAndFlag(t *testing.T) {
	text, c := manual(t), Default()
	for key := range keysOf(reflect.TypeFor[Config](), "") {
		if last := key[strings.LastIndex(key, ".")+1:]; !strings.Contains(text, last+"`") {
			t.Errorf("key %s is missing", key)
		}
	}
	for _, name := range flagNames(c.Flags()) {
		for _, component := range ComponentNames {
			for _, suffix := range []string{"-image", "-replicas", "-priority-class", "-extra-args"} {
				if name == component.FlagPrefix()+suffix && strings.Contains(text, "`"+component.FlagPrefix()+"`") {
					name = "PREFIX" + suffix
				}
			}
		}
		if !strings.Contains(text, "`--"+name+"`") {
			t.Errorf("flag --%s is missing", name)
		}
	}
}

// wantStable holds a valid config to what a rerun relies on: writing, storing and validating it again change nothing.
func wantStable(t *testing.T, c Config) {
	t.Helper()
	written, err := c.Marshal()
	must(t, err)
	reread, err := parseValid(string(written))
	if err != nil {
		t.Fatalf("%v\n%s", err, written)
	}
	if c.Etcd.IsExternal() {
		reread.Etcd.Local = c.Etcd.Local
	}
	stored := c.Lasting()
	loaded := stored.Clone()
	must(t, loaded.Validate())
	if changes := append(Diff(c, reread), Diff(stored, loaded.Lasting())...); len(changes) > 0 {
		t.Fatalf("%v\n%s", changes, written)
	}
}

func FuzzParse(f *testing.F) {
	for _, file := range []string{"testdata/website.yaml", "testdata/proposal.yaml"} {
		text, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Add(header + "spec: {waitComponentReadyTimeout: 1.5, etcd: {local: &a {resources: {limits: {cpu: 1e3}}, extraArgs: [--a=b], tolerations: [{key: a}]}}}")
	f.Add(header + "spec: {etcd: {external: {endpoints: ['[::1]:2379'], keyPrefix: /a}}, components: {karmadaWebhook: {<<: {replicas: 2}}}}")
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := parseValid(text); err == nil {
			wantStable(t, c)
		}
	})
}
