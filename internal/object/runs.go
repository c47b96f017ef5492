package object

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/kinds"
)

// This file holds the facts that tell the archive when a Pod has a log to save.

// readRuns passes over a Pod that is restarted for ever, because its crashes have no end either.
func (o *Object) readRuns(pod *corev1.Pod) {
	if pod.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		return
	}
	var ended int32
	var hasFailed bool
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		// A sidecar is restarted for ever too, and is killed when the work is done.
		if slices.ContainsFunc(pod.Spec.InitContainers, func(spec corev1.Container) bool {
			return spec.Name == c.Name && orZero(spec.RestartPolicy) == corev1.ContainerRestartPolicyAlways
		}) {
			continue
		}
		last, previous := c.State.Terminated, c.LastTerminationState.Terminated
		ended += c.RestartCount
		// A container that is being killed, as at its Job's deadline, is removed within moments of its end.
		isKilled := c.State.Running != nil && pod.DeletionTimestamp != nil
		if last != nil || isKilled || (c.State.Waiting != nil && previous != nil) {
			ended++
		}
		hasFailed = hasFailed || isKilled || orZero(last).ExitCode != 0 || orZero(previous).ExitCode != 0
	}
	// The phase of a finished Pod mostly says all, which spares it the memory.
	isRunning := pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
	if isRunning && ended > 0 {
		o.setMore().endedRuns = uint16(ended)
	}
	if hasFailed && pod.Status.Phase != corev1.PodFailed {
		o.setMore().hasFailedRun = true
	}
}

// EndedRuns counts how often a container of an unfinished Pod has ended. It serves only to notice a change.
func (o *Object) EndedRuns() int { return int(o.more().endedRuns) }

// IsFailedPod reports whether the object is a Pod that has failed, or of which a container has.
// A container that is being killed counts as ended, and as failed.
func (o *Object) IsFailedPod() bool {
	if o.Kind != kinds.Pod {
		return false
	}
	return o.more().hasFailedRun || (o.Finish != nil && o.Finish.Failed)
}

// HasLogToSave reports whether the object is a Pod with a log that has ended, or that is about to be lost.
func (o *Object) HasLogToSave() bool {
	return o.Kind == kinds.Pod && (o.Finish != nil || o.EndedRuns() > 0)
}

// AsFailed returns an unfinished workload as it would be if it failed at the given time.
func (o *Object) AsFailed(at time.Time) *Object {
	failed := *o
	failed.OnlyEvidence, failed.Finish = false, &Finish{At: at, Failed: true}
	if o.more().willKeepPods {
		failed.Finish.Pods = KeepsPods
	}
	return &failed
}

// SameForItsPods reports whether a change is sure to alter nothing for the Pods below the object.
// That is so for the many changes to the status of a running Job, which may have thousands of Pods.
func (o *Object) SameForItsPods(other *Object) bool {
	return o.Finish == nil && other.Finish == nil && !other.Unread && o.UID() == other.UID() &&
		o.Marks() == other.Marks() && o.Matches == other.Matches && o.Selected == other.Selected &&
		o.Deselected() == other.Deselected() && o.HasOwnTTL == other.HasOwnTTL && slices.Equal(o.Owners(), other.Owners())
}
