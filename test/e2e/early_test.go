//go:build e2e

package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/test/fixture"
)

// No Job falls due in this test, so each log is in the archive only because it was saved early.
func TestLogsOutliveTheirPods(t *testing.T) {
	r, image := newRelease(t)
	r.installWithArchive(image, "failedTTL=1d", "podTTL=2s")
	r.await("the default ServiceAccount", func() bool { return len(r.remaining("serviceaccounts")) > 0 })
	r.startArchiveReader()

	r.create(r.scriptJob("retries", 6, "echo attempt $HOSTNAME has failed; exit 1"))
	r.create(r.scriptJob("record", 0, "echo out of memory; exit 1"))
	r.create(r.scriptJob("overdue", 0,
		"trap 'echo told to stop; sleep 5; echo last words; exit 1' TERM; echo still working; sleep 600 & wait"))
	restarts := r.scriptJob("restarts", 2, "touch /work/runs; echo run $(wc -l </work/runs); echo >>/work/runs; "+
		"sleep 5; exit 1")
	pod := &restarts.Spec.Template.Spec
	pod.RestartPolicy, pod.Volumes = corev1.RestartPolicyOnFailure, []corev1.Volume{{Name: "work"}}
	pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "work", MountPath: "/work"}}
	r.create(restarts)

	// The Jobs run side by side. Only the first check has a time to keep.
	r.step("first attempt", (*release).checkFirstAttempt)
	r.step("deadline", (*release).checkDeadline)
	r.step("restarts", (*release).checkRestarts)
	r.step("podTTL", (*release).checkPodTTL)
	r.run("kubectl", "-n", r.home, "delete", "pod", "reader")
	r.uninstall()
}

func (r *release) step(name string, check func(*release)) {
	r.Run(name, func(t *testing.T) {
		step := *r
		step.T = t
		check(&step)
	})
}

func (r *release) checkFirstAttempt() {
	var pod, end string
	r.await("the first attempt to end", func() bool {
		first, _, _ := strings.Cut(r.run("kubectl", "-n", r.work, "get", "pods", "--selector=job-name=retries",
			"--sort-by=.metadata.creationTimestamp", "-o=jsonpath="+
				"{range .items[*]}{.metadata.name},{.status.containerStatuses[0].state.terminated.finishedAt};{end}"), ";")
		pod, end, _ = strings.Cut(first, ",")
		return end != ""
	})
	ended, err := time.Parse(time.RFC3339, end)
	r.must(err)
	time.Sleep(time.Until(ended.Add(10 * time.Second)))
	r.run("kubectl", "-n", r.work, "delete", "pod", pod)
	r.Logf("the Pod was gone %v after its end", time.Since(ended).Round(time.Millisecond))

	r.expectLog("retries", "attempt "+pod+" has failed")
	if reason := r.failureOf("retries"); reason != "" {
		r.Errorf("the Job should still be retrying, but has failed with %s", reason)
	}
}

func (r *release) checkDeadline() {
	// The deadline is set only now, because one that ran from the Job's start could pass before a slow Pod began.
	r.await("the Pod to print", func() bool {
		output, _ := r.try("kubectl", "-n", r.work, "logs", "--selector=job-name=overdue")
		return strings.Contains(output, "still working")
	})
	r.run("kubectl", "-n", r.work, "patch", "job", "overdue", `--patch={"spec": {"activeDeadlineSeconds": 1}}`)
	r.awaitFailedWithoutPods("overdue", "DeadlineExceeded")
	// The kubelet removes a deleted Pod's container as soon as it ends, so the last lines are not promised.
	r.Logf("the archive has %q", r.expectLog("overdue", "still working"))
}

func (r *release) checkRestarts() {
	r.awaitFailedWithoutPods("restarts", "BackoffLimitExceeded")
	// gleaner logs does not name a run's number, so the files are read.
	lines := r.run("kubectl", "-n", r.home, "exec", "reader", "--", "sh", "-c",
		"grep -H '' /archive/"+r.home+"/"+r.work+"/job/restarts/*/pods/*/*/*.log")
	var saved []string
	for line := range strings.SplitSeq(lines, "\n") {
		saved = append(saved, path.Base(line))
	}
	// The Job fails, and its Pod is deleted, as soon as the third run begins.
	var want []string
	for run := range 3 {
		want = append(want, fmt.Sprintf("main.%d.log:run %d", run, run))
	}
	if !slices.Equal(saved, want) {
		r.Errorf("the archive has %q, want %q", saved, want)
	}
}

func (r *release) checkPodTTL() {
	r.awaitFailedWithoutPods("record", "BackoffLimitExceeded")
	r.expectLog("record", "out of memory")
	r.await("the Pod's deletion to be in the history", func() bool {
		history := r.run("gleaner", "history", "-n", r.work, "--release", r.home+"/gleaner")
		return strings.Contains(history, "record-") && strings.Contains(history, "pod-ttl")
	})
	if !slices.Contains(r.remaining("jobs"), "job.batch/record") {
		r.Error("the Job has gone with its Pod")
	}
}

func (r *release) scriptJob(name string, backoffLimit int32, text string) *batchv1.Job {
	job := fixture.In(r.work, fixture.Job(name))
	job.Spec.BackoffLimit, job.Spec.Template.Spec.Containers = &backoffLimit, []corev1.Container{script("main", text)}
	return job
}

// startArchiveReader starts a Pod that sees the archive's files, because gleaner's image has no shell.
func (r *release) startArchiveReader() {
	pod := fixture.In(r.home, fixture.Pod("reader", "none"))
	pod.Spec.NodeName = r.run("kubectl", "-n", r.home, "get", "pods", "--selector=app.kubernetes.io/name=gleaner",
		"-o=jsonpath={.items[0].spec.nodeName}")
	pod.Spec.TerminationGracePeriodSeconds = new(int64(1))
	pod.Spec.Volumes = []corev1.Volume{{
		Name: "archive", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: archiveOnNode}},
	}}
	pod.Spec.Containers = []corev1.Container{script("main", "sleep 1200")}
	pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "archive", MountPath: "/archive", ReadOnly: true}}
	r.create(pod)
}

// failureOf is empty unless the Job has failed.
func (r *release) failureOf(job string) (reason string) {
	return r.run("kubectl", "-n", r.work, "get", "job", job,
		`-o=jsonpath={.status.conditions[?(@.type=="Failed")].reason}`)
}

func (r *release) awaitFailedWithoutPods(job, reason string) {
	r.Helper()
	r.await("job/"+job+" to fail with "+reason+", and its Pods to go", func() bool {
		return r.failureOf(job) == reason &&
			r.run("kubectl", "-n", r.work, "get", "pods", "--selector=job-name="+job, "-o=name") == ""
	})
}

// expectLog does not wait, because it is called once the Pod has gone and nothing more can be saved.
func (r *release) expectLog(job, want string) (logs string) {
	r.Helper()
	logs = r.run("gleaner", "logs", "job/"+job, "-n", r.work, "--release", r.home+"/gleaner")
	if !strings.Contains(logs, want) {
		r.Errorf("gleaner logs job/%s lacks %q:\n%s", job, want, logs)
	}
	return logs
}
