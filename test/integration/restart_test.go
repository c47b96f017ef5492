package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// recordOrphans runs gleaner until its store holds the test's n waiting objects, and then kills gleaner.
func (env *testEnv) recordOrphans(n int) {
	g := env.start("--orphan-grace=1h")
	g.awaitMetric(n, "gleaner_objects", "action=wait")
	// Force a flush: gleaner writes the store before it deletes a Job, and that write includes every earlier change.
	env.awaitGone(env.createDue("flush", 1)...)
	g.Kill()
}

func TestOrphanGoesAtItsFirstDeadlineAfterKill(t *testing.T) {
	env := newTestEnv(t, bare)
	service := env.create(fixture.Service("train"))
	env.recordOrphans(1)
	first := env.records()["service/train"].Since
	// A grace period that started afresh would now show another second.
	time.Sleep(2 * time.Second)

	g := env.start("--orphan-grace=8s")
	env.awaitGone(service)
	g.awaitMetric(1, "gleaner_deletions_total", "kind=service")
	env.await("its log line", func() bool { return slices.Contains(g.logged("deleted"), "service/train") })
	for _, line := range g.logs("deleted") {
		if line.Kind == "service" && line.Since != first.UTC().Format(time.RFC3339) {
			t.Errorf("the grace counted from %s, and the orphan was first seen at %v", line.Since, first)
		}
	}
	if at := env.requests("delete", "services")[0].At; at.Before(first.Add(8 * time.Second)) {
		t.Errorf("the Service was deleted %v after it was first seen", at.Sub(first))
	}
}

func TestChangesWhileDownRestartTheClock(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(fixture.Service("same"))
	reselected := env.create(fixture.Service("reselected"))
	replaced := env.create(fixture.Service("replaced"))
	gone := env.create(fixture.Service("gone"))
	slice := env.create(fixture.Owned(fixture.Slice("used-abc", "used"), env.create(fixture.Service("used"))))
	env.recordOrphans(5)
	before := env.records()

	env.must(env.plane.Patch(t.Context(), reselected, `{"spec":{"selector":{"job-name":"other"}}}`))
	env.delete(gone)
	env.delete(replaced)
	env.create(fixture.Service("replaced"))
	env.must(env.plane.Patch(t.Context(), slice, `{"endpoints":[{"addresses":["10.1.0.1"]}]}`))
	env.must(env.plane.Patch(t.Context(), slice, `{"endpoints":[]}`))
	env.recordOrphans(4)

	restarted := map[string]bool{}
	for name, r := range env.records() {
		if r.Kind == "service" {
			restarted[r.Name] = !r.Since.Equal(before[name].Since)
		}
	}
	diff := cmp.Diff(map[string]bool{"same": false, "reselected": true, "replaced": true, "used": true}, restarted)
	if diff != "" {
		t.Error(diff)
	}
}

func TestWithoutTheJobListNoServiceGoesAndNoRecordIsDropped(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, proxy.Request){
		"hangs":     func(_ http.ResponseWriter, r proxy.Request) { proxy.Hang(r) },
		"forbidden": func(w http.ResponseWriter, _ proxy.Request) { proxy.Fail(w, 403, metav1.StatusReasonForbidden) },
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, bare)
			orphan := env.create(fixture.Service("orphan"))
			env.create(fixture.Succeeded("recent", time.Now()))
			env.recordOrphans(2)
			before := env.records()

			env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
				if r.Is("jobs", "list", "watch") {
					answer(w, r)
					return
				}
				forward(w)
			})
			g := env.launch()
			// The EndpointSlice rule does not need the Job cache, so the deletion of this slice shows that
			// a grace period has passed.
			env.awaitGone(env.create(fixture.Slice("stray", "gone")))
			if health, ready := g.status("/healthz"), g.status("/readyz"); health != 200 || ready != 503 {
				t.Errorf("/healthz is %d and /readyz %d", health, ready)
			}
			g.stop()
			env.assertStay(orphan)
			after := env.records()
			for _, name := range []string{"service/orphan", "job/recent"} {
				if r, ok := after[name]; !ok || r != before[name] {
					t.Errorf("the record of %s went from %+v to %+v", name, before[name], r)
				}
			}
		})
	}
}

func TestLockedStoreIsNamed(t *testing.T) {
	env := newTestEnv(t, bare)
	env.start()
	second := env.launch()
	second.awaitExit(1)
	env.assertContains(second.Output(), env.store+": locked by another process", "--store")
}

func TestDamagedStoreIsMovedAsideAndClocksRestart(t *testing.T) {
	env := newTestEnv(t, bare)
	service := env.create(fixture.Service("train"))
	env.recordOrphans(1)
	env.must(os.Truncate(env.store, 3*4096))
	time.Sleep(grace)

	restarted := time.Now()
	g := env.start()
	g.awaitLog("the store is damaged")
	env.awaitGone(service)
	if waited := env.requests("delete", "services")[0].At.Sub(restarted); waited < grace {
		t.Errorf("the Service went %v after the restart", waited)
	}
	if aside, _ := filepath.Glob(env.store + ".damaged-*"); len(aside) != 1 {
		t.Errorf("files moved aside: %v", aside)
	}
	g.awaitMetric(1, "gleaner_store_resets_total")
}
