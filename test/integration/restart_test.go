package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// recordOrphans runs gleaner until it has the scene's n orphans on disk, and kills it.
func (s *scene) recordOrphans(n int) {
	g := s.start("--orphan-grace=1h")
	g.awaitMetric(n, "gleaner_objects", "action=wait")
	// A Job is deleted only after a write to the store, which holds all that was staged before.
	s.awaitGone(s.createDue("flush", 1)...)
	g.Kill()
}

func TestOrphanGoesAtItsFirstDeadlineAfterKill(t *testing.T) {
	s := newScene(t, bare)
	service := s.create(fixture.Service("train"))
	s.recordOrphans(1)
	first := s.records()["service/train"].Since
	time.Sleep(2 * time.Second)

	g := s.start("--orphan-grace=8s")
	s.awaitGone(service)
	g.awaitMetric(1, "gleaner_deletions_total", "kind=service")
	for _, line := range g.logs("deleted") {
		if line.Kind == "service" && line.Since != first.UTC().Format(time.RFC3339) {
			t.Errorf("the grace counted from %s, and the orphan was first seen at %v", line.Since, first)
		}
	}
	if at := s.requests("delete", "services")[0].At; at.Before(first.Add(8 * time.Second)) {
		t.Errorf("it went %v after it was first seen", at.Sub(first))
	}
}

func TestChangesWhileDownRestartTheClock(t *testing.T) {
	s := newScene(t, bare)
	s.create(fixture.Service("same"))
	reselected, replaced, gone := s.create(fixture.Service("reselected")), s.create(fixture.Service("replaced")), s.create(fixture.Service("gone"))
	slice := s.create(fixture.Owned(fixture.Slice("used-abc", "used"), s.create(fixture.Service("used"))))
	s.recordOrphans(5)
	before := s.records()

	s.must(s.plane.Patch(t.Context(), reselected, `{"spec":{"selector":{"job-name":"other"}}}`))
	s.delete(gone)
	s.delete(replaced)
	s.create(fixture.Service("replaced"))
	s.must(s.plane.Patch(t.Context(), slice, `{"endpoints":[{"addresses":["10.1.0.1"]}]}`))
	s.must(s.plane.Patch(t.Context(), slice, `{"endpoints":[]}`))
	s.recordOrphans(4)

	restarted := map[string]bool{}
	for name, r := range s.records() {
		if r.Kind == "service" {
			restarted[r.Name] = !r.Since.Equal(before[name].Since)
		}
	}
	if diff := cmp.Diff(map[string]bool{"same": false, "reselected": true, "replaced": true, "used": true}, restarted); diff != "" {
		t.Error(diff)
	}
}

func TestWithoutTheJobListNoServiceGoesAndNoRecordIsDropped(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, proxy.Request){
		"hangs":     func(_ http.ResponseWriter, r proxy.Request) { proxy.Hang(r) },
		"forbidden": func(w http.ResponseWriter, _ proxy.Request) { proxy.Fail(w, 403, metav1.StatusReasonForbidden) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, bare)
			orphan := s.create(fixture.Service("orphan"))
			s.create(fixture.Succeeded("recent", time.Now()))
			s.recordOrphans(2)
			before := s.records()

			s.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				if r.Is("jobs", "list", "watch") {
					answer(w, r)
					return
				}
				forward(w)
			})
			g := s.launch()
			// A slice's rule does not read Jobs, so its deletion shows that a grace has passed.
			s.awaitGone(s.create(fixture.Slice("stray", "gone")))
			if health, ready := g.status("/healthz"), g.status("/readyz"); health != 200 || ready != 503 {
				t.Errorf("/healthz is %d and /readyz %d", health, ready)
			}
			g.stop()
			s.assertStay(orphan)
			after := s.records()
			for _, name := range []string{"service/orphan", "job/recent"} {
				if r, ok := after[name]; !ok || r != before[name] {
					t.Errorf("the record of %s went from %+v to %+v", name, before[name], r)
				}
			}
		})
	}
}

func TestLockedStoreIsNamed(t *testing.T) {
	s := newScene(t, bare)
	s.start()
	second := s.launch()
	second.awaitExit(1)
	s.assertContains(second.Output(), s.store+": locked by another process", "--store")
}

func TestDamagedStoreIsMovedAsideAndClocksRestart(t *testing.T) {
	s := newScene(t, bare)
	service := s.create(fixture.Service("train"))
	s.recordOrphans(1)
	s.must(os.Truncate(s.store, 3*4096))
	time.Sleep(grace)

	restarted := time.Now()
	g := s.start()
	g.awaitLog("the store is damaged")
	s.awaitGone(service)
	if waited := s.requests("delete", "services")[0].At.Sub(restarted); waited < grace {
		t.Errorf("the Service went %v after the restart", waited)
	}
	if aside, _ := filepath.Glob(s.store + ".damaged-*"); len(aside) != 1 {
		t.Errorf("files moved aside: %v", aside)
	}
	g.awaitMetric(1, "gleaner_store_resets_total")
}
