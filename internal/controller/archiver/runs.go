package archiver

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/cluster"
)

func hasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// run is one run of a container whose log the kubelet may have.
type run struct {
	cluster.LogRun
	number int
	// end is nil unless the Pod's status shows that the run has ended.
	end *corev1.ContainerStateTerminated
	// isLast is set for the latest run of its container.
	isLast, askedAgain bool
}

func (r run) isOver() bool {
	return !r.Running && (r.end != nil || hasFinished(r.Pod)) // guard: only-an-ended-log-is-final
}

// endedAt is zero if the run has not ended, or has never begun.
func (r run) endedAt() (at time.Time) {
	if r.end != nil && r.end.FinishedAt.Unix() > 0 {
		at = r.end.FinishedAt.Time
	}
	return at
}

// isAskedForAlike reports whether the same request gives this run's log in a later state of the Pod.
// The kubelet knows a run only as the last or the previous one, so after a restart it gives the log of another.
func (r run) isAskedForAlike(later *corev1.Pod) bool {
	return slices.ContainsFunc(runsOf(later), func(other run) bool {
		return other.Container == r.Container && other.number == r.number && other.Previous == r.Previous
	})
}

func runsOf(pod *corev1.Pod) (runs []run) {
	statuses := map[string]corev1.ContainerStatus{}
	s := pod.Status
	for _, status := range slices.Concat(s.InitContainerStatuses, s.ContainerStatuses, s.EphemeralContainerStatuses) {
		statuses[status.Name] = status
	}
	add := func(container string) {
		status := statuses[container]
		number := int(status.RestartCount)
		// While a container waits to be restarted, the kubelet serves
		// the run that has ended as both the last and the previous one.
		if (number > 0 || status.LastTerminationState.Terminated != nil) && status.State.Waiting == nil {
			number = max(number, 1)
			previous := cluster.LogRun{Pod: pod, Container: container, Previous: true}
			runs = append(runs, run{LogRun: previous, number: number - 1, end: status.LastTerminationState.Terminated})
		}
		last := cluster.LogRun{Pod: pod, Container: container, Running: status.State.Running != nil}
		end := status.State.Terminated
		if status.State.Waiting != nil {
			// As the previous run it is still the same one after the restart, of which the kubelet knows first.
			end = status.LastTerminationState.Terminated
			last.Previous = end != nil && !hasFinished(pod)
		}
		runs = append(runs, run{LogRun: last, number: number, end: end, isLast: true})
	}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		add(c.Name)
	}
	for _, c := range pod.Spec.EphemeralContainers {
		add(c.Name)
	}
	return runs
}
