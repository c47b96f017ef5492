package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/config/duration"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

// failedBelow is below for a Pod that has just failed.
func failedBelow(chain ...f.Object) []f.Object {
	objects := below(chain...)
	objects[0] = f.Owned(f.FinishedPod("x-0", "x", now), chain[0])
	objects[0].(*corev1.Pod).Status.Phase = corev1.PodFailed
	return objects
}

func describeArchiving(a policy.Archiving) string {
	switch {
	case !a.IsSet():
		return ""
	case a.OnlyFailedPods:
		return "the failed Pods of " + a.Workload.Ref()
	}
	return a.Workload.Ref()
}

// archiving runs rows whose want names the folder that the first object goes into.
func archiving(t *testing.T, ask func(*flags, *testing.T, []f.Object) policy.Archiving, rows []row) {
	for _, r := range asInstalled(rows) {
		t.Run(r.name, func(t *testing.T) {
			c := defaults()
			c.ArchiveURL, c.ArchiveOutcomes = "file:///archive", policy.FailedOutcomes
			r.flags(c)
			if got := describeArchiving(ask(c, t, r.objects)); got != r.want {
				t.Errorf("got %q, want %q", got, r.want)
			}
		})
	}
}

func early(c *flags, t *testing.T, objects []f.Object) policy.Archiving {
	first, facts := c.read(t, objects)
	if wanted := c.Early(first, facts, now); !wanted.OnlyIfBegun {
		return wanted.Archiving
	}
	return policy.Archiving{}
}

func archiveAll(c *flags)  { c.ArchiveOutcomes = policy.AllOutcomes }
func archiveKept(c *flags) { c.ArchiveKept = true }

func TestWhatIsArchivedBeforeItIsDue(t *testing.T) {
	restarted := func(policy corev1.RestartPolicy, exitCode int32) []f.Object {
		pod := f.Owned(f.Pod("p", "x"), f.Job("x"))
		pod.Spec.RestartPolicy, pod.Status.Phase = policy, corev1.PodRunning
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
			Name: "main", RestartCount: 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: exitCode}},
		}}
		return given(pod, f.Job("x"))
	}
	killed := restarted(corev1.RestartPolicyNever, 0)
	terminating(killed[0])
	failed := func() f.Object { return f.Failed("x", now) }
	archiving(t, early, []row{
		{name: "failed Pod of a Job that retries", objects: failedBelow(f.Job("x")), want: "job/x"},
		{name: "failed container", objects: restarted(corev1.RestartPolicyOnFailure, 1), want: "job/x"},
		{name: "container that is restarted for ever", objects: restarted(corev1.RestartPolicyAlways, 1)},
		{name: "container that is being killed", objects: killed, want: "job/x"},
		{name: "running Pod", objects: given(f.Owned(f.Pod("p", "x"), f.Job("x")), f.Job("x")), flags: archiveAll},
		{name: "succeeded Pod", objects: below(f.Job("x"))},
		{name: "succeeded Pod, all outcomes", objects: below(f.Job("x")), want: "job/x", flags: archiveAll},
		{name: "no outcome", objects: failedBelow(f.Job("x")),
			flags: func(c *flags) { c.ArchiveOutcomes = policy.NoOutcome }},
		{name: "old Pod of a finished Job", objects: below(failed())},
		{name: "outermost workload", objects: failedBelow(f.Job("x"), f.JobSet.New("set")), want: "jobset/set",
			flags: turnOn("jobset")},
		{name: "failed Job", objects: given(failed()), want: "job/x"},
		{name: "unfinished Job", objects: given(f.Job("x")), flags: archiveAll},
		{name: "succeeded Job", objects: given(lately(), podOf(lately()))},
		{name: "succeeded at the second attempt", objects: given(lately(), failedBelow(lately())[0]),
			want: "the failed Pods of job/x"},
		{name: "part of a JobSet", objects: below(failed(), f.JobSet.New("set"))[1:],
			flags: both(turnOn("jobset"), archiveKept)},
		{name: "out of scope", objects: failedBelow(f.Job("x")), flags: func(c *flags) {
			c.ArchiveKept, c.Selector = true, labels.SelectorFromSet(labels.Set{"team": "ml"})
		}},
		{name: "Pod of a ReplicaSet", objects: given(f.OfReplicaSet(failedBelow(f.Job("x"))[0].(*corev1.Pod))),
			flags: both(turnOn("pod"), archiveKept)},
		{name: "allowed owner", objects: failedBelow(f.Job("x"), f.CronJob("c")), want: "job/x",
			flags: func(c *flags) { c.AllowOwners = []schema.GroupKind{{Group: "batch", Kind: "CronJob"}} }},
		{name: "its Pods will go", objects: failedBelow(f.Job("x"), f.CronJob("c")), want: "job/x",
			flags: func(c *flags) { c.Settings.PodTTL = time.Hour }},
		{name: "its Pods stay for ever", objects: failedBelow(f.Annotated(f.Job("x"), "gleaner/ttl", "never")),
			flags: func(c *flags) { c.Settings.PodTTL = time.Hour }},
		{name: "marked Job of a JobSet", objects: failedBelow(f.Kept(f.Job("x")), f.JobSet.New("set")),
			flags: turnOn("jobset")},
		{name: "JobSet out of scope", objects: failedBelow(f.Labelled(f.Job("x"), "team", "ml"), f.JobSet.New("set")),
			flags: both(turnOn("jobset"), func(c *flags) {
				c.Settings.PodTTL, c.Selector = time.Hour, labels.SelectorFromSet(labels.Set{"team": "ml"})
			})},
		{name: "its Pods will stay", objects: failedBelow(f.Job("x"), f.Kept(f.CronJob("c"))),
			flags: func(c *flags) { c.Settings.PodTTL = time.Hour }},
	})
}

func TestLogsOfAKeptWorkloadAreReadOnlyOnRequest(t *testing.T) {
	var rows []row
	add := func(r row) {
		asked := r
		asked.name += ", with archiveKept"
		asked.flags, r.want = both(r.flags, archiveKept), ""
		rows = append(rows, r, asked)
	}
	nothing := func(*flags) {}
	for state, job := range map[string]func() *batchv1.Job{
		"running": func() *batchv1.Job { return f.Job("x") }, "failed": func() *batchv1.Job { return f.Failed("x", now) },
	} {
		for name, chain := range map[string][]f.Object{
			"of a CronJob": {job(), f.CronJob("c")},
			"own TTL":      {f.Changed(job(), func(job *batchv1.Job) { job.Spec.TTLSecondsAfterFinished = new(int32(60)) })},
			"managed":      {f.Labelled(job(), "app.kubernetes.io/managed-by", "Helm")},
			"marked":       {f.Kept(job())},
			"for ever":     {f.Annotated(job(), "gleaner/ttl", "never")},
		} {
			objects := failedBelow(chain...)
			add(row{name: "Pod, " + state + ", " + name, objects: objects, want: "job/x", flags: nothing})
			if state == "failed" {
				add(row{name: "Job, " + name, objects: objects[1:], want: "job/x", flags: nothing})
			}
		}
	}
	add(row{name: "beside a marked Pod", want: "job/x", flags: nothing,
		objects: append(failedBelow(f.Job("x")), f.Kept(f.Owned(f.Pod("other", "x"), f.Job("x"))))})
	add(row{name: "never due", objects: failedBelow(f.Job("x")), want: "job/x",
		flags: func(c *flags) { c.FailedTTL = duration.Never }})
	add(row{name: "marked Pod", objects: given(f.Kept(failedBelow(f.Job("x"))[0]), f.Job("x")), want: "job/x",
		flags: nothing})
	add(row{name: "Workflow with a TTL", want: "workflow/wf", flags: turnOn("workflow"), objects: failedBelow(
		f.Set(f.Set(f.Workflow.New("wf"), "status.phase", "Running"), "spec.ttlStrategy.secondsAfterFailure", "60"))})
	add(row{name: "cleanPodPolicy", want: "pytorchjob/t", flags: turnOn("pytorchjob"),
		objects: failedBelow(f.Set(f.PyTorchJob.New("t"), "spec.runPolicy.cleanPodPolicy", "None"))})
	archiving(t, early, rows)
}

func TestWhatADeleteWaitsFor(t *testing.T) {
	beforeDelete := func(c *flags, t *testing.T, objects []f.Object) policy.Archiving {
		c.Settings.PodTTL = time.Hour
		v := c.evaluate(t, policy.GraceTimer{}, now, objects...)
		if v.Action != policy.Delete {
			t.Fatalf("the verdict is %s: %s", v.Action, v.Message)
		}
		return v.Archive
	}
	set := f.JobSet.Ended("set", "Completed", twoHoursAgo)
	archiving(t, beforeDelete, []row{
		{name: "succeeded Job", objects: given(due(), jobsPod())},
		{name: "succeeded Job with a failed Pod", objects: given(due(), failedBelow(due())[0]),
			want: "the failed Pods of job/x"},
		{name: "succeeded Pod", objects: below(lately())},
		{name: "succeeded Pod, all outcomes", objects: below(lately()), want: "job/x", flags: archiveAll},
		{name: "succeeded Pod of a failed Job", objects: below(f.Failed("x", twoHoursAgo)), want: "job/x"},
		{name: "succeeded Pod beside a failed Job", want: "jobset/set", flags: turnOn("jobset"),
			objects: append(below(lately(), set), f.Owned(f.Failed("other", twoHoursAgo), set))},
		{name: "failed Pod", objects: failedBelow(lately()), want: "job/x"},
		{name: "failed Pod of a CronJob", objects: failedBelow(lately(), f.CronJob("c")), want: "job/x"},
	})
}
