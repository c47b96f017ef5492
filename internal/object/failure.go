package object

import (
	"cmp"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"gleaner/internal/kinds"
)

// maxFailureReason is in characters. Some kinds give the cause only as free text.
const maxFailureReason = 120

// failureFields are where the custom workloads without conditions give the cause, the most exact first.
var failureFields = []kinds.Path{
	{"status", "reason"}, {"status", "state", "reason"},
	{"status", "message"}, {"status", "applicationState", "errorMessage"},
}

// readFailure notes why a workload failed. That is only shown to people, and no verdict depends on it.
func (o *Object) readFailure(raw runtime.Object) {
	if o.Finish != nil && o.Finish.Failed {
		o.Finish.FailureReason = intern(fmt.Sprintf("%.*s", maxFailureReason, failureReason(raw)))
	}
}

func failureReason(raw runtime.Object) string {
	switch raw := raw.(type) {
	case *batchv1.Job:
		for _, c := range raw.Status.Conditions {
			if c.Type == batchv1.JobFailed {
				return c.Reason
			}
		}
	case *corev1.Pod:
		for _, c := range slices.Concat(raw.Status.InitContainerStatuses, raw.Status.ContainerStatuses) {
			if end := orZero(c.State.Terminated); end.ExitCode != 0 {
				return cmp.Or(raw.Status.Reason, end.Reason)
			}
		}
		return raw.Status.Reason
	case *unstructured.Unstructured:
		return content(raw.Object).failureReason()
	}
	return ""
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
