package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

func stalled(name string, changes ...func(*corev1.Pod)) *corev1.Pod {
	pod := f.StalledPod(name, runningJob(), "istio-proxy", ago(time.Hour))
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func TestStalledJobIsOnlyShownByDefault(t *testing.T) {
	v := defaults().evaluate(t, policy.GraceTimer{}, now, runningJob(), stalled("p"))
	if v.Action != policy.Keep || v.Reason != policy.Unfinished || v.Stalled != "sidecar" {
		t.Errorf("the verdict is %+v", v)
	}
	if v := defaults().evaluate(t, policy.GraceTimer{}, now, runningJob(), f.Pod("p", "x")); v.Stalled != "" {
		t.Errorf("a Job at work is stalled by %q", v.Stalled)
	}
}

func TestJobThatOnlyASidecarKeepsRunning(t *testing.T) {
	const goes = "delete sidecar 0s"
	job := func(completions, succeeded, active int32) *batchv1.Job {
		j := f.StartedJob("x", ago(day), active)
		j.Spec.Completions, j.Status.Succeeded = &completions, succeeded
		return j
	}
	indexed := func(completed string) *batchv1.Job {
		j := job(4, 2, 2)
		j.Spec.CompletionMode, j.Status.CompletedIndexes = new(batchv1.IndexedCompletion), completed
		return j
	}
	at := func(name, index string) f.Object {
		return f.Annotated(stalled(name), batchv1.JobCompletionIndexAnnotation, index)
	}
	beside := func(name string) []f.Object {
		return given(runningJob(), f.StalledPod("p", runningJob(), name, ago(time.Hour)))
	}
	with := func(change func(*corev1.Pod)) []f.Object { return given(runningJob(), stalled("p", change)) }
	rows := []row{
		{name: "proxy", objects: beside("istio-proxy"), want: goes},
		{name: "proxy by its prefix", objects: beside("csql-default-db"), want: goes},
		{name: "uploader", objects: beside("uploader"), want: unfinished},
		{name: "named by the flag", objects: beside("envoy"), want: goes,
			flags: func(c *flags) { c.Sidecars = []string{"envoy"} }},
		{name: "exit code", want: unfinished,
			objects: with(func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State.Terminated.ExitCode = 1 })},
		{name: "container without a status", want: unfinished, objects: with(func(p *corev1.Pod) {
			p.Spec.Containers = append(p.Spec.Containers, corev1.Container{Name: "second"})
		})},
		{name: "only an init container has worked", want: unfinished, objects: with(func(p *corev1.Pod) {
			p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers[:1], p.Spec.Containers[1:]
		})},
		{name: "somebody debugs it", want: unfinished, objects: with(func(p *corev1.Pod) {
			p.Spec.EphemeralContainers = make([]corev1.EphemeralContainer, 1)
		})},
		{name: "evicted", want: unfinished, objects: with(func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
		})},
		{name: "Pod of an earlier Job", want: unfinished,
			objects: with(func(p *corev1.Pod) { p.OwnerReferences[0].UID = "earlier" })},
		{name: "another Pod works", objects: given(runningJob(), stalled("p"), f.Owned(f.Pod("q", "x"), runningJob())),
			want: unfinished},
		{name: "another Pod has failed", objects: given(runningJob(), stalled("p"), f.FailedPodOf(runningJob(), "q", "")),
			want: unfinished},
		{name: "a Pod that is not cached", objects: given(job(1, 0, 2), stalled("p")), want: unfinished},
		{name: "completions are missing", objects: given(job(3, 1, 1), stalled("p")), want: unfinished},
		{name: "counts from the last Pod", want: "wait sidecar 1h0m0s",
			objects: given(job(2, 1, 1), stalled("p"), f.Owned(f.FinishedPod("q", "x", now), runningJob()))},
		{name: "all indexes", objects: given(indexed("0-1"), at("p", "2"), at("q", "3")), want: goes},
		{name: "one index twice", objects: given(indexed("0-1"), at("p", "2"), at("q", "2")), want: unfinished},
		{name: "an index that is complete", objects: given(indexed("0-1"), at("p", "1"), at("q", "3")), want: unfinished},
		{name: "suspended", want: unfinished,
			objects: given(f.Changed(runningJob(), func(j *batchv1.Job) { j.Spec.Suspend = new(true) }), stalled("p"))},
		{name: "owned", objects: given(f.Owned(runningJob(), f.CronJob("c")), stalled("p")), want: unfinished, says: "owned"},
		{name: "allowed", objects: given(f.Owned(runningJob(), f.CronJob("c")), stalled("p")), flags: allowCron, want: goes},
		{name: "managed", objects: given(f.Labelled(runningJob(), "helm.sh/hook", "x"), stalled("p")), want: unfinished},
		{name: "gleaner/ttl", objects: given(ttl(runningJob(), "3h"), stalled("p")), want: "wait sidecar 2h0m0s"},
		{name: "own TTL", objects: given(withOwnTTL(runningJob(), 7200), stalled("p")), want: "wait sidecar 1h0m0s"},
		{name: "marked Pod", objects: given(runningJob(), f.Kept(stalled("p"))), want: dependentKept},
		{name: "the Pod alone", objects: given(stalled("p"), runningJob()), flags: turnOn("pod"), want: noVerdict},
	}
	for i := range rows {
		rows[i].flags = and(func(c *flags) { c.Settings.SidecarTTL = time.Hour }, rows[i].flags)
	}
	run(t, asInstalled(rows))
}
