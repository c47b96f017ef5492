package integration

import (
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (env *testEnv) lease() f.Object {
	return f.Parse(
		"{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: gleaner, namespace: " + env.namespace + "}}")
}

// leaseAnnotation is empty if there is no Lease.
func (env *testEnv) leaseAnnotation(key string) string {
	lease, err := env.plane.Resource(env.lease()).Get(env.Context(), "gleaner", metav1.GetOptions{})
	if err != nil {
		return ""
	}
	return lease.GetAnnotations()[key]
}

func (env *testEnv) pause(value string) error {
	return env.annotate(env.lease(), "gleaner/paused", value)
}

func TestPauseStopsDeletesAndSurvivesFailover(t *testing.T) {
	env := newTestEnv(t, bare)
	first, firstProxy := env.replica("first")
	first.awaitMetric(1, "gleaner_leader")
	env.must(env.pause("true"))
	first.awaitMetric(1, "gleaner_paused")
	jobs := env.createDue("due", 3)
	first.awaitMetric(3, "gleaner_objects", "action=delete")
	env.assertContains(env.explain("job/due-000"), "deleting is paused")

	second, secondProxy := env.replica("second")
	first.stop()
	second.awaitMetric(3, "gleaner_objects", "action=delete")
	// Nothing shows that a worker has decided not to delete, so it is given the time to.
	time.Sleep(time.Second)
	sent := append(firstProxy.Requests(isDelete), secondProxy.Requests(isDelete)...)
	if len(sent) > 0 || second.metric("gleaner_paused") != 1 {
		t.Errorf("while paused: %v", sent)
	}
	env.must(env.pause(""))
	env.awaitGone(jobs...)
	second.awaitMetric(0, "gleaner_paused")
}

func TestPauseStopsADeletionThatIsBeingConfirmed(t *testing.T) {
	env := newTestEnv(t, bare)
	g, _ := env.replica("only")
	check := env.holdFirst(func(r proxy.Request) bool { return r.Is("jobs", "get") })
	service := env.create(f.Service("train"))
	check.awaitHeld()
	g.awaitMetric(1, "gleaner_budget_spent")
	env.must(env.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	check.release()
	env.assertStayUntil("the intent to be given up", g.exports(0, "gleaner_budget_spent"), service)
}

func TestPauseThatIsMisspeltOrWhoseLeaseIsDeletedHolds(t *testing.T) {
	env := newTestEnv(t, bare)
	g, _ := env.replica("only")
	g.awaitMetric(1, "gleaner_leader")
	env.must(env.annotate(env.lease(), "gleaner/pause", "true"))
	g.awaitLog("paused: the Lease has a key that looks like gleaner/paused")
	jobs := env.createDue("due", 1)

	env.delete(env.lease())
	g.awaitLog("paused: the Lease was deleted")
	env.await("a new Lease that is paused", func() bool { return env.leaseAnnotation("gleaner/paused") == "true" })
	env.assertStay(jobs...)
	env.must(env.pause(""))
	env.awaitGone(jobs...)
}

func TestPauseSurvivesALeaseThatSomeoneReplaces(t *testing.T) {
	env := newTestEnv(t, bare)
	g, _ := env.replica("only")
	g.awaitMetric(1, "gleaner_leader")
	env.must(env.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	g.Signal(syscall.SIGSTOP)
	env.delete(env.lease())
	env.create(env.lease())
	g.Signal(syscall.SIGCONT)
	resumed := g.hasLogged(1, "resumed")
	env.await("the new Lease to be paused", func() bool {
		return env.leaseAnnotation("gleaner/paused") == "true" || resumed()
	})
	if resumed() {
		t.Error("gleaner resumed")
	}
}
