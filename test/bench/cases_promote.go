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
	cases = append(cases, benchCase{"promote", "promote and demote 200 objects, and 2,000", 1, manyObjects})
}

const promotedFrom = "member1"

// withMember installs Karmada and joins a member, on a fresh lab.
func (s *session) withMember(use func(trial) error) error {
	return s.onFreshLab(lab.Options{Members: 1}, func(t trial) error {
		var setup series
		// The first promotion has Karmada start its watches on the member, which would flatter a ratio.
		if err := errors.Join(t.preload(), setup.add(t.install()),
			setup.add(t.ours("join", promotedFrom, "--cluster-kubeconfig", t.Kubeconfig(promotedFrom))), setup.add(t.promote(1, "deployment", "web", "-d")), setup.succeeded()); err != nil {
			return err
		}
		return use(t)
	})
}

func manyObjects(s *session, runs int) error {
	var few, many, fewBack, manyBack series
	for range runs {
		if err := s.withMember(func(t trial) error {
			demote := func(configMaps int) (sample, error) {
				return t.ours("demote", "--all", "-n", namespaceWith(configMaps), "--yes")
			}
			return errors.Join(few.add(t.promote(200, "--all")), fewBack.add(demote(200)), many.add(t.promote(2000, "--all")), manyBack.add(demote(2000)))
		}); err != nil {
			return err
		}
	}
	s.compare("promote-all200", few, nil)
	s.compare("promote-all2000", many, nil)
	s.compare("demote200", fewBack, nil)
	s.compare("demote2000", manyBack, nil)
	if err := errors.Join(few.succeeded(), many.succeeded(), fewBack.succeeded(), manyBack.succeeded()); err != nil {
		return err
	}
	s.atMost("promote: 2,000 objects over 200", times, many.median()/few.median(), 12, 10)
	s.atMost("promote: peak memory", "%.0f MiB", many.peakMiB(), 150, 150)
	s.atMost("demote: 200 objects over their promotion", times, fewBack.median()/few.median(), 1, 0.5)
	s.atMost("demote: 2,000 objects over 200", times, manyBack.median()/fewBack.median(), 11, 10)
	return nil
}

func namespaceWith(configMaps int) string { return fmt.Sprint("with-", configMaps) }

// promote measures taking over a new Deployment that has the given number of ConfigMaps.
func (t trial) promote(configMaps int, selection ...string) (sample, error) {
	config, err := t.RESTConfig(t.Kubeconfig(promotedFrom))
	if err != nil {
		return sample{}, err
	}
	config.QPS = -1
	member, namespace, create := kubernetes.NewForConfigOrDie(config), namespaceWith(configMaps), metav1.CreateOptions{}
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
	return t.ours(append([]string{"promote", "-n", namespace, "-C", promotedFrom}, selection...)...)
}
