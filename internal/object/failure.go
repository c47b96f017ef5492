package object

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"unique"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
)

// This file reads why a workload failed. That is only shown to people, and no verdict depends on it.

// Failure says why a workload failed. Any part of it may be unknown.
type Failure struct {
	// Reason is what the workload's status gives as the cause, such as BackoffLimitExceeded.
	Reason string
	Exit   Exit
}

// Exit says how a failed Pod ended.
type Exit struct {
	// Pod is empty if the workload is that Pod, or tells of the container itself.
	Pod string
	// PodReason is set if something ended the whole Pod, and is then such as Evicted.
	PodReason string
	// Container, ExitCode and Reason are zero if no container has failed. Reason is such as OOMKilled.
	Container string
	ExitCode  int32
	Reason    string
}

// IsTelling is false of a container that was only stopped, as the other workers are when one of them has failed.
func (e Exit) IsTelling() bool {
	const sigkill, sigterm = 128 + 9, 128 + 15
	wasStopped := (e.ExitCode == sigkill || e.ExitCode == sigterm) && e.Reason != "OOMKilled"
	return e.PodReason != "" || (e.Container != "" && !wasStopped)
}

// maxFailureReason is in characters. Some kinds give the cause only as free text.
const maxFailureReason = 120

func shortened(text string) string { return fmt.Sprintf("%.*s", maxFailureReason, text) }

// failedByPolicy matches what the Job controller writes when an exit code matches a rule of a podFailurePolicy.
var failedByPolicy = regexp.MustCompile(`^Container ([-a-z0-9]{1,63}) for pod \S+ failed with exit code (\d{1,9}) `)

// failureFields are where the custom workloads without conditions give the cause, the most exact first.
var failureFields = []kinds.Path{
	{"status", "reason"}, {"status", "state", "reason"},
	{"status", "message"}, {"status", "applicationState", "errorMessage"},
}

// readFailure puts the failure into the shape, so that the Pods which failed alike share it, and no other object pays.
func (o *Object) readFailure(raw runtime.Object) {
	if o.Finish != nil && o.Finish.Failed {
		s := o.shapeOrZero()
		s.failure = unique.Make(ReadFailure(raw))
		o.shape = unique.Make(s)
	}
}

func (o *Object) ownFailure() (_ Failure, hasFailed bool) {
	if failure := o.shapeOrZero().failure; failure != (unique.Handle[Failure]{}) {
		return failure.Value(), true
	}
	return Failure{}, false
}

// Failure says why the object failed, if it did. members are what it owns. Of the failed Pods among them,
// the newest with a telling exit supplies the container, or else the newest with any exit.
func (o *Object) Failure(members []*Object) (failure Failure, hasFailed bool) {
	failure, hasFailed = o.ownFailure()
	if !hasFailed || (o.Kind == kinds.Pod && failure.Exit != (Exit{})) {
		return failure, hasFailed
	}
	var chosen *Object
	for _, pod := range members {
		its, _ := pod.ownFailure()
		if pod.Kind != kinds.Pod || its.Exit == (Exit{}) {
			continue
		}
		isBetter := its.Exit.IsTelling()
		if isBetter == failure.Exit.IsTelling() {
			isBetter = chosen == nil || cmp.Or(cmp.Compare(pod.created, chosen.created), cmp.Compare(pod.Name, chosen.Name)) > 0
		}
		if isBetter {
			chosen, failure.Exit, failure.Exit.Pod = pod, its.Exit, pod.Name
		}
	}
	return failure, true
}

// ReadFailure takes a workload that has failed, or a Pod of one.
func ReadFailure(raw runtime.Object) (failure Failure) {
	switch raw := raw.(type) {
	case *batchv1.Job:
		isFailed := func(c batchv1.JobCondition) bool { return c.Type == batchv1.JobFailed }
		if i := slices.IndexFunc(raw.Status.Conditions, isFailed); i >= 0 {
			failure = jobFailure(raw.Status.Conditions[i])
		}
	case *corev1.Pod:
		failure = podFailure(raw)
	case *unstructured.Unstructured:
		failure.Reason = content(raw.Object).failureReason()
	}
	failure.Reason = shortened(failure.Reason)
	return failure
}

func jobFailure(failed batchv1.JobCondition) Failure {
	failure := Failure{Reason: failed.Reason}
	if match := failedByPolicy.FindStringSubmatch(failed.Message); match != nil {
		code, _ := strconv.ParseInt(match[2], 10, 32)
		failure.Exit = Exit{Container: match[1], ExitCode: int32(code)}
	}
	return failure
}

func podFailure(pod *corev1.Pod) Failure {
	failure, podReason := Failure{Reason: pod.Status.Reason}, pod.Status.Reason
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			podReason = cmp.Or(podReason, c.Reason)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		end := orZero(c.State.Terminated)
		if end.ExitCode != 0 {
			failure.Reason = cmp.Or(failure.Reason, end.Reason)
		} else if c.State.Terminated == nil {
			// With restartPolicy: OnFailure, the container is waiting for its next run, or is in it.
			end = orZero(c.LastTerminationState.Terminated)
		}
		exit := Exit{Container: c.Name, ExitCode: end.ExitCode, Reason: shortened(end.Reason)}
		isBetter := failure.Exit == (Exit{}) || (exit.IsTelling() && !failure.Exit.IsTelling())
		if end.ExitCode != 0 && isBetter && !isSidecar(pod, c.Name) {
			failure.Exit = exit
		}
	}
	failure.Exit.PodReason = shortened(podReason)
	return failure
}

// isSidecar is true of a container whose exit code cannot fail its Pod.
func isSidecar(pod *corev1.Pod, name string) bool {
	return slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool {
		return c.Name == name && orZero(c.RestartPolicy) == corev1.ContainerRestartPolicyAlways
	})
}

func (c content) failureReason() string {
	conditions, _ := c.field(conditionsPath).([]any)
	for _, item := range slices.Backward(conditions) {
		condition, _ := item.(map[string]any)
		state := fmt.Sprint(condition["type"], "=", condition["status"])
		if reason, _ := condition["reason"].(string); reason != "" && (state == "Failed=True" || state == "Succeeded=False") {
			return reason
		}
	}
	for _, path := range failureFields {
		if reason := Text(c, path); reason != "" {
			return reason
		}
	}
	return ""
}
