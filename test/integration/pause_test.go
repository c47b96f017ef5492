package integration

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func (env *testEnv) lease() f.Object {
	return f.Parse("{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: gleaner, namespace: " + env.namespace + "}}")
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
	time.Sleep(time.Second)
	if sent := append(firstProxy.Requests(isDelete), secondProxy.Requests(isDelete)...); len(sent) > 0 || second.metric("gleaner_paused") != 1 {
		t.Errorf("while paused: %v", sent)
	}
	env.must(env.pause(""))
	env.awaitGone(jobs...)
	second.awaitMetric(0, "gleaner_paused")
}

func TestPauseStopsADeletionThatIsBeingConfirmed(t *testing.T) {
	env := newTestEnv(t, bare)
	g, _ := env.replica("only")
	verifying, paused := make(chan bool, 10), make(chan bool)
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "get") {
			verifying <- true
			<-paused
		}
		forward(w)
	})
	service := env.create(f.Service("train"))
	<-verifying
	env.must(env.pause("true"))
	g.awaitMetric(1, "gleaner_paused")
	close(paused)
	g.awaitMetric(0, "gleaner_budget_spent")
	env.assertStay(service)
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
	env.await("the new Lease to be paused", func() bool { return env.leaseAnnotation("gleaner/paused") == "true" })
	if len(g.logs("resumed")) > 0 {
		t.Error("gleaner resumed")
	}
}
