package object

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
)

var argoWorkflow = schema.GroupKind{Group: "argoproj.io", Kind: "Workflow"}

// readLauncher notes whether whatever created a Pod still has to read it.
func (o *Object) readLauncher(have labels.Set) {
	isTrue := func(key string) bool { return strings.EqualFold(have[key], "true") }
	fromAirflow := isTrue("kubernetes_executor") || isTrue("kubernetes_pod_operator") ||
		(have.Has("dag_id") && have.Has("task_id"))
	if fromAirflow && !isTrue("airflow_executor_done") && !isTrue("already_checked") {
		o.setMore().unreadByAirflow = true
	}
	isWorkflow := func(owner Owner) bool { return owner.Type() == argoWorkflow }
	if slices.ContainsFunc(o.Owners(), isWorkflow) && have["workflows.argoproj.io/completed"] != "true" {
		o.setMore().unreadByArgo = true
	}
	if len(o.Owners()) == 0 && have["spark-role"] != "executor" {
		o.link(Link{Relation: RunsFor, Kind: kinds.SparkApplication(), Name: have["sparkoperator.k8s.io/app-name"]})
	}
}

// readRayCluster links a RayJob to the cluster that it has created, or to the one that it has chosen.
func (o *Object) readRayCluster(c content) {
	if o.Kind.Group != kinds.RayCluster.Group {
		return
	}
	switch selector, _ := c.field(kinds.Path{"spec", "clusterSelector"}).(map[string]any); {
	case len(selector) == 0:
		o.link(Link{Relation: Backs, Kind: kinds.RayCluster, Name: bounded(Text(c, kinds.Path{"status", "rayClusterName"}))})
	case o.MayStillRun():
		o.use(kinds.RayCluster, Text(selector, kinds.Path{"ray.io/cluster"}))
	}
}

// BorrowsItsCluster reports whether the object is a RayJob that has created no cluster.
// The Pods of the cluster that it names are not its own.
func (o *Object) BorrowsItsCluster() bool {
	return o.Kind.Group == kinds.RayCluster.Group && o.Targets(Backs) == nil
}

// cannotStart are the kubelet's reasons for a container that waits because of its image or its configuration.
var cannotStart = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError",
	"RegistryUnavailable", "SignatureValidationFailed", "CreateContainerConfigError", "CreateContainerError",
}

// isStuck is false for a Pod that waits for a node or a queue, because only a kubelet gives those reasons.
func isStuck(status *corev1.PodStatus) (stuck bool) {
	for _, c := range allContainers(status) {
		hasRun := c.RestartCount > 0 || c.LastTerminationState != corev1.ContainerState{}
		if c.State.Waiting == nil || hasRun { // guard: stuck-never-started
			return false
		}
		stuck = stuck || slices.Contains(cannotStart, orZero(c.State.Waiting).Reason)
	}
	return stuck && status.Phase == corev1.PodPending
}

// readStuck links a Pod to its Job, which is stuck if all of its Pods are.
func (o *Object) readStuck(pod *corev1.Pod) {
	if isStuck(&pod.Status) {
		o.setMore().stuck = true
	}
	for _, owner := range o.Owners() {
		if owner.Is(kinds.Job) {
			o.link(Link{Relation: RunsFor, Kind: kinds.Job, Name: owner.Name, UID: owner.UID})
		}
	}
}

// Funnel is a server for GA4GH task execution. It runs each task as a worker Job that is named
// after the task's ID, and the worker starts executor Jobs. Older versions set no owner references.

var executorName = regexp.MustCompile(`^(.+)-\d+$`)

// linkFunnelTask ties a companion to the worker Job of its task.
func (o *Object) linkFunnelTask(labels map[string]string) {
	if labels["app"] != "funnel" {
		return
	}
	// A ServiceAccount that many tasks share can carry the first task's label, so the name must hold the ID too.
	id := strings.ToLower(labels["taskId"])
	if !strings.Contains("-"+o.Name+"-", "-"+id+"-") { // guard: funnel-id-in-name
		return
	}
	o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: id})
}

// linkFunnelWorker ties the executor Job ID-N to the worker Job ID.
func (o *Object) linkFunnelWorker(labels map[string]string) {
	if labels["app"] != "funnel-executor" {
		return
	}
	if match := executorName.FindStringSubmatch(o.Name); match != nil {
		o.link(Link{Relation: BelongsTo, Kind: kinds.Job, Name: match[1]})
	}
}
