// Package rollout applies workloads and watches them until they are ready. The owning object says whether it is; its pods say why not.
package rollout

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Verdict is the state of a workload, judged on that object alone.
type Verdict struct {
	Done, Failed   bool
	Ready, Desired int
	// Reason says what is missing, or why it failed.
	Reason string
}

const unobserved = "waiting for the host's controller to see the change"

// judgeDeployment is done when every replica is of the current generation and available, and no old one remains.
func judgeDeployment(d *appsv1.Deployment) Verdict {
	desired, status := ptr.Deref(d.Spec.Replicas, 1), d.Status
	v := Verdict{Desired: int(desired)}
	if status.ObservedGeneration < d.Generation {
		v.Reason = unobserved
		return v
	}
	old := status.Replicas - status.UpdatedReplicas
	v.Ready = int(max(0, min(desired, status.AvailableReplicas-old)))
	switch {
	case status.UpdatedReplicas < desired:
		v.Reason = fmt.Sprintf("%d of %d pods are up to date", status.UpdatedReplicas, desired)
	case old > 0 || status.Replicas > desired:
		v.Reason = "old pods remain"
	case status.AvailableReplicas < desired:
		v.Reason = fmt.Sprintf("%d of %d pods are available", status.AvailableReplicas, desired)
	default:
		v.Done = true
		return v
	}
	for _, condition := range status.Conditions {
		if condition.Type == appsv1.DeploymentProgressing && condition.Reason == "ProgressDeadlineExceeded" {
			v.Failed, v.Reason = true, "ProgressDeadlineExceeded: "+condition.Message
		}
	}
	return v
}

// keepsPods reports whether a StatefulSet's pods hold its data. They are never replaced, so each counts as up to date.
func keepsPods(s *appsv1.StatefulSet) bool {
	return s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
}

// judgeStatefulSet is done when every replica is ready and of the one current revision.
func judgeStatefulSet(s *appsv1.StatefulSet) Verdict {
	desired, status := ptr.Deref(s.Spec.Replicas, 1), s.Status
	v := Verdict{Desired: int(desired)}
	if status.ObservedGeneration < s.Generation {
		v.Reason = unobserved
		return v
	}
	if keepsPods(s) {
		status.CurrentRevision, status.UpdatedReplicas = status.UpdateRevision, desired
	}
	v.Ready = int(min(status.ReadyReplicas, status.UpdatedReplicas))
	switch {
	case status.CurrentRevision != status.UpdateRevision || status.UpdatedReplicas < desired:
		v.Reason = fmt.Sprintf("%d of %d pods are up to date", status.UpdatedReplicas, desired)
	case status.Replicas > desired:
		v.Reason = "old pods remain"
	case status.ReadyReplicas < desired:
		v.Reason = fmt.Sprintf("%d of %d pods are ready", status.ReadyReplicas, desired)
	default:
		v.Done = true
	}
	return v
}

// judgeJob goes by the Job's conditions, so failed attempts before a success do not count.
func judgeJob(job *batchv1.Job) Verdict {
	for _, condition := range job.Status.Conditions {
		if condition.Status != corev1.ConditionTrue {
			continue
		}
		switch condition.Type {
		case batchv1.JobComplete, batchv1.JobSuccessCriteriaMet:
			return Verdict{Done: true, Ready: 1, Desired: 1}
		case batchv1.JobFailed, batchv1.JobFailureTarget:
			return Verdict{Failed: true, Desired: 1, Reason: condition.Reason + ": " + condition.Message}
		}
	}
	return Verdict{Desired: 1, Reason: "waiting for Job " + job.Name}
}
