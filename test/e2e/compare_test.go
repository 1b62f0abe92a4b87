//go:build e2e && linux

package e2e

import (
	"math/rand/v2"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karmada-install/karmada-install/internal/kube"
)

// deploymentEdits add, change, remove and reorder, in fields that the server merges and in those that it replaces whole.
var deploymentEdits = []func(*appsv1.Deployment, *corev1.PodSpec){
	func(*appsv1.Deployment, *corev1.PodSpec) {},
	func(d *appsv1.Deployment, _ *corev1.PodSpec) { d.Labels["team"] = "platform" },
	func(d *appsv1.Deployment, _ *corev1.PodSpec) { delete(d.Labels, "tier") },
	func(d *appsv1.Deployment, _ *corev1.PodSpec) { d.Labels = nil },
	func(d *appsv1.Deployment, _ *corev1.PodSpec) { d.Spec.Paused = false },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.NodeSelector["zone"] = "a" },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.NodeSelector = nil },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.Containers[0].Image = "example.com/other" },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.Containers[0].Args = []string{"--one"} },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.Containers[0].Ports[0].Name = "" },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.Containers[0].Ports[0].ContainerPort = 81 },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { pod.Containers[0].Env = pod.Containers[0].Env[:1] },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) { slices.Reverse(pod.Containers[0].Env) },
	func(_ *appsv1.Deployment, pod *corev1.PodSpec) {
		pod.Containers[0].Env = append(pod.Containers[0].Env, corev1.EnvVar{Name: "C"})
	},
}

// comparesAsAnApplyWould guards the shortcut that Compare takes in place of a dry run.
func comparesAsAnApplyWould(e *env) {
	cluster, err := kube.New(e.restConfig(host))
	must(e.t, err)
	ctx, namespace, random := e.t.Context(), e.scratchNamespace(), rand.New(rand.NewPCG(1, 2))
	deployments := cluster.AppsV1().Deployments(namespace)
	original := func() *appsv1.Deployment {
		app := map[string]string{"app": "web"}
		return &appsv1.Deployment{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web", Labels: map[string]string{"app": "web", "tier": "gold"}},
			Spec: appsv1.DeploymentSpec{
				Replicas: new(int32(0)), Paused: true, Selector: &metav1.LabelSelector{MatchLabels: app},
				Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{
					NodeSelector: map[string]string{"disk": "ssd"},
					Containers: []corev1.Container{{
						Name: "web", Image: "example.com/web", Args: []string{"--one", "--two"},
						Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 80}}, Env: []corev1.EnvVar{{Name: "A", Value: "1"}, {Name: "B"}},
					}},
				}},
			},
		}
	}
	read := func() *appsv1.Deployment {
		live, err := deployments.Get(ctx, "web", metav1.GetOptions{})
		must(e.t, err)
		return live
	}
	check := func(byUser, ofManifest int) {
		_, err := cluster.Apply(ctx, original())
		must(e.t, err)
		must(e.t, kube.RetryOnConflict(ctx, func() error {
			live := read()
			deploymentEdits[byUser](live, &live.Spec.Template.Spec)
			_, err := deployments.Update(ctx, live, metav1.UpdateOptions{FieldManager: "user"})
			return err
		}))
		wanted, before := original(), read()
		deploymentEdits[ofManifest](wanted, &wanted.Spec.Template.Spec)
		difference, compareErr := cluster.Compare(ctx, wanted)
		_, applyErr := cluster.Apply(ctx, wanted) // two ports of one name are refused
		after := read()
		changed := !reflect.DeepEqual(before.Spec, after.Spec) || !reflect.DeepEqual(before.Labels, after.Labels)
		if difference.Exists() != changed || (compareErr == nil) != (applyErr == nil) {
			e.t.Errorf("edits %d and %d: Compare gives %q, %v; the apply changed it: %t, %v", byUser, ofManifest, difference.Lines, compareErr, changed, applyErr)
		}
		must(e.t, deployments.Delete(ctx, "web", metav1.DeleteOptions{}))
	}
	for edit := range deploymentEdits {
		check(edit, 0)
		check(0, edit)
		check(edit, edit)
		check(edit, random.IntN(len(deploymentEdits)))
	}
}
