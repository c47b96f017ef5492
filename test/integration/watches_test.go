package integration

import (
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestFaultWatchStallsInSilence(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	var opened, stalledUpTo atomic.Int32
	c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "watch") {
			n := opened.Add(1)
			w = proxy.Muted(w, func() bool { return n <= stalledUpTo.Load() })
		}
		forward(w)
	})
	g := c.start()
	c.await("the watch", func() bool { return g.metric("gleaner_watch_up", "kind=job") == 1 })
	stalledUpTo.Store(opened.Load())
	c.fill("x", 2)
	time.Sleep(45 * time.Second)
	c.assertAllTrue(g)
	g.awaitMetric(1, "gleaner_watch_errors_total", "kind=job")
}

func TestFaultEachWatchEndsHavingSaidNothing(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	g := c.start()
	var emptied atomic.Bool
	c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if !r.Is("jobs", "watch") || r.HTTP.URL.Query().Has("sendInitialEvents") {
			forward(w)
			return
		}
		emptied.Store(true)
		// client-go resumes a watch that lasted over a second, and reports no failure.
		w.Header().Set("Content-Type", "application/json")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(2 * time.Second)
	})
	// The watch that is open is a real one. If it is cut before its first second is over, a list follows.
	c.await("an empty watch", func() bool {
		if emptied.Load() {
			return true
		}
		time.Sleep(2 * time.Second)
		if !emptied.Load() {
			c.proxy.Disconnect()
		}
		return false
	})
	c.fill("x", 2)
	time.Sleep(60 * time.Second)
	c.assertAllTrue(g)
	g.awaitMetric(1, "gleaner_watch_up", "kind=job")
}

func TestFaultOneNamespaceCannotBeWatched(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	other := c.namespace + "-other"
	c.must(c.plane.Create(t.Context(), f.Namespace(other)))
	g := c.start("--namespace", other)
	c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Namespace == other && r.Is("jobs", "list", "watch") {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	c.proxy.Disconnect()
	c.await("a refusal", func() bool {
		return slices.ContainsFunc(g.logs("cannot list and watch"), func(l logLine) bool { return strings.Contains(l.Error, "refused by the test's proxy") })
	})
	unwatched := c.create(f.In(other, f.Service("train")))
	g.awaitMetric(1, "gleaner_objects", "namespace="+other, "action=delete")
	c.fill("x", 2)
	c.awaitGone(c.gone...)
	c.assertStay(append(c.kept, unwatched)...)
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")

	// A restart spares the test the backoffs that have built up.
	g.stop()
	c.proxy.Set(nil)
	c.start("--namespace", other)
	c.awaitGone(unwatched)
}

func TestFaultResourceVersionExpires(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	replaced, service := c.create(f.Succeeded("replaced", time.Now())), c.create(f.Service("replaced"))
	g := c.start()
	var away atomic.Bool
	away.Store(true)
	c.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if away.Load() && r.Is(r.Resource, "watch", "list") {
			proxy.Fail(w, 410, metav1.StatusReasonExpired)
			return
		}
		forward(w)
	})
	c.proxy.Disconnect()
	g.awaitMetric(0, "gleaner_watch_up")
	c.delete(replaced)
	c.stays(f.Job("replaced"))
	c.kept = append(c.kept, service)
	c.fill("x", 2)
	away.Store(false)
	c.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_objects", "kind=job", "action=wait")
}
