package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// statusOf returns the zero status until the kubelet has reported on the daemon's container.
func statusOf(pod *corev1.Pod) corev1.ContainerStatus {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container {
			return status
		}
	}
	return corev1.ContainerStatus{}
}

// isRunning does not go by the phase alone, because a Pod in a crash loop has the phase Running.
func isRunning(pod *corev1.Pod) bool {
	state := statusOf(pod).State
	return pod.Status.Phase == corev1.PodRunning && state.Waiting == nil && state.Terminated == nil
}

// troubleOf says why the Pod does not run, and how its daemon last ended. It is empty if the Pod shows neither.
func troubleOf(pod *corev1.Pod) string {
	var parts []string
	add := func(words ...string) {
		if text := strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), ": "); text != "" {
			parts = append(parts, fmt.Sprintf("%.1000s", strings.Join(strings.Fields(text), " ")))
		}
	}
	add(pod.Status.Reason, pod.Status.Message)
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			add(c.Reason, c.Message)
		}
	}
	status := statusOf(pod)
	if waiting := status.State.Waiting; waiting != nil {
		add(waiting.Reason, waiting.Message)
	}
	if end := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); end != nil {
		add(fmt.Sprintf("it last exited with %d (%s)", end.ExitCode, end.Reason), lastError(end.Message))
	}
	return strings.Join(parts, "; ")
}

// lastError takes the end of a log, which the chart has the kubelet copy into the Pod's status. It returns the error
// with which gleaner exited, or else the last line.
func lastError(log string) string {
	log = "\n" + strings.TrimSpace(log)
	if _, message, found := strings.Cut(log, "\ngleaner: "); found {
		message, _, _ = strings.Cut(message, "\nSee '")
		return message
	}
	return log[strings.LastIndex(log, "\n")+1:]
}
