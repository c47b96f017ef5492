package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestBacklogKeepsToPaceAndBudgetAcrossRestarts(t *testing.T) {
	env := newTestEnv(t, bare)
	env.createDue("due", 60)
	launched := time.Now()
	g := env.start("--delete-rate=5", "--delete-budget=25")
	g.awaitMetric(25, "gleaner_deletions_total")
	for i, r := range env.requests("delete", "jobs") {
		if earliest := g.awaitLog("starting").Time.Add(time.Duration(i) * time.Second / 5); r.At.Before(earliest) {
			t.Fatalf("DELETE %d came %v after the start", i, r.At.Sub(launched))
		}
	}

	// Every worker is now waiting for budget. That must block neither /healthz nor the evaluation of new objects.
	if code := g.status("/healthz"); code != http.StatusOK {
		t.Errorf("/healthz is %d", code)
	}
	env.create(fixture.Job("running"))
	g.awaitMetric(1, "gleaner_objects", "reason=unfinished")
	g.awaitMetric(35, "gleaner_objects", "action=delete")
	g.Kill()

	g = env.start("--delete-budget=30")
	g.awaitMetric(5, "gleaner_deletions_total")
	g.awaitMetric(30, "gleaner_objects", "action=delete")
	// Nothing shows that the workers have stopped, so they are given the time to go too far.
	time.Sleep(2 * time.Second)
	if n := len(env.requests("delete", "jobs")); n != 30 {
		t.Errorf("%d DELETEs on a budget of 30", n)
	}
}

func TestObjectIsJudgedAgainAfterWaitingForItsTurn(t *testing.T) {
	env := newTestEnv(t, bare)
	// A worker waits for the end of a pause where it waits for the rate limit, and the test decides for how long.
	g, _ := env.replica("only", "--workers=1")
	g.awaitMetric(1, "gleaner_leader")
	env.must(env.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	job := env.createDue("marked", 1)[0]
	g.awaitMetric(1, "gleaner_objects", "action=delete")
	env.await("the worker to wait with the Job", func() bool {
		return g.metric("workqueue_longest_running_processor_seconds", "name=delete") > 0
	})
	env.must(env.annotate(job, "gleaner/keep", "true"))
	g.awaitMetric(1, "gleaner_objects", "reason=keep-mark")
	env.must(env.pause(""))
	env.awaitGone(env.createDue("next", 1)...)
	// The preconditions would save the Job too, so it is the request that must not be sent.
	if sent := env.requests("delete", "jobs/"+job.GetName()); len(sent) > 0 {
		t.Errorf("the Job that was marked meanwhile got %d DELETEs", len(sent))
	}
}

func TestRefusedDeletesStarveNothingAndSpendNoBudget(t *testing.T) {
	env := newTestEnv(t, bare)
	refused := env.createDue("refused", 20)
	env.forbid(func(r proxy.Request) bool { return r.Verb == "delete" && strings.HasPrefix(r.Name, "refused") })
	g := env.start("--workers=1", "--delete-rate=20", "--delete-budget=25")
	env.await("retries", func() bool {
		return g.metricOrZero("gleaner_deletion_errors_total", "kind=job", "code=403") > 30
	})
	env.awaitGone(env.createDue("allowed", 5)...)
	env.proxy.Set(nil)
	env.awaitGone(refused...)
}
