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

func TestFaultOneNamespaceCannotBeWatched(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	other := exp.namespace + "-other"
	exp.must(exp.plane.Create(t.Context(), f.Namespace(other)))
	g := exp.start("--namespace", other)
	exp.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Namespace == other && r.Is("jobs", "list", "watch") {
			proxy.Fail(w, 403, metav1.StatusReasonForbidden)
			return
		}
		forward(w)
	})
	exp.proxy.Disconnect()
	exp.await("a refusal", func() bool {
		return slices.ContainsFunc(g.logs("cannot list and watch"), func(l logLine) bool { return strings.Contains(l.Error, "refused by the test's proxy") })
	})
	unwatched := exp.create(f.In(other, f.Service("train")))
	g.awaitMetric(1, "gleaner_objects", "namespace="+other, "action=delete")
	exp.fill("x", 2)
	exp.awaitGone(exp.gone...)
	exp.assertStay(append(exp.kept, unwatched)...)
	g.awaitMetric(0, "gleaner_watch_up", "kind=job")

	// A restart spares the test the backoffs that have built up.
	g.stop()
	exp.proxy.Set(nil)
	exp.start("--namespace", other)
	exp.awaitGone(unwatched)
}

func TestFaultResourceVersionExpires(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	replaced, service := exp.create(f.Succeeded("replaced", time.Now())), exp.create(f.Service("replaced"))
	g := exp.start()
	var away atomic.Bool
	away.Store(true)
	exp.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if away.Load() && r.Is(r.Resource, "watch", "list") {
			proxy.Fail(w, 410, metav1.StatusReasonExpired)
			return
		}
		forward(w)
	})
	exp.proxy.Disconnect()
	g.awaitMetric(0, "gleaner_watch_up")
	exp.delete(replaced)
	exp.stays(f.Job("replaced"))
	exp.kept = append(exp.kept, service)
	exp.fill("x", 2)
	away.Store(false)
	exp.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_objects", "kind=job", "action=wait")
}
