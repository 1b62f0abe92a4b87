//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	clusterv1alpha1 "github.com/karmada-io/karmada/pkg/apis/cluster/v1alpha1"
	workv1alpha2 "github.com/karmada-io/karmada/pkg/apis/work/v1alpha2"
	"github.com/karmada-io/karmada/pkg/generated/clientset/versioned"
	"github.com/karmada-io/karmada/pkg/util"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

// A simulatedFleet has one real member and one real workload, of which it makes copies.
// Every simulated member leads to the real one's API server, so that a request to it costs what it really would.
// Karmada's controllers are told to do nothing: they would take hours for so many objects, and disturb what is measured.
type simulatedFleet struct {
	trial
	kubeconfig string
	karmada    versioned.Interface
	core       kubernetes.Interface

	cluster    *clusterv1alpha1.Cluster
	deployment *appsv1.Deployment
	binding    *workv1alpha2.ResourceBinding
}

const workloadsPerNamespace = 100

func (t trial) newSimulatedFleet() (*simulatedFleet, error) {
	var setup series
	if err := errors.Join(t.preload(), setup.add(t.install()), setup.add(t.ours("join", promotedFrom, "--cluster-kubeconfig", t.Kubeconfig(promotedFrom))),
		setup.add(t.promote(1, "deployment", "web", "-d")), setup.succeeded()); err != nil {
		return nil, err
	}
	f := &simulatedFleet{trial: t, kubeconfig: setup[0].result().Outputs["kubeconfig"]}
	namespace := namespaceWith(1)
	if err := errors.Join(
		f.kubectl(f.kubeconfig, "-n", namespace, "patch", "deployment/web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"main","command":["sleep","86400"]}]}}}}`),
		f.kubectl(f.kubeconfig, "-n", namespace, "rollout", "status", "deployment/web"),
		f.kubectl(t.Kubeconfig(lab.Host), "-n", "karmada-system", "scale", "deployment/karmada-controller-manager", "deployment/karmada-scheduler", "--replicas=0"),
		f.kubectl(t.Kubeconfig(lab.Host), "-n", "karmada-system", "wait", "--for=delete", "pod", "-l", "app=karmada-controller-manager"),
		// Every simulated member shows the real one's copy. With Karmada's marks, that would be a leftover on each.
		f.kubectl(t.Kubeconfig(promotedFrom), "-n", namespace, "label", "deployment/web", util.ManagedByKarmadaLabel+"-"),
		f.kubectl(t.Kubeconfig(promotedFrom), "-n", namespace, "annotate", "deployment/web", workv1alpha2.ResourceConflictResolutionAnnotation+"-"),
	); err != nil {
		return nil, err
	}
	config, err := t.RESTConfig(f.kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	f.karmada, f.core = versioned.NewForConfigOrDie(config), kubernetes.NewForConfigOrDie(config)
	var errs [3]error
	f.cluster, errs[0] = f.karmada.ClusterV1alpha1().Clusters().Get(t.ctx, promotedFrom, metav1.GetOptions{})
	f.deployment, errs[1] = f.core.AppsV1().Deployments(namespace).Get(t.ctx, "web", metav1.GetOptions{})
	f.binding, errs[2] = f.karmada.WorkV1alpha2().ResourceBindings(namespace).Get(t.ctx, "web-deployment", metav1.GetOptions{})
	return f, errors.Join(errs[:]...)
}

func (f *simulatedFleet) kubectl(kubeconfig string, args ...string) error {
	if output, err := f.Command(f.ctx, "kubectl", append(args, "--kubeconfig", kubeconfig)...).CombinedOutput(); err != nil {
		return fmt.Errorf("kubectl %s: %w: %s", args, err, output)
	}
	return nil
}

func simulatedMember(n int) string { return fmt.Sprintf("simulated-%03d", n%simulatedMembers) }

func numbers(from, to int) (all []int) {
	for n := from; n < to; n++ {
		all = append(all, n)
	}
	return all
}

func renamed(meta metav1.ObjectMeta, namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: meta.Labels, Annotations: meta.Annotations}
}

// addMembers also gives the real member as many Deployments as each simulated one is assigned, so that its lists have their true length.
func (f *simulatedFleet) addMembers(count int) error {
	config, err := f.RESTConfig(f.Kubeconfig(promotedFrom))
	if err != nil {
		return err
	}
	config.QPS = -1
	onMember := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(metav1.NamespaceDefault)
	return kube.Parallel(f.ctx, numbers(0, count), func(ctx context.Context, n int) error {
		if n < 2*10000/simulatedMembers {
			idle := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("idle-", n)}, Spec: f.deployment.Spec}
			idle.Spec.Replicas = new(int32)
			if _, err := onMember.Create(ctx, idle, metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		cluster := &clusterv1alpha1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: simulatedMember(n)}, Spec: f.cluster.Spec}
		cluster.Spec.ID = ""
		cluster, err := f.karmada.ClusterV1alpha1().Clusters().Create(ctx, cluster, metav1.CreateOptions{})
		if err == nil {
			cluster.Status = f.cluster.Status
			_, err = f.karmada.ClusterV1alpha1().Clusters().UpdateStatus(ctx, cluster, metav1.UpdateOptions{})
		}
		return err
	})
}

// addWorkloads makes healthy Deployments, each with a binding to two members.
func (f *simulatedFleet) addWorkloads(from, to int) error {
	namespaceOf := func(n int) string { return fmt.Sprintf("team-%03d", n/workloadsPerNamespace) }
	for n := from; n < to; n += workloadsPerNamespace {
		if _, err := f.core.CoreV1().Namespaces().Create(f.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(n)}}, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return kube.Parallel(f.ctx, numbers(from, to), func(ctx context.Context, n int) error {
		namespace, name := namespaceOf(n), fmt.Sprint("app-", n)
		template := &appsv1.Deployment{ObjectMeta: renamed(f.deployment.ObjectMeta, namespace, name), Spec: f.deployment.Spec}
		template, err := f.core.AppsV1().Deployments(namespace).Create(ctx, template, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		binding := f.binding.DeepCopy()
		binding.ObjectMeta = renamed(binding.ObjectMeta, namespace, name+"-deployment")
		binding.Spec.Resource.Namespace, binding.Spec.Resource.Name, binding.Spec.Resource.UID = namespace, name, template.UID
		status, members := binding.Status, []string{simulatedMember(n), simulatedMember(n + 1)}
		binding.Spec.Placement.ClusterAffinity.ClusterNames, binding.Spec.Clusters, status.AggregatedStatus = members, nil, nil
		for _, member := range members {
			item := f.binding.Status.AggregatedStatus[0]
			item.ClusterName = member
			binding.Spec.Clusters, status.AggregatedStatus = append(binding.Spec.Clusters, workv1alpha2.TargetCluster{Name: member, Replicas: 1}), append(status.AggregatedStatus, item)
		}
		bindings := f.karmada.WorkV1alpha2().ResourceBindings(namespace)
		if binding, err = bindings.Create(ctx, binding, metav1.CreateOptions{}); err == nil {
			binding.Status = status
			_, err = bindings.UpdateStatus(ctx, binding, metav1.UpdateOptions{})
		}
		return err
	})
}

var workloadRequest = regexp.MustCompile(`(?m)^apiserver_request_total\{.*(?:resource="(?:deployments|resourcebindings|works|pods|events)".*verb="(?:GET|LIST)"|subresource="proxy").*\} (\S+)$`)

// requestsForWorkloads is the Karmada API server's own count.
func (f *simulatedFleet) requestsForWorkloads() (total float64, err error) {
	metrics, err := f.core.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(f.ctx)
	for _, match := range workloadRequest.FindAllSubmatch(metrics, -1) {
		count, _ := strconv.ParseFloat(string(match[1]), 64)
		total += count
	}
	if err == nil && total == 0 {
		err = errors.New("the API server's metrics count no request")
	}
	return total, err
}
