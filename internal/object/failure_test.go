package object_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	f "gleaner/test/fixture"
)

func readByDefault(t *testing.T, kind *kinds.Kind, raw f.Object) *object.Object {
	o, err := (&object.Reader{Features: kinds.Features{Kinds: kinds.Default()}}).Read(kind, raw)
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func exited(name string, code int32, reason string) corev1.ContainerStatus {
	end := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason}
	return corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Terminated: end}}
}

func failedPod(containers ...corev1.ContainerStatus) *corev1.Pod {
	pod := f.Pod("", "train")
	pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: containers}
	return pod
}

func TestFailureNamesTheContainerThatTellsMost(t *testing.T) {
	oom, bug, stopped := exited("main", 137, "OOMKilled"), exited("main", 1, "Error"), exited("proxy", 143, "Error")
	withSidecar := failedPod(bug)
	withSidecar.Spec.InitContainers = []corev1.Container{
		{Name: "logs", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
	}
	withSidecar.Status.InitContainerStatuses = []corev1.ContainerStatus{exited("logs", 2, "Error")}
	restarting := failedPod(corev1.ContainerStatus{Name: "main", LastTerminationState: oom.State})
	after := func(seconds int64, c corev1.ContainerStatus) corev1.ContainerStatus {
		c = *c.DeepCopy()
		c.State.Terminated.FinishedAt = metav1.Unix(1e9+seconds, 0)
		return c
	}
	shipper, matched := exited("log-shipper", 1, "Error"), exited("main", 42, "Error")
	steps := func(delay int64) []*corev1.Pod {
		pod := failedPod(after(delay, exited("step-publish", 1, "Error")), after(0, exited("step-test", 2, "Error")))
		pod.Spec.Containers = []corev1.Container{{Name: "step-test"}, {Name: "step-publish"}}
		return []*corev1.Pod{pod}
	}
	evicted := failedPod()
	evicted.Status.Reason = "Evicted"
	exit := func(pod, container string, code int32, reason string) object.Exit {
		return object.Exit{Pod: pod, Container: container, ExitCode: code, Reason: reason}
	}
	const byPolicy = "Container main for pod batch/train-x failed with exit code 42 matching FailJob rule at index 0"
	for name, c := range map[string]struct {
		message string
		// pods are in the order of their creation, and are named by their index.
		pods []*corev1.Pod
		want object.Exit
	}{
		"no Pod is left":   {},
		"only a success":   {pods: []*corev1.Pod{f.FinishedPod("", "train", time.Now())}},
		"the last attempt": {"", []*corev1.Pod{failedPod(bug), failedPod(oom)}, exit("1", "main", 137, "OOMKilled")},
		"a stopped worker": {"", []*corev1.Pod{failedPod(bug), failedPod(stopped)}, exit("0", "main", 1, "Error")},
		"all were stopped": {"", []*corev1.Pod{failedPod(stopped)}, exit("0", "proxy", 143, "Error")},
		"a stopped helper": {"", []*corev1.Pod{failedPod(stopped, bug)}, exit("0", "main", 1, "Error")},
		"a sidecar":        {"", []*corev1.Pod{withSidecar}, exit("0", "main", 1, "Error")},
		"between two runs": {"", []*corev1.Pod{restarting}, exit("0", "main", 137, "OOMKilled")},
		"an eviction":      {"", []*corev1.Pod{evicted}, object.Exit{Pod: "0", PodReason: "Evicted"}},
		"a failure policy": {message: byPolicy, want: object.Exit{Container: "main", ExitCode: 42}},
		"the Pod that the policy matched": {
			byPolicy, []*corev1.Pod{failedPod(matched), failedPod(bug)}, exit("0", "main", 42, "Error")},
		"the matched Pod is gone": {byPolicy, []*corev1.Pod{failedPod(bug)}, exit("", "main", 42, "")},
		"a helper fails later": {
			"", []*corev1.Pod{failedPod(after(30, shipper), after(0, oom))}, exit("0", "main", 137, "OOMKilled")},
		"a helper fails at once": {
			"", []*corev1.Pod{failedPod(after(0, shipper), after(0, oom))}, exit("0", "main", 137, "OOMKilled")},
		"a later step":          {"", steps(10), exit("0", "step-test", 2, "Error")},
		"a step a moment later": {"", steps(0), exit("0", "step-test", 2, "Error")},
	} {
		job := f.Job("train")
		job.Status.Conditions = []batchv1.JobCondition{
			{Type: batchv1.JobFailed, Status: corev1.ConditionTrue, Reason: "Cause", Message: c.message},
		}
		var forward, backward []*object.Object
		for i, pod := range c.pods {
			pod.Name, pod.CreationTimestamp = fmt.Sprint(i), metav1.Unix(int64(i+1), 0)
			o := readByDefault(t, kinds.Pod, pod)
			forward, backward = append(forward, o), append([]*object.Object{o}, backward...)
		}
		for _, members := range [][]*object.Object{forward, backward} {
			got, hasFailed := readByDefault(t, kinds.Job, job).Failure(members)
			if want := (object.Failure{Reason: "Cause", Exit: c.want}); got != want || !hasFailed {
				t.Errorf("%s: got %+v, %v, want %+v", name, got, hasFailed, want)
			}
		}
	}
}

func TestJobThatSucceededHasNoFailure(t *testing.T) {
	failed := readByDefault(t, kinds.Pod, failedPod(exited("main", 1, "Error")))
	job := readByDefault(t, kinds.Job, f.Succeeded("train", time.Now()))
	if got, hasFailed := job.Failure([]*object.Object{failed}); hasFailed || got != (object.Failure{}) {
		t.Errorf("a Job that succeeded at its second attempt has the failure %+v", got)
	}
}
