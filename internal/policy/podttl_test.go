package policy_test

import (
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/config/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const (
	podGoes = "delete pod-ttl -1h0m0s"
	podHeld = "keep held"
)

// withPodTTL gives Pods an hour.
func withPodTTL(rows []row) []row {
	for i, r := range rows {
		rows[i].flags = func(c *flags) {
			c.Settings.PodTTL = time.Hour
			if r.flags != nil {
				r.flags(c)
			}
		}
	}
	return asInstalled(rows)
}

var twoHoursAgo = ago(2 * time.Hour)

func lately() *batchv1.Job { return f.Succeeded("x", twoHoursAgo) }

func podOf(owner f.Object) *corev1.Pod {
	return f.Owned(f.FinishedPod("x-0", "x", ago(3*time.Hour)), owner)
}

// below returns a Pod, and then objects of which each owns the one before it.
func below(chain ...f.Object) []f.Object {
	for i := range len(chain) - 1 {
		f.Owned(chain[i], chain[i+1])
	}
	return append(given(podOf(chain[0])), chain...)
}

func withRule(match object.Match, change func(*policy.Settings)) func(*flags) {
	return func(c *flags) {
		rule := &policy.Rule{Match: match, Settings: c.Settings}
		rule.Rule = "ours"
		change(&rule.Settings)
		c.Named = append(c.Named, rule)
	}
}

var (
	onlyJobs = object.Match{Kinds: kinds.Set{kinds.Job}}
	onlyPods = object.Match{Kinds: kinds.Set{kinds.Pod}}
)

func podTTLOf(ttl time.Duration) func(*policy.Settings) {
	return func(s *policy.Settings) { s.PodTTL, s.SetByRule = ttl, map[string]string{"pod-ttl": "podTTL"} }
}

func TestPodGoesAfterItsWorkloadHasFinished(t *testing.T) {
	never := func(c *flags) { c.Settings.PodTTL = duration.Never }
	selects := func(text string) func(*flags) {
		return func(c *flags) { c.Selector, _ = labels.Parse(text) }
	}
	jobSet := func(at time.Time) f.Object { return f.JobSet.Ended("set", "Completed", at) }
	submitter := below(lately(), f.Ray("ray", "Complete", "SUCCEEDED", twoHoursAgo))
	run(t, withPodTTL([]row{
		{name: "due", objects: below(lately()), want: podGoes, says: "job/x has finished, and --pod-ttl is 1h"},
		{name: "off", objects: below(lately()), flags: never},
		{name: "off, and Pods are on", objects: below(lately()), want: "keep owned", flags: both(never, turnOn("pod"))},
		{name: "counts from the workload", objects: below(f.Succeeded("x", ago(time.Minute))), want: "wait pod-ttl 59m0s"},
		{name: "counts from the outermost", objects: below(lately(), jobSet(now)), want: "wait pod-ttl 1h0m0s"},
		{name: "ended after its workload", objects: given(f.Owned(f.FinishedPod("p", "x", now), lately()), lately()),
			want: podGoes},
		{name: "of a CronJob", objects: below(lately(), f.CronJob("nightly")), want: podGoes},
		{name: "managed", objects: below(f.Labelled(lately(), "app.kubernetes.io/managed-by", "Helm")), want: podGoes},
		{name: "own TTL", want: podGoes, objects: below(f.Changed(lately(), func(job *batchv1.Job) {
			job.Spec.TTLSecondsAfterFinished = new(int32(1_000_000))
		}))},
		{name: "submitter of a RayJob", objects: submitter, want: podGoes, flags: turnOn("rayjob")},
		{name: "no notice", objects: below(lately()), want: podGoes, flags: func(c *flags) { c.Settings.Notice = time.Hour }},
		{name: "running", objects: given(f.Owned(f.Pod("p", "x"), lately()), lately())},
		{name: "no owner", objects: given(f.FinishedPod("p", "x", ago(day)), lately())},
		{name: "of an earlier Job of the name", objects: given(podOf(lately()), f.Changed(lately(),
			func(job *batchv1.Job) { job.UID = "later" }))},
		{name: "kind is off", objects: below(f.PyTorchJob.Ended("t", "Succeeded", twoHoursAgo))},
		{name: "workload not selected", objects: below(lately()), flags: selects("team=ml")},
		{name: "workload selected", objects: below(f.Labelled(lately(), "team", "ml")), want: podGoes,
			flags: selects("team=ml")},
		{name: "Pod ruled out", objects: given(f.Labelled(podOf(lately()), "tier", "prod"), lately()),
			flags: selects("tier!=prod")},
		{name: "CronJob ruled out", objects: below(lately(), f.Labelled(f.CronJob("c"), "tier", "prod")),
			flags: selects("tier!=prod")},
		{name: "its Pod ruled out", want: dependentKept, flags: selects("tier!=prod"), objects: append(below(lately()),
			f.Labelled(f.Owned(f.FinishedPod("executor", "x", twoHoursAgo), podOf(lately())), "tier", "prod"))},
		{name: "with its finished Pod", want: podGoes,
			objects: append(below(lately()), f.Owned(f.FinishedPod("executor", "x", twoHoursAgo), podOf(lately())))},
		{name: "the CronJob's rule says never", objects: below(lately(), f.Labelled(f.CronJob("c"), "tier", "prod")),
			want: "keep pod-ttl", flags: withRule(object.Match{Selector: labels.SelectorFromSet(labels.Set{"tier": "prod"})},
				podTTLOf(duration.Never))},
		{name: "the workload's rule", objects: below(lately()), want: podGoes, says: `the rule "ours"`,
			flags: both(never, withRule(onlyJobs, podTTLOf(time.Hour)))},
		{name: "the workload's rule says never", objects: below(lately()), flags: withRule(onlyJobs, podTTLOf(duration.Never))},
		{name: "the Pod's rule says longer", objects: below(lately()), want: "wait pod-ttl 1h0m0s",
			flags: withRule(onlyPods, podTTLOf(3*time.Hour))},
		{name: "the workload is due", objects: below(due()), want: "keep owned", says: "goes with job/x"},
		{name: "the workload goes first", objects: below(lately()), want: "keep owned",
			flags: func(c *flags) { c.Settings.PodTTL = 2 * day }},
		{name: "the workload is past its TTL, but stays", want: "delete pod-ttl -23h0m0s",
			objects: append(below(due()), ofJob(f.Claim("data")))},
	}))
}

func TestWhatKeepsAWorkloadKeepsItsPods(t *testing.T) {
	ttl := func(o f.Object, value string) f.Object { return f.Annotated(o, "gleaner/ttl", value) }
	// gleaner deletes no Job of a CronJob, so these rows show the Pod's own time.
	nightly := func(job f.Object) []f.Object { return below(job, f.CronJob("nightly")) }
	inNamespace := func(value string) []f.Object {
		return append(nightly(lately()), f.Annotated(f.Namespace("batch"), "gleaner/succeeded-ttl", value))
	}
	argo := func() f.Object { return f.Argo("wf", "Succeeded", twoHoursAgo) }
	read := func(workflow f.Object) []f.Object {
		return given(f.Labelled(podOf(workflow), "workflows.argoproj.io/completed", "true"), workflow)
	}
	training := func(path, value string) []f.Object {
		return below(f.Set(f.PyTorchJob.Ended("t", "Succeeded", twoHoursAgo), path, value))
	}
	rayCluster := f.System{APIVersion: "ray.io/v1", Kind: "RayCluster"}.New("cluster")
	awaiting := f.Using(f.Deployment("web"), "{initContainers: [{name: first, command: [kubectl, wait, job/x]}]}")
	keeps := func(s *policy.Settings) { s.Keep = true }
	run(t, withPodTTL([]row{
		{name: "unfinished", objects: below(f.Job("x")), want: podHeld},
		{name: "unfinished further up", objects: below(lately(), f.JobSet.New("set")), want: podHeld},
		{name: "not read yet", objects: below(lately(), f.JobSet.Ended("set", "Completed", twoHoursAgo)), want: podHeld,
			flags: func(c *flags) { c.onlyMetadata = "set" }},
		{name: "not cached yet", objects: below(f.Owned(lately(), f.JobSet.New("set"))), want: podHeld},
		{name: "second owner not cached", want: "keep owned",
			objects: given(f.Owned(podOf(lately()), f.Job("other")), lately())},
		{name: "held", want: podHeld, flags: turnOn("workflow"),
			objects: read(f.Labelled(argo(), "workflows.argoproj.io/workflow-archiving-status", "Pending"))},
		{name: "step of a task", objects: append(below(f.Labelled(lately(), "taskmaster-name", "task")), f.Job("task")),
			want: podHeld},
		{name: "awaited", objects: append(below(lately()), awaiting), want: "keep awaited"},
		{name: "terminating", objects: below(terminating(lately())), want: podHeld},
		{name: "no finish time", objects: below(f.Succeeded("x", time.Time{})), want: "keep no-finish-time"},
		{name: "keep mark", objects: below(f.Kept(lately())), want: "keep keep-mark"},
		{name: "keep mark on the Pod", objects: given(f.Kept(podOf(lately())), lately()), want: "keep keep-mark"},
		{name: "keep mark on the CronJob", objects: below(lately(), f.Kept(f.CronJob("c"))), want: "keep keep-mark"},
		{name: "keep mark on the Namespace", objects: append(below(lately()), f.Kept(f.Namespace("batch"))),
			want: "keep keep-mark"},
		{name: "near miss", objects: below(f.Annotated(lately(), "gleaner.io/keep", "true")), want: podHeld},
		{name: "keep rule", objects: below(lately()), want: "keep keep-rule", flags: withRule(onlyJobs, keeps)},
		{name: "keep rule for Pods", objects: below(lately()), want: "keep keep-rule", flags: withRule(onlyPods, keeps)},
		{name: "gleaner/ttl", objects: nightly(ttl(lately(), "5h")), want: "wait pod-ttl 3h0m0s", says: "gleaner/ttl of job/x"},
		{name: "shorter gleaner/ttl", objects: nightly(ttl(lately(), "1m")), want: podGoes},
		{name: "gleaner/ttl is never", objects: below(ttl(lately(), "never")), want: "keep pod-ttl"},
		{name: "gleaner/ttl over maxTTL", objects: nightly(ttl(lately(), "never")), want: "wait pod-ttl 46h0m0s",
			flags: func(c *flags) { c.MaxTTL = 2 * day }},
		{name: "unreadable gleaner/ttl", objects: below(ttl(lately(), "soon")), want: podHeld},
		{name: "gleaner/ttl on a late Pod", want: "wait pod-ttl 5h0m0s",
			objects: given(ttl(f.Owned(f.FinishedPod("p", "x", now), lately()), "5h"), lately())},
		{name: "Namespace asks for longer", objects: inNamespace("2d"), want: "wait pod-ttl 46h0m0s"},
		{name: "Namespace asks for shorter", objects: inNamespace("12h"), want: podGoes},
		{name: "Namespace asks for ever, as the flag does", objects: inNamespace("never"), want: "keep pod-ttl",
			flags: func(c *flags) { c.SucceededTTL = duration.Never }},
		{name: "orphan finalizer", objects: below(f.Held(lately(), "orphan")), want: podHeld},
		{name: "owns a Job", objects: append(below(lately()), f.Owned(f.Failed("child", now), podOf(lately()))),
			want: dependentKept},
		{name: "kube-janitor", objects: below(f.Annotated(lately(), "janitor/ttl", "forever")), want: podHeld},
		{name: "kube-janitor's date", objects: nightly(f.Annotated(lately(), "janitor/expires", "2030-01-02T00:00:00Z")),
			want: "wait pod-ttl 24h0m0s"},
		{name: "minTTL", want: "keep pod-ttl", flags: turnOn("workflow"),
			objects: read(f.Held(argo(), "workflows.argoproj.io/artifact-gc"))},
		{name: "cleanPodPolicy", objects: training("spec.runPolicy.cleanPodPolicy", "None"), want: "keep keep-pods",
			flags: turnOn("pytorchjob")},
		{name: "other cleanPodPolicy", objects: training("spec.runPolicy.cleanPodPolicy", "Running"), want: podGoes,
			flags: turnOn("pytorchjob")},
		{name: "unread by Airflow", objects: given(f.Labelled(podOf(lately()), "kubernetes_pod_operator", "True"),
			f.Labelled(lately(), "app.kubernetes.io/managed-by", "Helm")), want: "wait pod-ttl 22h0m0s"},
		{name: "unread by Argo", objects: below(argo()), want: podHeld, flags: turnOn("workflow")},
		{name: "read by Argo", objects: read(argo()), want: podGoes, flags: turnOn("workflow")},
		{name: "of a Ray cluster", objects: below(rayCluster, f.Ray("ray", "Complete", "SUCCEEDED", twoHoursAgo)),
			want: "keep owned", flags: turnOn("rayjob")},
		{name: "owns a claim", objects: append(below(lately()), f.Owned(f.Claim("scratch"), podOf(lately()))),
			want: "keep owns-claim", flags: turnOn("pvc")},
		{name: "owns a running Pod", objects: append(below(lately()), f.Owned(f.Pod("executor", "x"), podOf(lately()))),
			want: dependentKept},
		{name: "owns what is marked", want: dependentKept,
			objects: append(below(lately()), f.Owned(f.Kept(f.ConfigMap("c")), podOf(lately())))},
	}))
}

func TestCronJobThatIsNotCachedIsReadBeforeAPodGoes(t *testing.T) {
	c := defaults()
	withPodTTL([]row{{}})[0].flags(c)
	v := c.evaluate(t, policy.GraceTimer{}, now, below(f.Owned(lately(), f.CronJob("nightly")))...)
	if !slices.ContainsFunc(v.Checks, func(check policy.Check) bool {
		unmarked, found := check.(policy.OwnerUnmarked)
		return found && unmarked.Owner.Name == "nightly"
	}) {
		t.Errorf("the verdict %s has the checks %v", v.Action, v.Checks)
	}
}
