package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/config/duration"
	f "gleaner/test/fixture"
)

func withOwnTTL(job *batchv1.Job, seconds int32) *batchv1.Job {
	job.Spec.TTLSecondsAfterFinished = &seconds
	return job
}

func ttl[T f.Object](o T, value string) T { return f.Annotated(o, "gleaner/ttl", value) }

func allowCron(c *flags) { c.AllowOwners = []schema.GroupKind{{Group: "batch", Kind: "cronjob"}} }

func TestJob(t *testing.T) {
	cron := f.CronJob("nightly")
	with := func(condition batchv1.JobConditionType) []f.Object {
		return given(ttl(f.WithConditions(f.Job("x"), ago(30*day), condition), "0"))
	}
	rows := []row{
		{name: "running", objects: given(f.Job("x")), want: "keep unfinished"},
		{name: "suspended", objects: with(batchv1.JobSuspended), want: "keep unfinished"},
		{name: "only SuccessCriteriaMet", objects: with(batchv1.JobSuccessCriteriaMet), want: "keep unfinished"},
		{name: "only FailureTarget", objects: with(batchv1.JobFailureTarget), want: "keep unfinished"},
		{name: "retrying", objects: given(f.Changed(f.Job("x"), func(j *batchv1.Job) { j.Status.Failed = 5 })),
			want: "keep unfinished"},
		{name: "Complete is False", want: "keep unfinished",
			objects: given(f.Changed(f.Succeeded("x", ago(day)), func(j *batchv1.Job) {
				j.Status.Conditions[1].Status = corev1.ConditionFalse
			}))},

		{name: "owned, even with a TTL", objects: given(f.Owned(ttl(due(), "0"), cron)), want: "keep owned",
			says: "CronJob/nightly"},
		{name: "allowed owner", objects: given(f.Owned(due(), cron)), want: "delete succeeded 0s", flags: allowCron},
		{name: "one of two owners allowed", objects: given(f.Owned(f.Owned(due(), cron), f.Pod("launcher", "y"))),
			want: "keep owned", flags: allowCron},
		{name: "same kind, other group", objects: given(f.Owned(due(), cron)), want: "keep owned", flags: func(c *flags) {
			c.AllowOwners = []schema.GroupKind{{Group: "example.com", Kind: "CronJob"}}
		}},

		{name: "managed, with a TTL mark", objects: given(ttl(f.Labelled(due(), "helm.sh/hook", "x"), "1h")),
			want: "delete ttl-mark -23h0m0s"},
		{name: "managed, with an allowed owner", objects: given(f.Owned(f.Labelled(due(), "helm.sh/hook", "x"), cron)),
			want: "delete succeeded 0s", flags: allowCron},
		{name: "managed, with its own TTL",
			objects: given(f.Labelled(withOwnTTL(f.Succeeded("x", ago(day)), 0), "helm.sh/hook", "x")), want: "keep managed"},
		{name: "no finish time", objects: given(ttl(f.Succeeded("x", time.Time{}), "0")), want: "keep no-finish-time"},

		{name: "bad TTL", objects: given(ttl(due(), "30")), want: "keep bad-ttl", says: "needs a unit"},
		{name: "empty TTL", objects: given(ttl(due(), "")), want: "keep bad-ttl"},
		{name: "bad TTL is quoted", objects: given(ttl(due(), "\x1b[2J\n")), want: "keep bad-ttl", says: `"\x1b[2J\n"`},
		{name: "one bad TTL of two", objects: given(f.Labelled(ttl(due(), "1h"), "gleaner/ttl", "1M")), want: "keep bad-ttl"},
		{name: "longer label", objects: given(f.Labelled(ttl(due(), "1h"), "gleaner/ttl", "2d")),
			want: "wait ttl-mark 24h0m0s", says: "gleaner/ttl is 2d"},
		{name: "longer annotation", objects: given(f.Labelled(ttl(due(), "2d"), "gleaner/ttl", "1h")),
			want: "wait ttl-mark 24h0m0s"},
		{name: "never", objects: given(ttl(due(), "Never")), want: "keep ttl-mark"},
		{name: "mark before own TTL", objects: given(ttl(withOwnTTL(f.Succeeded("x", now), 0), "1h")),
			want: "wait ttl-mark 1h0m0s", says: "No mark stops Kubernetes"},
		{name: "keep beside own TTL", objects: given(f.Labelled(withOwnTTL(f.Job("x"), 0), "gleaner/keep", "true")),
			want: "keep keep-mark", says: "No mark stops Kubernetes"},

		{name: "own TTL, within the backstop", objects: given(withOwnTTL(f.Succeeded("x", ago(time.Minute)), 60)),
			want: "wait own-ttl 5m0s"},
		{name: "own TTL, past the backstop", objects: given(withOwnTTL(f.Succeeded("x", ago(5*time.Minute)), 0)),
			want: "delete own-ttl 0s"},
		{name: "own TTL longer than the flag", objects: given(withOwnTTL(f.Succeeded("x", ago(2*day)), 3*86400)),
			want: "wait own-ttl 24h5m0s"},

		{name: "a second early", objects: given(f.Succeeded("x", ago(day-time.Second))), want: "wait succeeded 1s",
			says: "--succeeded-ttl is 24h"},
		{name: "failed", objects: given(f.Failed("x", ago(6*day))), want: "wait failed 24h0m0s", says: "--failed-ttl is 7d"},
		{name: "failed long ago", objects: given(f.Failed("x", ago(7*day))), want: "delete failed 0s"},
		{name: "both conditions", objects: given(f.WithConditions(f.Failed("x", ago(9*day)), ago(day), batchv1.JobComplete)),
			want: "wait failed 144h0m0s"},
		{name: "flag of never", objects: given(due()), want: "keep succeeded",
			flags: func(c *flags) { c.SucceededTTL = duration.Never }},
	}
	run(t, rows)
}
