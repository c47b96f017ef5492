package integration

import (
	"net/http"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (s *scene) pause(value string) error {
	return s.annotate(f.Parse("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: gleaner, namespace: "+s.namespace+"}}"), "gleaner/paused", value)
}

func TestPauseStopsDeletesAndSurvivesFailover(t *testing.T) {
	s := newScene(t, bare)
	first, firstProxy := s.replica("first")
	first.awaitMetric(1, "gleaner_leader")
	s.must(s.pause("true"))
	first.awaitMetric(1, "gleaner_paused")
	jobs := s.createDue("due", 3)
	first.awaitMetric(3, "gleaner_objects", "action=delete")
	s.assertContains(s.explain("job/due-000"), "deleting is paused")

	second, secondProxy := s.replica("second")
	first.stop()
	second.awaitMetric(3, "gleaner_objects", "action=delete")
	time.Sleep(time.Second)
	if sent := append(firstProxy.Requests(isDelete), secondProxy.Requests(isDelete)...); len(sent) > 0 || second.metric("gleaner_paused") != 1 {
		t.Errorf("while paused: %v", sent)
	}
	s.must(s.pause(""))
	s.awaitGone(jobs...)
	second.awaitMetric(0, "gleaner_paused")
}

func TestPauseStopsADeletionThatIsBeingConfirmed(t *testing.T) {
	s := newScene(t, bare)
	g, _ := s.replica("only")
	confirming, paused := make(chan bool, 10), make(chan bool)
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "get") {
			confirming <- true
			<-paused
		}
		forward(w)
	})
	service := s.create(f.Service("train"))
	<-confirming
	s.must(s.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	close(paused)
	g.awaitMetric(0, "gleaner_budget_spent")
	s.assertStay(service)
}
