package object

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
)

// readLauncher notes whether whatever created a bare Pod still has to read it.
func (o *Object) readLauncher(have labels.Set) {
	isTrue := func(key string) bool { return strings.EqualFold(have[key], "true") }
	fromAirflow := isTrue("kubernetes_executor") || isTrue("kubernetes_pod_operator") || (have.Has("dag_id") && have.Has("task_id"))
	o.UnreadByAirflow = fromAirflow && !isTrue("airflow_executor_done") && !isTrue("already_checked")
	if len(o.Owners()) == 0 && have["spark-role"] != "executor" {
		o.link(Link{Relation: RunsFor, Kind: kinds.SparkApplication(), Name: have["sparkoperator.k8s.io/app-name"]})
	}
}

// cannotStart are the kubelet's reasons for a container that waits because of its image or its configuration.
var cannotStart = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError", "RegistryUnavailable",
	"SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError",
}

// isStuck is false for a Pod that waits for a node or a queue, because only a kubelet gives those reasons.
func isStuck(status *corev1.PodStatus) (stuck bool) {
	for _, c := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses, status.EphemeralContainerStatuses) {
		if c.State.Waiting == nil || c.RestartCount > 0 || c.LastTerminationState != (corev1.ContainerState{}) { // guard: stuck-never-started
			return false
		}
		stuck = stuck || slices.Contains(cannotStart, orZero(c.State.Waiting).Reason)
	}
	return stuck && status.Phase == corev1.PodPending
}

// readStuck links a Pod to its Job, which is stuck if all of its Pods are.
func (o *Object) readStuck(pod *corev1.Pod) {
	o.Stuck = isStuck(&pod.Status)
	for _, owner := range o.Owners() {
		if owner.Type.Group == kinds.Job.Group && owner.Type.Kind == kinds.Job.Kind {
			o.link(Link{Relation: RunsFor, Kind: kinds.Job, Name: owner.Name, UID: owner.UID})
		}
	}
}
