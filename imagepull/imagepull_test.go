package imagepull

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/karmada-install/karmada-install/internal/config"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/engine/fault"
	"github.com/karmada-install/karmada-install/internal/kube"
)

func readyNode(name string, change func(*corev1.Node)) *corev1.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}}
	node.Name = name
	change(node)
	return node
}

func podOf(image string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Image: image}}}
}

func TestOnlyNodesThatCouldRunAPodGetItsImages(t *testing.T) {
	picky, tolerant := podOf("etcd"), podOf("webhook")
	picky.NodeSelector = map[string]string{"disk": "fast"}
	tolerant.Tolerations = []corev1.Toleration{{Key: "spare", Operator: corev1.TolerationOpExists}}
	pods := []corev1.PodSpec{picky, tolerant, podOf("scheduler"), podOf("docker.io/library/scheduler:latest")}
	for name, c := range map[string]struct {
		change func(*corev1.Node)
		want   []string
	}{
		"plain":    {func(*corev1.Node) {}, []string{"webhook", "scheduler"}},
		"selected": {func(n *corev1.Node) { n.Labels = picky.NodeSelector }, []string{"etcd", "webhook", "scheduler"}},
		"tainted": {func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "spare", Effect: corev1.TaintEffectNoSchedule}}
		}, []string{"webhook"}},
		"cordoned": {func(n *corev1.Node) { n.Spec.Unschedulable = true }, nil},
		"NotReady": {func(n *corev1.Node) { n.Status.Conditions = nil }, nil},
		"Windows":  {func(n *corev1.Node) { n.Labels = map[string]string{corev1.LabelOSStable: "windows"} }, nil},
	} {
		var got []string
		if target := newTarget(readyNode(name, c.change), pods); target != nil {
			got = target.images
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestImagesThatTheAPIShowsNeedNoPod(t *testing.T) {
	pinned := "@sha256:" + strings.Repeat("a", 64)
	running := &corev1.Pod{Spec: podOf("running"), Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	running.Namespace, running.Spec.NodeName = "ns", "n"
	client := fake.NewClientset(readyNode("n", func(n *corev1.Node) {
		n.Status.Images = []corev1.ContainerImage{{Names: []string{"docker.io/karmada/a:v1"}}, {Names: []string{"karmada/short:v1"}}, {Names: []string{"r.example/b" + pinned}}}
	}), running)
	pods := []corev1.PodSpec{podOf("karmada/a:v1"), podOf("docker.io/karmada/short:v1"), podOf("r.example/b:v1" + pinned), podOf("running")}
	req := Request{Cluster: &kube.Cluster{Interface: client}, Namespace: "ns", Pods: pods}
	var states []event.PullState
	if err := Run(t.Context(), req, func(body event.Body) { states = append(states, body.(event.Pull).State) }); err != nil {
		t.Fatal(err)
	}
	if want := slices.Repeat([]event.PullState{event.PullCached}, len(pods)); !slices.Equal(states, want) {
		t.Errorf("got %v, want %v", states, want)
	}
	for _, action := range client.Actions() {
		if action.GetVerb() != "list" && action.GetVerb() != "watch" {
			t.Errorf("sent %v", action)
		}
	}
}

func TestRelayImages(t *testing.T) {
	const hub, private = "docker.io/karmada/karmada-webhook:v1", "r.example/karmada-webhook:v1"
	for name, c := range map[string]struct {
		shell, chosen, listed string
		want                  []string
	}{
		"on Docker Hub, the small one first": {shell: hub, want: []string{smallRelay, hub}},
		"never Docker Hub otherwise":         {shell: private, want: []string{private}},
		"one that is there":                  {shell: hub, listed: hub, want: []string{hub}},
		"the user's alone":                   {shell: hub, listed: hub, chosen: "mine", want: []string{"mine"}},
	} {
		s := pullPlan{Request: Request{Shell: c.shell, Settings: config.Images{RelayImage: c.chosen}}}
		if got := s.relayImages(&target{listed: map[string]bool{c.listed: c.listed != ""}}); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestPreview(t *testing.T) {
	client := fake.NewClientset(readyNode("n1", func(*corev1.Node) {}), readyNode("n2", func(n *corev1.Node) { n.Spec.Unschedulable = true }))
	for want, c := range map[string]struct {
		settings config.Images
		kind     fault.Kind
	}{
		"root on the node":             {},
		"n2 is cordoned":               {},
		"need no privileges":           {settings: config.Images{PullVia: config.RouteKubelet}},
		"n1 is not a kind node":        {config.Images{PullVia: config.RouteKindLoad}, fault.Refused},
		"cannot load a bundle":         {config.Images{PullVia: config.RouteKubelet, Bundle: "b.tar"}, fault.Usage},
		"cannot be used with a bundle": {config.Images{PullPolicy: corev1.PullAlways, Bundle: "b.tar"}, fault.Usage},
		"cannot use --cri-sock":        {config.Images{CRISocket: filepath.Join(t.TempDir(), "absent")}, fault.Refused},
	} {
		notices, err := Preview(t.Context(), Request{Cluster: &kube.Cluster{Interface: client}, Pods: []corev1.PodSpec{podOf("a")}, Shell: "a", Settings: c.settings})
		var kind fault.Kind
		if err != nil {
			kind = fault.From(err).Kind
		}
		if got := fmt.Sprint(notices, err); kind != c.kind || !strings.Contains(got, want) {
			t.Errorf("got %s of kind %d, want %q of kind %d", got, kind, want, c.kind)
		}
	}
}
