package integration

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"gleaner/test/proxy"
)

// loseFirstReply lets the first DELETE take effect, and cuts its connection once release is closed.
func (s *scene) loseFirstReply(release <-chan struct{}) {
	var first sync.Once
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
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

// In both tests the only worker waits with the second Job, and so cannot come back to the first.

func TestLostReplyIsSettledDuringAPause(t *testing.T) {
	s := newScene(t, bare)
	g, _ := s.replica("only", "--workers=1")
	paused := make(chan struct{})
	s.loseFirstReply(paused)
	jobs := s.createDue("due", 2)
	s.awaitGone(jobs[0])
	s.must(s.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	close(paused)

	g.awaitMetric(1, "gleaner_deletions_total")
	s.assertStored([]string{"job/due-000"}, "history")
	s.assertStay(jobs[1])
}

func TestLostReplyIsSettledWithTheBudgetSpent(t *testing.T) {
	s := newScene(t, bare)
	atOnce := make(chan struct{})
	close(atOnce)
	s.loseFirstReply(atOnce)
	jobs := s.createDue("due", 2)
	g := s.launch("--once", "--workers=1", "--delete-budget=1")
	g.awaitExit(0)
	s.assertContains(g.Output(), "Deleted 1 (job 1), 0 failed", "--delete-budget is spent, with 1 left")
	s.assertStay(jobs[1])
}
