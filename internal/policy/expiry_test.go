package policy_test

import (
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

const (
	expiredNow = "delete expired 0s"
	inAnHour   = "wait expired 1h0m0s"
	unclear    = "keep bad-ttl"
)

func expired[T f.Object](o T) T { return f.Expires(o, now) }

func createdAt[T f.Object](o T, at time.Time) T {
	o.SetCreationTimestamp(metav1.NewTime(at))
	return o
}

func maxAge[T f.Object](o T, value string) T { return f.Annotated(o, "gleaner/max-age", value) }

func runningJob() *batchv1.Job { return f.StartedJob("x", ago(time.Hour), 1) }

func TestExpiresAsUsersTypeIt(t *testing.T) {
	const endOfToday = "wait expired 24h0m0s"
	var rows []row
	for value, want := range map[string]string{
		"2030-01-01": endOfToday, " 2030-1-1\r\n": endOfToday, "2030/01/01": endOfToday, "20300101": endOfToday,
		"1 JAN 2030": endOfToday, "January 1, 2030": endOfToday, "2029-12-31": expiredNow,
		"2030-01-01T01:00:00Z": inAnHour, "2030-01-01 01:00z": inAnHour, "2030-01-01T02:00:00.000+01:00": inAnHour,
		"2029-12-31T17:00:00-0800": inAnHour, "2030-01-01 01:00:00 UTC": inAnHour,
		"Never": "keep ttl-mark", "9999-12-31": "keep ttl-mark",
		"01/02/2027": unclear, "31.01.2027": unclear, "27-01-02": unclear, "2027-02-30": unclear, "": unclear,
		"2027-01-02T10:00:00": unclear, "2027-01-02 10:00 EST": unclear, "1798761600": unclear, "3d": unclear,
		"1970-01-01T00:00:00Z": unclear, "0001-01-01": unclear,
	} {
		rows = append(rows, row{name: value, objects: given(f.Annotated(f.Job("x"), "gleaner/expires", value)), want: want})
	}
	run(t, rows)
}

func TestMarkMakesAnyKindExpire(t *testing.T) {
	janitor := convention("janitor")
	later := now.Add(time.Hour)
	run(t, asInstalled([]row{
		{name: "running Job", objects: given(expired(runningJob())), want: expiredNow},
		{name: "later than its TTL", objects: given(f.Expires(due(), later)), want: inAnHour},
		{name: "earlier than its TTL", objects: given(expired(f.Failed("x", now))), want: expiredNow},
		{name: "managed", objects: given(expired(f.Labelled(runningJob(), "helm.sh/hook", "x"))), want: expiredNow},
		{name: "running Pod", objects: given(expired(f.StartedPod("x", now))), flags: turnOn("pod"), want: expiredNow},
		{name: "ConfigMap", objects: given(f.Labelled(f.ConfigMap("x"), "Gleaner/Expires", "2029-12-31")),
			flags: turnOn("cm"), want: expiredNow},
		{name: "kind that is off", objects: given(expired(f.Deployment("x"))), want: noVerdict},
		{name: "no mark", objects: given(f.Deployment("x")), flags: turnOn("deploy"), want: "keep no-expiry"},
		{name: "age of a Deployment", objects: given(maxAge(createdAt(f.Deployment("x"), ago(time.Hour)), "2h")),
			flags: turnOn("deploy"), want: inAnHour},
		{name: "age of a Job", objects: given(maxAge(createdAt(runningJob(), ago(day)), "2h")), want: inAnHour},
		{name: "age of a Pod without a node", objects: given(maxAge(createdAt(f.Pod("x", "y"), ago(day)), "1h")),
			flags: turnOn("pod"), want: unfinished, says: "has not started"},
		{name: "age without a unit", objects: given(maxAge(runningJob(), "3600")), want: unclear},
		{name: "typo", objects: given(f.Annotated(runningJob(), "gleaner/expire", "2020-01-01")),
			want: "keep bad-mark", says: "gleaner/expires"},

		{name: "latest of two keys", objects: given(maxAge(expired(runningJob()), "2h")), want: inAnHour},
		{name: "latest of label and annotation", want: "wait expired 24h0m0s",
			objects: given(f.Labelled(expired(runningJob()), "gleaner/expires", "2030-01-01"))},
		{name: "one of two is unclear", objects: given(maxAge(expired(runningJob()), "soon")), want: unclear},
		{name: "a TTL that has not started", objects: given(ttl(expired(runningJob()), "1h")), want: unfinished},
		{name: "a later TTL", objects: given(ttl(expired(due()), "25h")), want: "wait ttl-mark 1h0m0s"},
		{name: "an earlier TTL", objects: given(ttl(f.Expires(due(), later), "1h")), want: inAnHour},
		{name: "capped", objects: given(f.Annotated(due(), "gleaner/expires", "never")), want: "wait max-ttl 24h0m0s",
			flags: func(c *flags) { c.MaxTTL = 2 * day }},

		{name: "janitor, off", objects: given(f.Annotated(runningJob(), "janitor/ttl", "1h")), want: unfinished},
		{name: "janitor's TTL counts from creation", flags: janitor, want: expiredNow,
			objects: given(f.Annotated(createdAt(runningJob(), ago(day)), "janitor/ttl", "1d"))},
		{name: "janitor's date is its start", flags: janitor, want: expiredNow,
			objects: given(f.Annotated(runningJob(), "janitor/expires", "2030-01-01"))},
		{name: "janitor's time is in UTC", flags: janitor, want: inAnHour,
			objects: given(f.Annotated(runningJob(), "janitor/expires", "2030-01-01T01:00"))},
		{name: "janitor's forever", flags: janitor, want: "keep ttl-mark",
			objects: given(f.Annotated(expired(runningJob()), "janitor/ttl", "forever"))},
		{name: "a TTL that janitor refuses", flags: janitor, want: unclear,
			objects: given(f.Annotated(runningJob(), "janitor/ttl", "0"))},
		{name: "a unit that janitor refuses", flags: janitor, want: unclear, says: "lower-case",
			objects: given(f.Annotated(createdAt(runningJob(), ago(day)), "janitor/ttl", "1D"))},
		{name: "a time that janitor refuses", flags: janitor, want: unclear,
			objects: given(f.Annotated(runningJob(), "janitor/expires", "2020-01-01T01:00:00+01:00"))},
		{name: "janitor reads no label", flags: janitor, want: unfinished,
			objects: given(f.Labelled(runningJob(), "janitor/expires", "2020-01-01"))},
	}))
}

func TestWhatKeepsAnObjectThatHasExpired(t *testing.T) {
	config, service := expired(f.ConfigMap("x")), expired(f.WithClusterIP(f.Selecting("web", "app", "web")))
	jobSet, web := expired(f.JobSet.New("set")), expired(f.Deployment("web"))
	replicas := f.ReplicaSetOf(web)
	claim := f.Claim("data")
	volume := retained(f.Bound(claim, "batch"))
	all := turnOn("cm", "pod", "deploy", "sts", "jobset", "pipelinerun", "pv")
	rows := []row{
		{name: "keep mark", objects: given(f.Kept(expired(runningJob()))), want: "keep keep-mark"},
		{name: "owner", objects: given(expired(f.Owned(runningJob(), f.CronJob("c")))), want: "keep owned"},
		{name: "allowed owner", objects: given(expired(f.Owned(runningJob(), f.CronJob("c")))), flags: allowCron,
			want: expiredNow},
		{name: "a copy on a Pod", objects: given(expired(f.OfReplicaSet(f.StartedPod("x", now)))), want: "keep owned"},
		{name: "a copy on a slice", want: "keep service-exists", objects: given(
			f.Labelled(f.SliceOf(service), "gleaner/expires", "2020-01-01"), service)},
		{name: "a copy on a stray slice", want: "wait service-gone 24h0m0s", objects: given(
			f.Labelled(f.Slice("x", "gone"), "gleaner/expires", "2030-01-01"))},
		{name: "mounted", objects: given(config, f.UserOf(config, f.Pod("p", "j"))), want: "keep in-use"},
		{name: "selects a template", objects: given(service, f.Deployment("web")), want: "keep in-use"},
		{name: "selects nothing", objects: given(service), want: expiredNow},
		{name: "its Job runs", objects: given(f.Of("x", expired(f.ConfigMap("x"))), runningJob()), want: "keep job-exists"},
		{name: "its claim exists", objects: given(expired(volume), claim), want: "keep claim-exists"},
		{name: "one of its parents runs", want: "keep job-exists", flags: links(t, "run=job:run"), objects: given(
			f.Labelled(expired(f.ConfigMap("x")), "run", "1"), f.Labelled(f.Succeeded("a", now), "run", "1"),
			f.Labelled(f.Job("b"), "run", "1"))},
		{name: "a claim must rest", objects: given(expired(f.Claim("x"))), flags: turnOn("pvc"), want: "wait expired 30m0s"},
		{name: "a part whose artifacts would go", want: dependentKept, objects: given(jobSet,
			f.Owned(f.Held(f.Workflow.New("w"), "workflows.argoproj.io/artifact-gc"), jobSet))},
		{name: "a running part that is held", want: dependentKept, objects: given(jobSet,
			f.Owned(f.Held(f.PipelineRun.New("p"), "results.tekton.dev/pipelinerun"), jobSet))},
		{name: "comes back", objects: given(web), flags: func(c *flags) { c.comebacks = 2 }, want: "keep recreated"},
		{name: "running parts go along", objects: given(jobSet, f.Owned(runningJob(), jobSet)), want: expiredNow},
		{name: "a marked part", objects: given(jobSet, f.Kept(f.Owned(runningJob(), jobSet))), want: dependentKept},
		{name: "a Deployment of a workload", objects: given(jobSet, f.Owned(f.Deployment("d"), jobSet)),
			want: dependentKept},
		{name: "a part that expires later", want: dependentKept,
			objects: given(jobSet, f.Expires(f.Owned(runningJob(), jobSet), now.Add(day)))},
		{name: "a marked Pod of a Deployment", want: dependentKept,
			objects: given(web, replicas, f.Kept(f.Owned(f.StartedPod("p", now), replicas)))},
		{name: "an old copy on a ReplicaSet", objects: given(web, f.Expires(f.ReplicaSetOf(web), now.Add(day))),
			want: expiredNow},
		{name: "the same age on its Pods", want: expiredNow, objects: given(
			maxAge(createdAt(f.Deployment("web"), ago(day)), "1d"), replicas,
			maxAge(f.Owned(f.StartedPod("p", now), replicas), "1d"))},
		{name: "a hold", objects: given(f.Held(expired(f.PipelineRun.New("x")), "results.tekton.dev/pipelinerun")),
			want: "keep held"},
		{name: "notice", objects: given(web), flags: func(c *flags) { c.Settings.Notice = time.Hour }, want: inAnHour},
	}
	for i := range rows {
		rows[i].flags = and(all, rows[i].flags)
	}
	run(t, asInstalled(rows))
}

func TestRollbackDoesNotExpireADeployment(t *testing.T) {
	plain, later := f.Deployment("web"), f.Expires(f.Deployment("web"), now.Add(time.Hour))
	web, labelled := expired(f.Deployment("web")), f.Labelled(f.Deployment("web"), "gleaner/expires", "2029-12-31")
	aged := maxAge(createdAt(f.Deployment("web"), ago(day)), "1d")
	// withRevisions is given the Deployment as it is, and as it was at its first and second rollout.
	withRevisions := func(current, first, second f.Object) []f.Object {
		newer := createdAt(f.ReplicaSetOf(second), ago(time.Hour))
		newer.Name, newer.UID = "web-2", "web-2"
		return given(current, createdAt(f.ReplicaSetOf(first), ago(day)), newer)
	}
	rows := []row{
		{name: "to an earlier time", objects: withRevisions(web, web, later), want: inAnHour, says: "web-2"},
		{name: "to a mark that was removed", objects: withRevisions(web, web, plain), want: dependentKept, says: "rollback"},
		{name: "from never", want: "keep ttl-mark",
			objects: withRevisions(web, web, f.Annotated(f.Deployment("web"), "gleaner/expires", "never"))},
		{name: "no rollback, but a shorter time", objects: withRevisions(web, later, web), want: expiredNow},
		{name: "no rollback, but a new mark", objects: withRevisions(web, plain, web), want: expiredNow},
		{name: "the same age", objects: withRevisions(aged, aged, aged), want: expiredNow},
		{name: "a label, which is not copied", objects: withRevisions(labelled, plain, plain), want: expiredNow},
	}
	for i := range rows {
		rows[i].flags = turnOn("deploy")
	}
	run(t, asInstalled(rows))
}

// and takes nil for a case that changes nothing.
func and(first, second func(*flags)) func(*flags) {
	if second == nil {
		return first
	}
	return both(first, second)
}

func TestMaxAgeOfARule(t *testing.T) {
	ci := rule("ci", object.Match{Selector: labels.SelectorFromSet(labels.Set{"ci": "yes"})},
		func(s *policy.Settings) { s.MaxAge = 2 * time.Hour })
	of := func(o f.Object) f.Object { return f.Labelled(o, "ci", "yes") }
	lost := func() *corev1.Pod { return f.Labelled(f.StartedPod("x", ago(2*time.Hour)), "ci", "yes") }
	old := func() *batchv1.Job { return f.Labelled(f.StartedJob("x", ago(2*time.Hour), 1), "ci", "yes") }
	failed := func() *batchv1.Job {
		job := f.Labelled(f.Failed("x", now), "ci", "yes")
		job.Status.StartTime.Time = ago(2 * time.Hour)
		return job
	}
	ruleAllowsCron := func(c *flags) {
		allowCron(c)
		c.Named[0].AllowOwners = c.AllowOwners
	}
	const threeHours = "{activeDeadlineSeconds: 10800}"
	set := createdAt(f.Labelled(f.StatefulSet("db", "db"), "ci", "yes"), ago(2*time.Hour))
	workflow := func() *unstructured.Unstructured {
		return createdAt(f.Labelled(f.Workflow.New("x"), "ci", "yes"), ago(2*time.Hour))
	}
	rows := []row{
		{name: "lost Pod", objects: given(lost()), want: expiredNow},
		{name: "without the label", objects: given(f.StartedPod("x", ago(day))), want: noVerdict},
		{name: "counts from the start", objects: given(createdAt(of(f.StartedPod("x", ago(time.Hour))), ago(day))),
			want: inAnHour},
		{name: "waits for a node", objects: given(createdAt(of(f.Pod("x", "y")), ago(day))), want: unfinished},
		{name: "deadline", objects: given(f.Using(lost(), threeHours)), want: inAnHour},
		{name: "GitLab's timeout", objects: given(f.Annotated(lost(), "job.runner.gitlab.com/timeout", "3h0m0s")),
			want: inAnHour},
		{name: "Jenkins' renewal", want: inAnHour, objects: given(
			f.Annotated(lost(), "kubernetes.jenkins.io/last-refresh", fmt.Sprint(ago(time.Hour).UnixMilli())))},
		{name: "unclear renewal", objects: given(f.Annotated(lost(), "kubernetes.jenkins.io/last-refresh", "today")),
			want: unclear},
		{name: "Airflow", objects: given(f.Labelled(lost(), "kubernetes_executor", "True")), want: "wait expired 22h0m0s"},
		{name: "owned", objects: given(f.Owned(old(), f.CronJob("c"))), flags: ruleAllowsCron, want: "keep owned"},
		{name: "owned, and past its deadline", flags: ruleAllowsCron, want: "keep owned", objects: given(f.Owned(
			f.Changed(old(), func(j *batchv1.Job) { j.Spec.ActiveDeadlineSeconds = new(int64(60)) }), f.CronJob("c")))},
		{name: "managed", objects: given(f.Labelled(lost(), "helm.sh/hook", "test")), want: "keep managed"},
		{name: "gleaner/ttl", objects: given(ttl(lost(), "1h")), want: unfinished},
		{name: "own expiry", objects: given(f.Expires(lost(), now.Add(time.Hour))), want: inAnHour},
		{name: "janitor's mark", objects: given(f.Annotated(lost(), "janitor/ttl", "forever")), want: "keep ttl-mark"},

		{name: "Job", objects: given(old()), want: expiredNow},
		{name: "Job that has not started", objects: given(createdAt(of(f.Job("x")), ago(day))), want: unfinished},
		{name: "suspended Job", objects: given(f.Changed(old(), func(j *batchv1.Job) { j.Spec.Suspend = new(true) })),
			want: unfinished},
		{name: "Job that is being resumed", objects: given(f.WithConditions(old(), ago(day), batchv1.JobSuspended)),
			want: unfinished},
		{name: "deadline of a Job's Pod", want: inAnHour,
			objects: given(old(), f.Owned(f.Using(f.StartedPod("p", ago(2*time.Hour)), threeHours), old()))},
		{name: "Job with a claim", objects: given(old(), f.Owned(f.Claim("data"), old())), want: "keep owns-claim"},
		{name: "renewal of a Job's Pod", want: inAnHour, objects: given(old(), f.Owned(
			f.Annotated(lost(), "kubernetes.jenkins.io/last-refresh", fmt.Sprint(ago(time.Hour).UnixMilli())), old()))},
		{name: "failed Job", objects: given(failed()), want: "wait expired 5m0s"},
		{name: "failed before its deadline", want: inAnHour,
			objects: given(f.Changed(failed(), func(j *batchv1.Job) { j.Spec.ActiveDeadlineSeconds = new(int64(10800)) }))},
		{name: "companion", objects: given(createdAt(of(f.Service("x")), ago(day))), want: orphan},
		{name: "failed Job with its own TTL", objects: given(withOwnTTL(failed(), 3300)), want: "wait own-ttl 1h0m0s"},
		{name: "failed Job in a patient Namespace", objects: given(failed(), namespace("failed-ttl", "1h")),
			want: "wait failed 1h0m0s"},
		{name: "TTL that ends first", objects: given(of(f.Succeeded("x", now))), want: "delete succeeded 0s",
			flags: func(c *flags) { c.Named[0].SucceededTTL = 0 }},

		{name: "StatefulSet", objects: given(set), want: expiredNow},
		{name: "StatefulSet with an allowed owner", objects: given(f.Owned(set.DeepCopy(), f.CronJob("c"))),
			flags: ruleAllowsCron, want: "keep owned"},
		{name: "StatefulSet with a claim", objects: given(set, f.Owned(f.Claim("data"), set)), want: "keep owns-claim"},
		{name: "Workflow", objects: given(workflow()), want: expiredNow},
		{name: "Workflow whose artifacts would go", want: unfinished,
			objects: given(f.Held(workflow(), "workflows.argoproj.io/artifact-gc"))},
		{name: "queued Workflow", want: unfinished,
			objects: given(createdAt(of(f.Set(f.Workflow.New("x"), "status.phase", "Pending")), ago(day)))},
		{name: "deadline of a Workflow", want: inAnHour,
			objects: given(f.Set(workflow(), "spec.activeDeadlineSeconds", "10800"))},
		{name: "deadline in a runPolicy", want: inAnHour,
			objects: given(f.Set(workflow(), "spec.runPolicy.activeDeadlineSeconds", "10800"))},
		{name: "Workflow that waits for an approval", want: unfinished,
			objects: given(f.Set(workflow(), "status.nodes", "{approve: {type: Suspend, phase: Running}}"))},
		{name: "Workflow that is being resumed", objects: given(workflow()), want: "wait expired 2h0m0s",
			flags: func(c *flags) { c.suspension.Lasts = true }},
		{name: "Workflow that was resumed", objects: given(workflow()), want: inAnHour,
			flags: func(c *flags) { c.suspension.Ended = ago(time.Hour) }},
		{name: "RayJob that its operator has yet to resume", want: unfinished, flags: turnOn("rayjob"),
			objects: given(createdAt(of(f.Set(f.RayJob.New("x"), "status.jobDeploymentStatus", "Suspended")), ago(day)))},
		{name: "Pod whose runner is alive", want: parentExists, flags: convention("arc"),
			objects: given(f.Labelled(lost(), "runner-pod", "runner"), f.Pod("runner", ""))},
		{name: "queued JobSet", want: unfinished,
			objects: given(createdAt(of(f.Set(f.JobSet.New("x"), "spec.suspend", "true")), ago(day)))},
	}
	for i := range rows {
		rows[i].flags = and(both(turnOn("pod", "sts", "workflow", "jobset"), ci), rows[i].flags)
	}
	run(t, asInstalled(rows))
}

func TestWhatKeepsANamespace(t *testing.T) {
	preview := func() f.Object { return f.In("batch", expired(f.Namespace("batch"))) }
	named := func(name string) []f.Object { return given(f.In(name, expired(f.Namespace(name)))) }
	claim := f.Claim("data")
	volume := f.Bound(claim, "batch")
	waiter := f.In("other", f.Using(f.Deployment("api"),
		`{initContainers: [{name: wait, command: [kubectl, wait, -n, batch, job/migrate]}]}`))
	keepJobs := rule("jobs", object.Match{Kinds: kinds.Set{kinds.Job}}, func(s *policy.Settings) { s.Keep = true })
	rows := []row{
		{name: "running work", objects: given(preview(), f.Deployment("web"), runningJob(), claim, volume), want: expiredNow},
		{name: "no mark", objects: given(f.In("batch", f.Namespace("batch"))), want: "keep no-expiry"},
		{name: "default", objects: named("default"), want: "keep protected"},
		{name: "Kubernetes' prefix", objects: named("kube-flannel"), want: "keep protected"},
		{name: "kube-system, in scope", objects: named("kube-system"), want: "keep protected",
			flags: func(c *flags) { c.Namespaces = []string{"kube-system"} }},
		{name: "its own", objects: given(preview()), want: "keep protected",
			flags: func(c *flags) { c.OwnNamespaces = []string{"batch"} }},
		{name: "another gleaner's", want: "keep protected",
			objects: given(preview(), f.Labelled(f.Deployment("cleaner"), "helm.sh/chart", "gleaner-1.0.0"))},
		{name: "outside --selector", objects: given(preview()), want: noVerdict,
			flags: func(c *flags) { c.Selector = labels.SelectorFromSet(labels.Set{"a": "b"}) }},
		{name: "owned", objects: given(f.Owned(preview(), f.Namespace("parent"))), want: "keep owned"},
		{name: "owns a Namespace", objects: given(preview(), f.Owned(f.Namespace("child"), preview())), want: "keep in-use"},
		{name: "held inside", want: dependentKept, objects: given(preview(),
			f.Labelled(f.Argo("w", "Succeeded", now), "workflows.argoproj.io/workflow-archiving-status", "Pending"))},
		{name: "its own TTL for a Job", want: dependentKept,
			objects: given(f.Annotated(preview(), "gleaner/succeeded-ttl", "2d"), due())},
		{name: "notice of a Job", objects: given(preview(), due()), want: inAnHour,
			flags: rule("jobs", object.Match{Kinds: kinds.Set{kinds.Job}}, func(s *policy.Settings) { s.Notice = time.Hour })},
		{name: "keep mark inside", objects: given(preview(), f.Kept(f.Secret("s"))), want: dependentKept},
		{name: "typo inside", objects: given(preview(), f.Labelled(f.Deployment("d"), "gleaner.io/keep", "true")),
			want: dependentKept},
		{name: "TTL inside", objects: given(preview(), ttl(due(), "2d")), want: dependentKept, says: "2030-01-02"},
		{name: "TTL inside that maxTTL does not cut", want: dependentKept, says: "2030-01-04",
			objects: given(preview(), ttl(f.Failed("x", ago(2*day)), "5d")), flags: func(c *flags) { c.MaxTTL = day }},
		{name: "TTL inside that is exempt from maxTTL", want: dependentKept, flags: func(c *flags) { c.MaxTTL = day },
			objects: given(preview(), f.Labelled(ttl(due(), "never"), "helm.sh/hook", "x"))},
		{name: "TTL inside that maxTTL cuts", want: expiredNow,
			objects: given(preview(), ttl(due(), "never")), flags: func(c *flags) { c.MaxTTL = day }},
		{name: "terminating inside", objects: given(preview(), terminating(f.Claim("x"))), want: expiredNow},
		{name: "marked while terminating", objects: given(preview(), f.Kept(terminating(f.Claim("x")))), want: dependentKept},
		{name: "TTL inside that is over", objects: given(preview(), ttl(due(), "1h")), want: expiredNow},
		{name: "the same age inside", want: dependentKept, objects: given(
			maxAge(createdAt(f.In("batch", f.Namespace("batch")), ago(day)), "1d"),
			maxAge(createdAt(f.Deployment("d"), now), "1d"))},
		{name: "marked volume", objects: given(preview(), claim, f.Kept(retained(volume.DeepCopy()))), want: dependentKept},
		{name: "keep rule inside", objects: given(preview(), due()), flags: keepJobs, want: dependentKept},
		{name: "awaited from outside", objects: given(preview(), waiter), want: "keep in-use", says: "api"},
		{name: "missing permission", objects: given(preview()), want: "keep missing-permission",
			flags: func(c *flags) { c.forbidden = kinds.Set{kinds.PVC} }},
	}
	for i := range rows {
		rows[i].flags = and(turnOn("ns"), rows[i].flags)
	}
	run(t, asInstalled(rows))
}
