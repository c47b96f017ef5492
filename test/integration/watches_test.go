package integration

import (
	"fmt"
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
	exp.forbid(func(r proxy.Request) bool { return r.Namespace == other && r.Is("jobs", "list", "watch") })
	exp.proxy.Disconnect()
	exp.await("a refusal", func() bool {
		return slices.ContainsFunc(g.logs("cannot list and watch"), func(l logLine) bool {
			return strings.Contains(l.Error, "refused by the test's proxy")
		})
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
	for _, kind := range []string{"job", "service", "endpointslice"} {
		g.awaitMetric(0, "gleaner_watch_up", "kind="+kind)
	}
	exp.delete(replaced)
	exp.stays(f.Job("replaced"))
	exp.kept = append(exp.kept, service)
	exp.fill("x", 2)
	away.Store(false)
	exp.assertAllTrue(g)
	g.awaitMetric(0, "gleaner_objects", "kind=job", "action=wait")
}

func TestListOutlivesItsContinueToken(t *testing.T) {
	env := newTestEnv(t, bare)
	const jobs = 5
	env.createDue("job", jobs)
	// The proxy asks for small pages, and lets each token expire. Like an API server, it offers a
	// new token in its refusal.
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		query := r.HTTP.URL.Query()
		token, isOffered := strings.CutPrefix(query.Get("continue"), "offered-")
		if token != "" && !isOffered {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusGone)
			_, _ = fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired",
				"code": 410, "metadata": {"continue": "offered-%s"}}`, token)
			return
		}
		if r.Is("jobs", "list") {
			query.Set("limit", "2")
			query.Set("continue", token)
			r.HTTP.URL.RawQuery = query.Encode()
		}
		forward(w)
	})
	if verdicts := env.plan(); len(verdicts) != jobs {
		t.Errorf("the plan has %v", verdicts)
	}
	env.extraEnv = []string{"KUBE_FEATURE_WatchListClient=false"}
	env.start().awaitMetric(jobs, "gleaner_deletions_total")
}

func TestWholeBacklogGoesOnceAWatchIsBack(t *testing.T) {
	env := newTestEnv(t, bare)
	g := env.start()
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "services" {
			proxy.Fail(w, http.StatusServiceUnavailable, "")
		} else {
			forward(w)
		}
	})
	env.proxy.Disconnect()
	g.awaitMetric(0, "gleaner_watch_up", "kind=service")
	// These are more than gleaner retries one by one.
	jobs := env.createDue("job", 100)
	g.awaitMetric(len(jobs), "gleaner_objects", "action=delete")
	g.awaitMetric(0, "workqueue_depth", "name=delete")
	env.assertStay(jobs...)
	env.proxy.Set(nil)
	env.assertGo(jobs...)
}
