package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// OldestFirst sorts events in place, and returns them.
func OldestFirst(events []*corev1.Event) []*corev1.Event {
	slices.SortStableFunc(events, func(a, b *corev1.Event) int {
		return cmp.Compare(LastSeen(a).UnixNano(), LastSeen(b).UnixNano())
	})
	return events
}

// LastSeen is when an event last happened.
func LastSeen(e *corev1.Event) time.Time {
	if e.LastTimestamp.IsZero() {
		return e.CreationTimestamp.Time
	}
	return e.LastTimestamp.Time
}
