package reconcile

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane"
	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// findRebuiltImages returns Facts.RebuiltImages. It looks for pods on this machine's kind nodes whose tag now names another image.
// It looks at the pods, and not at what this run loaded, so that a run that was stopped in between loses nothing.
func findRebuiltImages(ctx context.Context, run *controlplane.Locked, emit event.Sink) map[string]string {
	if run.Config.Images.PullPolicy == corev1.PullAlways {
		return run.State().Facts.RebuiltImages
	}
	var finder kind.Finder
	digests, planned := maps.Clone(run.State().Facts.RebuiltImages), run.Manifests().Images()
	maps.DeleteFunc(digests, func(image, _ string) bool { return !slices.Contains(planned, image) })
	for _, node := range run.Survey.Nodes {
		pods := slices.DeleteFunc(run.Observer.Pods.Items(), func(pod *corev1.Pod) bool {
			return !manifests.IsManaged(pod) || pod.Spec.NodeName != node.Name || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
		})
		if len(pods) == 0 {
			continue
		}
		container, err := finder.Find(ctx, &node)
		if err != nil {
			continue
		}
		images, _ := container.Images(ctx, planned)
		for _, pod := range pods {
			image := pod.Spec.Containers[0].Image
			digest := images.Digest(image)
			outdated := slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool {
				return status.ImageID != "" && !images.Is(image, status.ImageID)
			})
			if outdated && digest != "" && digests[image] != digest && slices.Contains(planned, image) {
				emit.Infof("%s has changed under its tag; its pods restart.", image)
				if digests == nil {
					digests = map[string]string{}
				}
				digests[image] = digest
			}
		}
	}
	return digests
}
