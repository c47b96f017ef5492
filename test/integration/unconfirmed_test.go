package integration

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"gleaner/test/proxy"
)

// loseFirstReply forwards the first DELETE to the API server, but drops the response.
// It aborts the request when release is closed, which leaves gleaner with an unconfirmed DELETE.
func (env *testEnv) loseFirstReply(release <-chan struct{}) {
	var first sync.Once
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		lose := false
		if isDelete(r) {
			first.Do(func() { lose = true })
		}
		if !lose {
			forward(w)
			return
		}
		forward(httptest.NewRecorder())
		select {
		case <-release:
		case <-r.HTTP.Context().Done():
		}
		panic(http.ErrAbortHandler)
	})
}

// In both tests the only worker is blocked on the second Job, so gleaner must resolve the
// unconfirmed DELETE of the first Job without that worker.

func TestLostReplyIsSettledDuringAPause(t *testing.T) {
	env := newTestEnv(t, bare)
	g, _ := env.replica("only", "--workers=1")
	paused := make(chan struct{})
	env.loseFirstReply(paused)
	// The second Job is created later, because two that are due together may go in either order.
	env.awaitGone(env.createDue("first", 1)[0])
	second := env.createDue("second", 1)[0]
	env.must(env.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	close(paused)

	env.assertEventually("the first DELETE to be settled", g.exports(1, "gleaner_deletions_total"))
	env.assertStored([]string{"job/first-000"}, "history")
	env.assertStay(second)
}

func TestLostReplyIsSettledWithTheBudgetSpent(t *testing.T) {
	env := newTestEnv(t, bare)
	atOnce := make(chan struct{})
	close(atOnce)
	env.loseFirstReply(atOnce)
	jobs := env.createDue("due", 2)
	g := env.launch("--once", "--workers=1", "--delete-budget=1")
	g.awaitExit(0)
	env.assertContains(g.Output(), "Deleted 1 (job 1), 0 failed", "--delete-budget is spent, with 1 left")
	// Both Jobs are due at the start, so either may be the first.
	if (env.get(jobs[0]) == nil) == (env.get(jobs[1]) == nil) {
		t.Error("the budget allows exactly one of the two Jobs to go")
	}
}
