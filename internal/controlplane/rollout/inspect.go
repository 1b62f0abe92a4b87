package rollout

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karmada-install/karmada-install/internal/controlplane/diagnose"
	"github.com/karmada-install/karmada-install/internal/engine/event"
	"github.com/karmada-install/karmada-install/internal/kube"
)

const tailLines = 100

// Inspect returns a workload's events, and the log tail of one pod, an unready one if there is any.
// It watches on its own, so that it also works once a run has ended.
func Inspect(ctx context.Context, cluster *kube.Cluster, namespace, name string) (event.Inspection, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	o := Observe(ctx, cluster, namespace, kube.Selector{})
	if err := o.Synced(ctx); err != nil {
		return event.Inspection{}, err
	}
	w, found := o.Workload(name)
	if !found {
		return event.Inspection{}, nil
	}
	pods := unreadyFirst(slices.Concat(w.Current, w.Old))
	uids := []types.UID{w.GetUID(), w.creator}
	for _, pod := range pods {
		uids = append(uids, pod.UID)
	}
	inspection := event.Inspection{Events: eventLines(o.eventsOf(ctx, uids...))}
	if len(pods) > 0 {
		inspection.Log = o.logLines(ctx, pods[0])
	}
	return inspection, nil
}

func (o *Observer) logLines(ctx context.Context, pod *corev1.Pod) []string {
	run, _ := diagnose.LastCrash(pod)
	log := strings.TrimRight(diagnose.Redact(o.logTail(ctx, pod.Name, run, tailLines)), "\n")
	if log == "" {
		return nil
	}
	return strings.Split(log, "\n")
}

func eventLines(events []*corev1.Event) []string {
	var lines []string
	for _, e := range events {
		lines = append(lines, fmt.Sprintf("%s %s %s %s/%s: %s", kube.LastSeen(e).UTC().Format(time.TimeOnly), e.Type, e.Reason,
			e.InvolvedObject.Kind, e.InvolvedObject.Name, diagnose.Redact(strings.TrimSpace(e.Message))))
	}
	return lines
}
