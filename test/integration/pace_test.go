package integration

import (
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestBacklogKeepsToPaceAndBudgetAcrossRestarts(t *testing.T) {
	s := newScene(t, bare)
	s.createDue("due", 60)
	launched := time.Now()
	g := s.start("--delete-rate=5", "--delete-budget=25")
	g.awaitMetric(25, "gleaner_deletions_total")
	for i, r := range s.requests("delete", "jobs") {
		if earliest := g.awaitLog("starting").Time.Add(time.Duration(i) * time.Second / 5); r.At.Before(earliest) {
			t.Fatalf("DELETE %d came %v after the start", i, r.At.Sub(launched))
		}
	}

	// Every worker now waits for budget, and neither health nor judging waits with them.
	if code := g.status("/healthz"); code != http.StatusOK {
		t.Errorf("/healthz is %d", code)
	}
	s.create(fixture.Job("running"))
	g.awaitMetric(1, "gleaner_objects", "reason=unfinished")
	g.awaitMetric(35, "gleaner_objects", "action=delete")
	g.Kill()

	g = s.start("--delete-budget=30")
	g.awaitMetric(30, "gleaner_objects", "action=delete")
	time.Sleep(2 * time.Second)
	if n := len(s.requests("delete", "jobs")); n != 30 {
		t.Errorf("%d DELETEs on a budget of 30", n)
	}
}

func TestObjectIsJudgedAgainAfterWaitingForItsTurn(t *testing.T) {
	s := newScene(t, bare)
	s.start("--delete-rate=0.2")
	s.awaitGone(s.createDue("first", 1)...)
	second := s.createDue("second", 1)[0]
	s.must(s.annotate(second, "gleaner/keep", "true"))
	s.awaitGone(s.createDue("third", 1)...)
	if s.assertStay(second); len(s.requests("delete", "jobs")) != 2 {
		t.Errorf("DELETEs: %v", s.requests("delete", "jobs"))
	}
}

func TestRefusedDeletesStarveNothingAndSpendNoBudget(t *testing.T) {
	s := newScene(t, bare)
	refused := s.createDue("refused", 20)
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Verb == "delete" && strings.HasPrefix(r.Name, "refused") {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	g := s.start("--workers=1", "--delete-rate=20", "--delete-budget=25")
	s.await("retries", func() bool { return g.metric("gleaner_deletion_errors_total", "kind=job", "code=403") > 30 })
	s.awaitGone(s.createDue("allowed", 5)...)
	s.proxy.Set(nil)
	s.awaitGone(refused...)
}
