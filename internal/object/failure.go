package object

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"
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

const oomKilled = "OOMKilled"

// IsTelling is false of a container that was only stopped, as the other workers are when one of them has failed.
func (e Exit) IsTelling() bool {
	const sigkill, sigterm = 128 + 9, 128 + 15
	wasStopped := (e.ExitCode == sigkill || e.ExitCode == sigterm) && e.Reason != oomKilled
	return e.PodReason != "" || (e.Container != "" && !wasStopped)
}

// Admits is asked of the exit that a workload's own status gives. If that names a container, a Pod that ended in
// another way is not what failed the workload.
func (e Exit) Admits(ofPod Exit) bool {
	isNamed := e.Container == ofPod.Container && e.ExitCode == ofPod.ExitCode
	return ofPod != (Exit{}) && (e.Container == "" || isNamed)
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

// Failure says why the object failed, if it did. members are what it owns. Of the failed Pods that its status
// admits, the newest with a telling exit supplies the container, or else the newest with any exit.
func (o *Object) Failure(members []*Object) (failure Failure, hasFailed bool) {
	failure, hasFailed = o.ownFailure()
	if !hasFailed || (o.Kind == kinds.Pod && failure.Exit != (Exit{})) {
		return failure, hasFailed
	}
	var chosen *Object
	named := failure.Exit
	for _, pod := range members {
		its, _ := pod.ownFailure()
		if pod.Kind != kinds.Pod || !named.Admits(its.Exit) {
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
	podReason := pod.Status.Reason
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue {
			podReason = cmp.Or(podReason, c.Reason)
		}
	}
	failure := Failure{Reason: pod.Status.Reason}
	if runs := failedRuns(pod); len(runs) > 0 {
		cause := slices.MinFunc(runs, likeliestCauseFirst)
		if failure.Exit = cause.Exit; cause.isLast {
			failure.Reason = cmp.Or(failure.Reason, cause.Reason)
		}
	}
	failure.Exit.PodReason = shortened(podReason)
	return failure
}

// failedRun is the latest run of a container that has ended, and has not succeeded.
type failedRun struct {
	Exit
	finishedAt time.Time
	// position is that of the container in the Pod's spec. The statuses are sorted by name.
	position int
	// isLast is false if the container is waiting for another run, or is in it, as with restartPolicy: OnFailure.
	isLast bool
}

func failedRuns(pod *corev1.Pod) (runs []failedRun) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		end := orZero(cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated))
		if end.ExitCode == 0 || isSidecar(pod, c.Name) {
			continue
		}
		runs = append(runs, failedRun{
			Exit:       Exit{Container: c.Name, ExitCode: end.ExitCode, Reason: shortened(end.Reason)},
			finishedAt: end.FinishedAt.Time, isLast: c.State.Terminated != nil,
			position: slices.IndexFunc(pod.Spec.Containers, func(in corev1.Container) bool { return in.Name == c.Name }),
		})
	}
	return runs
}

// likeliestCauseFirst goes by time, because a container that fails later has often only noticed the first failure. The
// times are in seconds, so there are ties: Tekton fails all the steps that follow a failed one at once.
func likeliestCauseFirst(a, b failedRun) int {
	rank := func(r failedRun) []int64 {
		var wasStopped, hadMemory int64
		if !r.IsTelling() {
			wasStopped = 1
		}
		if r.Reason != oomKilled {
			hadMemory = 1
		}
		at := r.finishedAt.Unix()
		if at <= 0 {
			at = math.MaxInt64
		}
		return []int64{wasStopped, at, hadMemory, int64(r.position)}
	}
	return slices.Compare(rank(a), rank(b))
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
