package policy_test

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"gleaner/internal/policy"
	f "gleaner/test/fixture"
)

func failedRun() *batchv1.Job {
	return f.Scheduled(f.Failed("", ago(5*time.Hour)), f.CronJob("nightly"), ago(6*time.Hour))
}

func succeededRun(scheduled, finished time.Duration) *batchv1.Job {
	return f.Scheduled(f.Succeeded("", ago(finished)), f.CronJob("nightly"), ago(scheduled))
}

func TestFailedRunGoesAfterALaterOneHasSucceeded(t *testing.T) {
	const goes, stays = "delete superseded 0s", "keep owned"
	later := func() *batchv1.Job { return succeededRun(2*time.Hour, time.Hour) }
	byHand := func(job *batchv1.Job) f.Object {
		return f.Annotated(job, "cronjob.kubernetes.io/instantiate", "manual")
	}
	rows := []row{
		{name: "later success", objects: given(failedRun(), later(), succeededRun(time.Hour, 0)), want: goes},
		{name: "just now", objects: given(failedRun(), succeededRun(time.Hour, 0)), want: "wait superseded 1h0m0s"},
		{name: "no success", objects: given(failedRun()), want: stays},
		{name: "earlier run, later end", objects: given(failedRun(), succeededRun(7*time.Hour, time.Hour)), want: stays},
		{name: "failed after the success", want: "wait superseded 1h0m0s",
			objects: given(f.Scheduled(f.Failed("", now), f.CronJob("nightly"), ago(6*time.Hour)), later())},
		{name: "success by hand", objects: given(failedRun(), byHand(later())), want: stays},
		{name: "failure by hand", objects: given(byHand(failedRun()), later()), want: stays},
		{name: "copy of a run", want: stays, objects: given(failedRun(),
			writtenBy(later(), "kubectl-create", "", `{"f:spec":{"f:template":{"f:spec":{"f:containers":{}}}}}`))},
		{name: "only the name tells", want: goes,
			objects: given(failedRun(), f.Changed(later(), func(j *batchv1.Job) { j.Annotations = nil }))},
		{name: "another CronJob of the name", want: stays,
			objects: given(failedRun(), f.Changed(later(), func(j *batchv1.Job) { j.OwnerReferences[0].UID = "new" }))},
		{name: "the success itself", objects: given(later(), failedRun(), succeededRun(time.Hour, 0)), want: stays},
		{name: "marked CronJob", objects: given(failedRun(), later(), f.Kept(f.CronJob("nightly"))), want: "keep keep-mark"},
		{name: "second owner", objects: given(f.Owned(failedRun(), f.ConfigMap("c")), later()), want: stays},
		{name: "gleaner/ttl", objects: given(ttl(failedRun(), "30d"), later()), want: stays},
		{name: "among the last", objects: given(failedRun(), later()), want: stays,
			flags: func(c *flags) { c.KeepLast.Failed = 1 }},
		{name: "TTL that ends first", objects: given(failedRun(), later()), want: "delete failed -5h0m0s",
			flags: both(allowCron, func(c *flags) { c.FailedTTL = 0 })},
	}
	for i := range rows {
		rows[i].flags = and(func(c *flags) { c.Settings.SupersededTTL = time.Hour }, rows[i].flags)
	}
	run(t, asInstalled(rows))
}

func TestFirstSuccessCountsAfterItsCronJobHasRemovedIt(t *testing.T) {
	c := defaults()
	c.Settings.SupersededTTL = 2 * time.Hour
	before := c.evaluate(t, policy.GraceTimer{}, now, failedRun(), succeededRun(2*time.Hour, time.Hour))
	after := c.evaluate(t, before.Timer, now, failedRun(), succeededRun(time.Minute, 0))
	if want := now.Add(time.Hour); !before.DeleteAt.Equal(want) || !after.DeleteAt.Equal(want) {
		t.Errorf("the Job goes at %v, and then at %v", before.DeleteAt, after.DeleteAt)
	}
}

func TestRunOfACronJobTakesNoPlaceFromWhatKeepLastKeeps(t *testing.T) {
	run(t, []row{{name: "one group", objects: given(due(), succeededRun(time.Hour, 0)), want: "keep keep-last",
		flags: func(c *flags) { c.Settings.SupersededTTL, c.Settings.GroupBy, c.KeepLast.Succeeded = 0, "*", 1 }}})
}
