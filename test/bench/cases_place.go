//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/karmada-install/karmada-install/internal/kube"
	"github.com/karmada-install/karmada-install/test/internal/lab"
)

func init() {
	cases = append(cases, benchCase{"place", "move 20 workloads and 200, beside the start of their pods alone", 1, moveWorkloads})
}

const placedOn = "member2"

// moveWorkloads gives a pod to only 20 of each application's workloads, since a node runs at most 110. The others are DaemonSets that select no node.
func moveWorkloads(s *session, runs int) error {
	var starts []float64
	var few, many series
	for range runs {
		err := s.onFreshLab(lab.Options{Members: 2, MemberNodes: 2}, func(t trial) error {
			var setup series
			join := func(name string) error {
				return setup.add(t.ours("join", name, "--cluster-kubeconfig", t.Kubeconfig(name)))
			}
			if err := errors.Join(t.preload(), setup.add(t.install()), join(promotedFrom), join(placedOn), setup.succeeded()); err != nil {
				return err
			}
			if _, err := t.startWorkloads(placedOn, "warm", 1); err != nil { // it pulls the image
				return err
			}
			start, err := t.startWorkloads(placedOn, "alone", 20)
			starts = append(starts, start)
			move := func(count int, into *series) error {
				namespace := fmt.Sprint("moved-", count)
				if _, err := t.startWorkloads(promotedFrom, namespace, count); err != nil {
					return err
				}
				return errors.Join(setup.add(t.ours("promote", "--all", "-n", namespace, "-C", promotedFrom)),
					into.add(t.ours("place", "--all", "-n", namespace, "-C", placedOn, "--yes")), setup.succeeded())
			}
			return errors.Join(err, move(20, &few), move(200, &many))
		})
		if err != nil {
			return err
		}
	}
	s.compare("place20", few, nil)
	s.compare("place200", many, nil)
	if err := errors.Join(few.succeeded(), many.succeeded()); err != nil {
		return err
	}
	s.atMost(fmt.Sprintf("place: 20 workloads, over their pods' start of %.1f s", median(starts)), "%.1f s", few.median()-median(starts), 15, 15)
	s.atMost("place: 200 workloads over 20", times, many.median()/few.median(), 10, 10)
	return nil
}

// startWorkloads returns the seconds until all their pods are ready.
func (t trial) startWorkloads(member, namespace string, count int) (float64, error) {
	config, err := t.RESTConfig(t.Kubeconfig(member))
	if err != nil {
		return 0, err
	}
	config.QPS = -1
	client, create := kubernetes.NewForConfigOrDie(config), metav1.CreateOptions{}
	if _, err := client.CoreV1().Namespaces().Create(t.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, create); err != nil {
		return 0, err
	}
	const mostWithPods = 20
	began := time.Now()
	err = kube.Parallel(t.ctx, numbers(0, count), func(ctx context.Context, n int) (err error) {
		name := metav1.ObjectMeta{Name: fmt.Sprint("app-", n), Labels: map[string]string{"app": fmt.Sprint("app-", n)}}
		selector, pod := &metav1.LabelSelector{MatchLabels: name.Labels}, corev1.PodTemplateSpec{ObjectMeta: name, Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64), Containers: []corev1.Container{{Name: "main", Image: lab.AlpineImage, Command: []string{"sleep", "86400"}}},
		}}
		if n < mostWithPods {
			_, err = client.AppsV1().Deployments(namespace).Create(ctx, &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{Selector: selector, Template: pod}}, create)
			return err
		}
		pod.Spec.NodeSelector = map[string]string{"no-such": "label"}
		_, err = client.AppsV1().DaemonSets(namespace).Create(ctx, &appsv1.DaemonSet{ObjectMeta: name, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pod}}, create)
		return err
	})
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(t.ctx, 5*time.Minute)
	defer cancel()
	watched := kube.Watch[*appsv1.Deployment](ctx, client.AppsV1().Deployments(namespace), kube.Selector{})
	err = kube.Until(ctx, func() (bool, error) {
		return !slices.ContainsFunc(watched.Items(), func(d *appsv1.Deployment) bool { return d.Status.ReadyReplicas == 0 }), nil
	}, watched)
	return time.Since(began).Seconds(), err
}
