package steps

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karmada-install/karmada-install/internal/controlplane/manifests"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kind"
)

// noteRebuiltImages finds pods on this machine's kind nodes whose tag now stands for another image.
// It looks at the pods, and not at what this run loaded, so that a run that was stopped in between loses nothing.
func (s *session) noteRebuiltImages(ctx context.Context, emit event.Sink) {
	if s.config.Images.PullPolicy == corev1.PullAlways {
		return
	}
	var finder kind.Finder
	digests, planned := maps.Clone(s.record.Facts.RebuiltImages), s.plan().Images()
	maps.DeleteFunc(digests, func(image, _ string) bool { return !slices.Contains(planned, image) })
	for _, node := range s.survey.Nodes {
		pods := slices.DeleteFunc(s.observer.Pods.Items(), func(pod *corev1.Pod) bool {
			return !manifests.IsOurs(pod) || pod.Spec.NodeName != node.Name || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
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
	s.record.Facts.RebuiltImages = digests
}
