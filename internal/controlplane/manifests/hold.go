package manifests

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/config"
)

// ChangedByHold are the components that run with other flags while a restored control plane is held.
var ChangedByHold = []config.Name{config.NameControllerManager, config.NameScheduler}

func hold(name config.Name, pod *corev1.PodSpec) {
	i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == string(name) })
	switch container := &pod.Containers[max(i, 0)]; name {
	case config.NameControllerManager:
		applyNoWorks(container)
	case config.NameScheduler:
		// Before it schedules anything, it would wait ten seconds for each member that has no estimator.
		container.Args = append(container.Args, "--enable-scheduler-estimator=false")
	}
}

// applyNoWorks turns off the two controllers that write to members.
func applyNoWorks(container *corev1.Container) {
	// The flag adds up if it is given again, and the first word about a controller decides.
	controllers := "--controllers=-execution,-workStatus"
	if !slices.ContainsFunc(slices.Concat(container.Command, container.Args), func(word string) bool { return strings.HasPrefix(word, "--controllers") }) {
		controllers += ",*"
	}
	container.Command = slices.Insert(container.Command, min(1, len(container.Command)), controllers)
	container.Args = append(container.Args,
		// Agents are held too, and their silence must not make the scheduler move anything.
		"--cluster-monitor-grace-period=87600h",
		// Its queues show when it has settled.
		fmt.Sprint("--metrics-bind-address=:", MetricsPort.ContainerPort))
}
