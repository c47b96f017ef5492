package integration

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/proxy"
)

// replica starts gleaner with leader election, and with its own store and proxy.
func (env *testEnv) replica(name string, flags ...string) (*gleaner, *proxy.Proxy) {
	env.connect()
	env.store = filepath.Join(env.dir, name+".db")
	return env.start(slices.Concat([]string{
		"--leader-elect", "--leader-elect-resource-namespace", env.namespace,
		"--leader-elect-lease-duration=9s", "--leader-elect-renew-deadline=7s", "--leader-elect-retry-period=500ms",
	}, flags)...), env.proxy
}

func isDelete(r proxy.Request) bool { return r.Verb == "delete" }

func TestOneOfTwoReplicasDeletesAndTheOtherTakesOver(t *testing.T) {
	env := newTestEnv(t, bare)
	first, _ := env.replica("first")
	first.awaitMetric(1, "gleaner_leader")
	second, secondProxy := env.replica("second")
	env.awaitGone(env.createDue("early", 5)...)
	sent := secondProxy.Requests(func(r proxy.Request) bool { return isDelete(r) || r.Verb == "watch" })
	if len(sent) > 0 || second.metric("gleaner_leader") != 0 {
		t.Errorf("the standby acted as a leader: %v", sent)
	}
	if opened, _ := filepath.Glob(env.store); len(opened) > 0 {
		t.Error("the standby opened its store")
	}

	first.Kill()
	env.awaitGone(env.createDue("late", 5)...)
	second.awaitMetric(5, "gleaner_deletions_total")

	second.stop()
	lease, err := env.plane.Client.CoordinationV1().Leases(env.namespace).Get(t.Context(), "gleaner", metav1.GetOptions{})
	env.must(err)
	if holder := *lease.Spec.HolderIdentity; holder != "" {
		t.Errorf("after SIGTERM the Lease is still held by %s", holder)
	}
}

func TestLeaderCutOffFromItsLeaseStopsBeforeItsSuccessorStarts(t *testing.T) {
	env := newTestEnv(t, bare)
	jobs := env.createDue("due", 80)
	first, firstProxy := env.replica("first", "--delete-rate=2")
	first.awaitLog("deleted")
	_, secondProxy := env.replica("second")
	firstProxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Resource == "leases" {
			proxy.Hang(r)
			return
		}
		forward(w)
	})
	first.awaitExit(1)
	env.assertContains(first.Output(), "lost Lease "+env.namespace+"/gleaner")
	env.awaitGone(jobs...)

	old, successor := firstProxy.Requests(isDelete), secondProxy.Requests(isDelete)
	if last := old[len(old)-1].At; len(successor) == 0 || last.After(successor[0].At) {
		t.Errorf("the old leader deleted until %v; its successor sent %d DELETEs", last, len(successor))
	}
}
