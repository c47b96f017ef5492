package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (s *scene) markNamespace(key, value string) {
	s.Helper()
	s.must(s.annotate(f.Namespace(s.namespace), "gleaner/"+key, value))
}

func (s *scene) actWithRolesAlone() {
	s.actAs("get,list,watch,delete jobs,services,endpointslices", "list pods", "get namespaces")
}

func TestNamespaceMarksTakeEffect(t *testing.T) {
	for _, mode := range []string{"watched", "Roles alone"} {
		t.Run(mode, func(t *testing.T) {
			s := newScene(t, bare)
			if mode != "watched" {
				s.actWithRolesAlone()
			}
			s.markNamespace("succeeded-ttl", "1h")
			s.markNamespace("failed-ttl", "a week")
			broken := s.create(f.Failed("broken", longAgo))
			g := s.start()
			s.awaitGone(s.create(f.Succeeded("short-lived", time.Now().Add(-2*time.Hour))))
			s.assertStay(broken)
			s.markNamespace("failed-ttl", "1w")
			s.awaitGone(broken)

			s.markNamespace("keep", "true")
			// With Roles alone, one read of the Namespace serves for 5 s.
			time.Sleep(5 * time.Second)
			due := s.createDue("due", 3)
			g.awaitMetric(3, "gleaner_objects", "reason=keep-mark")
			s.assertStay(due...)
			s.markNamespace("keep", "")
			s.awaitGone(due...)
			if polled := len(s.requests("get", "namespaces")) > 0; polled != (mode != "watched") {
				t.Errorf("the Namespace was read: %v", polled)
			}
		})
	}
}

func TestPlanReadsANamespaceThatItMayListButNotGet(t *testing.T) {
	s := newScene(t, bare)
	s.markNamespace("keep", "true")
	s.createDue("due", 1)
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("namespaces", "get") {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	if verdict := s.plan()["job/due-000"]; verdict != "keep keep-mark" {
		t.Errorf("got %q", verdict)
	}
}

func TestUnreadableNamespaceKeepsEverything(t *testing.T) {
	s := newScene(t, bare)
	s.actWithRolesAlone()
	g := s.start()
	s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "namespaces" {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	time.Sleep(5 * time.Second)
	due := s.createDue("due", 1)
	s.await("two failures", func() bool { return g.metric("gleaner_confirmation_errors_total") >= 2 || s.get(due[0]) == nil })
	s.assertStay(due...)
	s.proxy.Set(nil)
	s.awaitGone(due...)
}

func TestKeepLastWithATTLOf0IsAHistoryLimit(t *testing.T) {
	s := newScene(t, bare)
	run := func(n int) f.Object {
		return s.create(f.Labelled(f.Succeeded(fmt.Sprint("run-", 9-n), longAgo.Add(time.Duration(n)*time.Hour)), "pipeline", "nightly"))
	}
	runs := []f.Object{run(0), run(1), run(2)}
	failure := s.create(f.Labelled(f.Failed("failure", longAgo), "pipeline", "nightly"))
	g := s.start("--keep-last=2", "--group-by=pipeline", "--succeeded-ttl=0", "--failed-ttl=0")
	s.awaitGone(runs[0])
	g.awaitMetric(3, "gleaner_objects", "reason=keep-last")

	runs = append(runs, run(3))
	s.awaitGone(runs[1])
	s.outlastGrace()
	s.assertStay(runs[2], runs[3], failure)
}
