package integration

import (
	"fmt"
	"testing"
	"time"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (env *testEnv) markNamespace(key, value string) {
	env.Helper()
	env.must(env.annotate(f.Namespace(env.namespace), "gleaner/"+key, value))
}

func (env *testEnv) actWithRolesAlone() {
	env.actAs(guardRights, "get,delete jobs,services,endpointslices", "get namespaces")
}

func TestNamespaceMarksTakeEffect(t *testing.T) {
	for _, mode := range []string{"watched", "Roles alone"} {
		t.Run(mode, func(t *testing.T) {
			env := newTestEnv(t, bare)
			if mode != "watched" {
				env.actWithRolesAlone()
			}
			env.markNamespace("succeeded-ttl", "1h")
			env.markNamespace("failed-ttl", "a week")
			broken := env.create(f.Failed("broken", longAgo))
			g := env.start()
			env.awaitGone(env.create(f.Succeeded("short-lived", time.Now().Add(-2*time.Hour))))
			env.assertStay(broken)
			env.markNamespace("failed-ttl", "1w")
			env.awaitGone(broken)

			env.markNamespace("keep", "true")
			// With only Roles, gleaner cannot watch the Namespace, and reuses each read of it for 5 seconds.
			time.Sleep(5 * time.Second)
			due := env.createDue("due", 3)
			g.awaitMetric(3, "gleaner_objects", "reason=keep-mark")
			env.assertStay(due...)
			env.markNamespace("keep", "")
			env.awaitGone(due...)
			if polled := len(env.requests("watch", "namespaces")) == 0; polled != (mode != "watched") {
				t.Errorf("the Namespace was polled: %v", polled)
			}
		})
	}
}

func TestPlanReadsANamespaceThatItMayListButNotGet(t *testing.T) {
	env := newTestEnv(t, bare)
	env.markNamespace("keep", "true")
	env.createDue("due", 1)
	env.forbid(func(r proxy.Request) bool { return r.Is("namespaces", "get") })
	if verdict := env.plan()["job/due-000"]; verdict != "keep keep-mark" {
		t.Errorf("got %q", verdict)
	}
}

func TestUnreadableNamespaceKeepsEverything(t *testing.T) {
	env := newTestEnv(t, bare)
	env.actWithRolesAlone()
	g := env.start()
	env.forbid(func(r proxy.Request) bool { return r.Resource == "namespaces" })
	// gleaner reuses each read of the Namespace for 5 seconds.
	time.Sleep(5 * time.Second)
	due := env.createDue("due", 1)
	failedTwice := func() bool { return g.metricOrZero("gleaner_confirmation_errors_total") >= 2 }
	env.assertStayUntil("two failures", failedTwice, due...)
	env.proxy.Set(nil)
	env.awaitGone(due...)
}

func TestKeepLastWithATTLOf0IsAHistoryLimit(t *testing.T) {
	env := newTestEnv(t, bare)
	run := func(n int) f.Object {
		return env.create(f.Labelled(f.Succeeded(fmt.Sprint("run-", 9-n), longAgo.Add(time.Duration(n)*time.Hour)),
			"pipeline", "nightly"))
	}
	runs := []f.Object{run(0), run(1), run(2)}
	failure := env.create(f.Labelled(f.Failed("failure", longAgo), "pipeline", "nightly"))
	g := env.start("--keep-last=2", "--group-by=pipeline", "--succeeded-ttl=0", "--failed-ttl=0")
	env.awaitGone(runs[0])
	g.awaitMetric(3, "gleaner_objects", "reason=keep-last")

	runs = append(runs, run(3))
	env.awaitGone(runs[1])
	env.outlastGrace()
	env.assertStay(runs[2], runs[3], failure)
}
