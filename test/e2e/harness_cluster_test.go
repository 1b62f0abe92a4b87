//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// kubeconfig is the path of the admin kubeconfig of host, karmada or a member.
func (e *env) kubeconfig(cluster string) string {
	e.t.Helper()
	if cluster != karmada && e.Kind {
		return e.kindKubeconfig(cluster)
	}
	if cluster != karmada {
		return e.Kubeconfig(cluster)
	}
	if e.karmadaConfig == "" {
		e.t.Fatal("no run has reported Karmada's kubeconfig yet")
	}
	return e.karmadaConfig
}

// restConfig dials into the lab's network, for any client-go or Karmada clientset.
func (e *env) restConfig(cluster string) *rest.Config {
	e.t.Helper()
	config, err := e.RESTConfig(e.kubeconfig(cluster))
	must(e.t, err)
	config.WarningHandler = rest.NoWarnings{}
	return config
}

func (e *env) client(cluster string) *kubernetes.Clientset {
	e.t.Helper()
	return kubernetes.NewForConfigOrDie(e.restConfig(cluster))
}

// kubectl returns kubectl's trimmed stdout.
func (e *env) kubectl(cluster string, args ...string) string {
	e.t.Helper()
	return strings.TrimSpace(e.tryKubectl(cluster, args...).wantCode(0).stdout)
}

func (e *env) tryKubectl(cluster string, args ...string) *outcome {
	e.t.Helper()
	return e.tryTool("kubectl", cluster, "", args...)
}

// apply sends YAML to a cluster.
func (e *env) apply(cluster, manifests string) {
	e.t.Helper()
	e.tryTool("kubectl", cluster, manifests, "apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-").wantCode(0)
}

// karmadactl runs the stock karmadactl with a cluster's kubeconfig: karmada for
// join or token, host for init or addons.
func (e *env) karmadactl(cluster string, args ...string) string {
	e.t.Helper()
	return strings.TrimSpace(e.tryKarmadactl(cluster, args...).wantCode(0).stdout)
}

func (e *env) tryKarmadactl(cluster string, args ...string) *outcome {
	e.t.Helper()
	return e.tryTool("karmadactl", cluster, "", append(slices.Clone(args), "--kubeconfig", e.kubeconfig(cluster))...)
}

func (e *env) tryTool(tool, cluster, stdin string, args ...string) *outcome {
	e.t.Helper()
	root := *e
	root.asUser = nil
	cmd := root.command(tool, args...)
	cmd.Env, cmd.Stdin = append(cmd.Env, "KUBECONFIG="+e.kubeconfig(cluster), "KUBECACHEDIR="+e.Path("kubectl-cache")), strings.NewReader(stdin)
	return e.spawn(cmd).wait()
}

// onNode runs a command as root on a node and returns its trimmed stdout.
func (e *env) onNode(node string, command ...string) string {
	e.t.Helper()
	return strings.TrimSpace(e.tryOnNode(node, command...).wantCode(0).stdout)
}

func (e *env) tryOnNode(node string, command ...string) *outcome {
	e.t.Helper()
	if e.Kind {
		return e.spawn(e.command("docker", append([]string{"exec", node}, command...)...)).wait()
	}
	return e.spawn(e.NodeCommand(e.t.Context(), node, command[0], command[1:]...)).wait()
}

// nodeImages lists the image names that a node's containerd holds.
func (e *env) nodeImages(node string) []string {
	e.t.Helper()
	return strings.Fields(e.onNode(node, "ctr", "-n", "k8s.io", "images", "list", "-q"))
}

// pods lists a namespace's pods, or all for "".
func (e *env) pods(cluster, namespace string) []corev1.Pod {
	e.t.Helper()
	list, err := e.client(cluster).CoreV1().Pods(namespace).List(e.t.Context(), metav1.ListOptions{})
	must(e.t, err)
	return list.Items
}

// dump logs the pods, warnings and log tails of each cluster with nodes.
func (e *env) dump() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	var report strings.Builder
	for _, cluster := range e.Clusters() {
		if len(cluster.Nodes) > 0 {
			fmt.Fprintf(&report, "=== %s\n", cluster.Name)
			if err := describePods(ctx, e.client(cluster.Name), &report); err != nil {
				fmt.Fprintln(&report, err)
			}
		}
	}
	if config, err := e.RESTConfig(e.kindKubeconfig(host)); err == nil && e.Kind {
		if err := describePods(ctx, kubernetes.NewForConfigOrDie(config), &report); err != nil {
			fmt.Fprintln(&report, err)
		}
	}
	e.t.Logf("the lab after the failure (E2E_KEEP=1 keeps it):\n%s", report.String())
}

func describePods(ctx context.Context, client *kubernetes.Clientset, report *strings.Builder) error {
	pods, err := client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, pod := range pods.Items {
		fmt.Fprintf(report, "pod %s/%s on %q: %s\n", pod.Namespace, pod.Name, pod.Spec.NodeName, pod.Status.Phase)
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			fmt.Fprintf(report, "  %s: ready %t, %d restarts", c.Name, c.Ready, c.RestartCount)
			if waiting := c.State.Waiting; waiting != nil {
				fmt.Fprintf(report, ", %s %s", waiting.Reason, waiting.Message)
			}
			report.WriteString("\n")
			options := &corev1.PodLogOptions{Container: c.Name, TailLines: new(int64(6))}
			log, _ := client.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
			for line := range strings.Lines(string(log)) {
				fmt.Fprintf(report, "    | %.300s\n", strings.TrimSpace(line))
			}
		}
	}
	warnings, err := client.CoreV1().Events("").List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.kind!=Node"})
	if err != nil {
		return err
	}
	for _, warning := range warnings.Items {
		fmt.Fprintf(report, "warning on %s: %s: %.300s\n", warning.InvolvedObject.Name, warning.Reason, warning.Message)
	}
	return nil
}
