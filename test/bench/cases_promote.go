//go:build linux

package main

import (
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases, benchCase{"promote", "promote a Deployment with 20 ConfigMaps, and one with 200", 3, manyDependencies})
}

const promotedFrom = "member1"

func manyDependencies(s *session, runs int) error {
	var few, many series
	for range runs {
		if err := s.onFreshLab(lab.Options{Members: 1}, func(t trial) error {
			var setup series
			if err := errors.Join(t.preload(), setup.add(t.install()),
				setup.add(t.ours("join", promotedFrom, "--cluster-kubeconfig", t.Kubeconfig(promotedFrom))), setup.succeeded()); err != nil {
				return err
			}
			// The first promotion has Karmada start its watches on the member, which would flatter the ratio.
			return errors.Join(setup.add(t.promote(1)), few.add(t.promote(20)), many.add(t.promote(200)))
		}); err != nil {
			return err
		}
	}
	s.compare("promote20", few, nil)
	s.compare("promote200", many, nil)
	if err := errors.Join(few.succeeded(), many.succeeded()); err != nil {
		return err
	}
	s.atMost("promote: 200 dependencies over 20", times, many.median()/few.median(), 10, 10)
	s.atMost("promote: peak memory", "%.0f MiB", many.peakMiB(), 150, 80)
	return nil
}

// promote measures taking over a new Deployment that has the given number of ConfigMaps.
func (t trial) promote(configMaps int) (sample, error) {
	config, err := t.RESTConfig(t.Kubeconfig(promotedFrom))
	if err != nil {
		return sample{}, err
	}
	member, namespace, create := kubernetes.NewForConfigOrDie(config), fmt.Sprint("with-", configMaps), metav1.CreateOptions{}
	if _, err := member.CoreV1().Namespaces().Create(t.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, create); err != nil {
		return sample{}, err
	}
	container := corev1.Container{Name: "main", Image: lab.AlpineImage}
	for n := range configMaps {
		name := fmt.Sprint("settings-", n)
		if _, err := member.CoreV1().ConfigMaps(namespace).Create(t.ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": name}}, create); err != nil {
			return sample{}, err
		}
		container.EnvFrom = append(container.EnvFrom, corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
	}
	labels := map[string]string{"app": "web"}
	if _, err := member.AppsV1().Deployments(namespace).Create(t.ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
		},
	}, create); err != nil {
		return sample{}, err
	}
	return t.ours("promote", "deployment", "web", "-n", namespace, "-C", promotedFrom, "-d")
}
