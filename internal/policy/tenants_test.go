package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

func namespace(key, value string) f.Object {
	return f.Annotated(f.Namespace("batch"), "gleaner/"+key, value)
}

func TestNamespaceMarks(t *testing.T) {
	short := namespace("succeeded-ttl", "0")
	run(t, []row{
		{name: "keep", objects: given(ttl(due(), "0"), namespace("keep", "true")), want: "keep keep-mark",
			says: "Its Namespace"},
		{name: "keep, for a Service", objects: given(f.Service("x"), namespace("keep", "true")), want: "keep keep-mark"},
		{name: "keep, for a volume", objects: given(f.Of("j", f.Volume("v", "batch", "x")), namespace("keep", "true")),
			want: "keep keep-mark"},
		{name: "volume whose namespace is gone", objects: given(f.Of("j", f.Volume("v", "gone", "x"))), want: orphan},
		{name: "longer", objects: given(due(), namespace("succeeded-ttl", "2d")), want: "wait succeeded 24h0m0s",
			says: "its Namespace's gleaner/succeeded-ttl is 2d"},
		{name: "shorter", objects: given(f.Failed("x", ago(day)), namespace("failed-ttl", "1d")), want: "delete failed 0s"},
		{name: "other outcome", objects: given(f.Failed("x", ago(day)), short), want: failed},
		{name: "unreadable", objects: given(due(), namespace("succeeded-ttl", "soon")), want: "keep bad-ttl",
			says: "On its Namespace"},
		{name: "unreadable, beside a TTL mark", objects: given(ttl(due(), "1d"), namespace("succeeded-ttl", "soon")),
			want: "delete ttl-mark 0s"},
		{name: "overrides no owner", objects: given(f.Owned(due(), f.CronJob("c")), short), want: "keep owned"},
		{name: "overrides no marker", objects: given(f.Labelled(due(), "helm.sh/hook", "x"), short), want: "keep managed"},
		{name: "overrides no own TTL", objects: given(withOwnTTL(f.Succeeded("x", now), 60), short),
			want: "wait own-ttl 6m0s"},
		{name: "overrides no Pod policy", objects: given(torch("Succeeded", "None"), short), want: "keep keep-pods"},
	})
}

func TestKeepLast(t *testing.T) {
	lastTwo := func(c *flags) {
		c.KeepLast, c.Policy.GroupBy = policy.PerOutcome{Succeeded: 2, Failed: 2}, "pipeline"
		allowCron(c)
	}
	generated := func(job *batchv1.Job) *batchv1.Job { job.GenerateName = "run-"; return job }
	finished := func(name string, after time.Duration) *batchv1.Job {
		return generated(f.Succeeded(name, ago(day-after)))
	}
	// The first object is judged. It is due, and older than the others.
	beside := func(others ...f.Object) []f.Object {
		return append(given(finished("x", 0), finished("y", 1)), others...)
	}
	cron := f.CronJob("c")
	rows := []row{
		{name: "second last", objects: beside(), want: "keep keep-last", says: "generateName run-"},
		{name: "third last", objects: beside(finished("z", 2)), want: succeeded},
		{name: "tie", objects: beside(finished("z", 0)), want: succeeded},
		{name: "other outcome", objects: beside(generated(f.Failed("z", now))), want: "keep keep-last"},
		{name: "other namespace", objects: beside(f.In("other", finished("z", 2))), want: "keep keep-last"},
		{name: "unfinished peer", objects: beside(generated(f.Job("z"))), want: "keep keep-last"},
		{name: "terminating peer", objects: beside(terminating(finished("z", 2))), want: "keep keep-last"},
		{name: "peer with its own TTL", objects: beside(withOwnTTL(finished("z", 2), 60)), want: "keep keep-last"},
		{name: "label before generateName", objects: beside(f.Labelled(finished("z", 2), "pipeline", "p")),
			want: "keep keep-last"},
		{name: "owner before generateName", objects: beside(f.Owned(finished("z", 2), cron)), want: "keep keep-last"},
		{name: "by owner", objects: given(f.Owned(due(), cron)), want: "keep keep-last", says: "CronJob.batch/c"},
		{name: "no group", objects: given(due()), want: succeeded},
		{name: "spared from the Namespace's TTL", objects: beside(namespace("succeeded-ttl", "0")), want: "keep keep-last"},
		{name: "not spared from a TTL mark", objects: given(ttl(finished("x", 0), "1d")), want: "delete ttl-mark 0s"},
	}
	for i := range rows {
		rows[i].flags = lastTwo
	}
	run(t, rows)
}
