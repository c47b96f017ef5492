package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	f "gleaner/test/fixture"
	"gleaner/test/proxy"
)

func TestNamespaceThatIsMarkedWhileItsWatchStallsKeeps(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("namespaces")
	env.start()
	stalled.Store(true)
	env.markNamespace("keep", "true")
	due := env.createDue("due", 1)
	readThrice := func() bool { return len(env.proxy.Requests(isLiveReadOfNamespace)) >= 3 }
	env.assertStayUntil("several reads of the Namespace", readThrice, due...)
}

func TestJobThatTheCacheHasNotSeenSavesItsSubdomain(t *testing.T) {
	env := newTestEnv(t, bare)
	stalled := env.stallWatches("jobs")
	g := env.start()
	stalled.Store(true)
	env.create(f.IndexedJob("next", "dns"))
	service := env.create(f.Of("gone", f.Selecting("dns", "app", "train")))
	g.assertSavedByLiveCheck(service)
}

func TestOrphanIsWatchedAfterAStartBeforeItGoes(t *testing.T) {
	const grace = 8 * time.Second
	env := newTestEnv(t, bare)
	claim, flags := env.create(f.Of("nightly", f.Claim("data"))), []string{"--kinds=pvc", "--orphan-grace", grace.String()}
	g := env.start(flags...)
	g.awaitMetric(1, "gleaner_objects", "action=wait")
	g.stop()
	time.Sleep(grace)
	started := time.Now()
	env.start(flags...)
	env.awaitGone(claim)
	if watched := env.requests("delete", "persistentvolumeclaims")[0].At.Sub(started); watched < grace/4 {
		t.Errorf("the claim went %v after the start", watched)
	}
}

func TestWebhookThatDeniesWith404IsNoProofOfAbsence(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	job := exp.goes(f.Succeeded("due", longAgo))
	exp.failFirstOfEach(func(w http.ResponseWriter, _ proxy.Request, _ func(http.ResponseWriter)) {
		// The API server passes a webhook's code, reason and details on, and puts its own words in front of the message.
		status := apierrors.NewNotFound(schema.GroupResource{Group: "batch", Resource: "jobs"}, job.GetName()).ErrStatus
		status.APIVersion, status.Kind = "v1", "Status"
		status.Message = `admission webhook "a.example.com" denied the request: ` + status.Message
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusNotFound)
		_ = json.NewEncoder(w).Encode(status)
	}, "delete")
	g := exp.start()
	exp.assertAllTrue(g)
	g.awaitMetric(1, "gleaner_deletion_errors_total", "code=404")
}

func TestOneStoreKeepsTwoClustersApart(t *testing.T) {
	first := newTestEnv(t, bare)
	second := *first
	var err error
	second.plane, err = private(t)()
	first.must(err)
	second.connect()
	first.must(second.plane.Create(t.Context(), f.Namespace(second.namespace)))
	for round := range 2 {
		for i, env := range []*testEnv{first, &second} {
			// Each run reaches its cluster at a new address, which must not make it another cluster.
			env.connect()
			name := fmt.Sprint("cluster-", i)
			if round == 0 {
				env.create(f.Service(name))
				env.create(f.Succeeded(name, longAgo))
			}
			g := env.start("--orphan-grace=1h", "--delete-budget=1")
			g.awaitMetric(1, "gleaner_budget_spent")
			env.await("the history", func() bool { return len(env.stored("history")) > 0 })
			env.assertStored([]string{"job/" + name}, "history")
			g.awaitMetric(1, "gleaner_objects", "kind=service", "action=wait")
			g.stop()
			env.assertStored([]string{"job/" + name}, "history")
			env.assertStored([]string{"service/" + name}, "pending")
		}
	}
	if files, _ := filepath.Glob(first.store + "*.cluster"); len(files) != 2 {
		t.Errorf("the clusters are %v", files)
	}
}

func TestSlowJobListDoesNotOutlastThePodList(t *testing.T) {
	env := newTestEnv(t, bare)
	service := env.create(f.Selecting("train", "controller-uid", "gone"))
	env.proxy.Set(func(w http.ResponseWriter, r proxy.Request, forward func(http.ResponseWriter)) {
		if r.Is("jobs", "list") {
			time.Sleep(5500 * time.Millisecond)
		}
		forward(w)
	})
	env.start()
	env.awaitGone(service)
}

func TestPendingFailsWhereNoLeaderAnswers(t *testing.T) {
	env := newTestEnv(t, bare)
	former, _ := env.replica("former")
	former.awaitMetric(1, "gleaner_leader")
	leader, _ := env.replica("leader")
	former.stop()
	leader.awaitMetric(1, "gleaner_leader")
	env.store = filepath.Join(env.dir, "former.db")
	_, warning, _ := env.command("pending", "--store", env.store)
	env.assertContains(warning, "no daemon answers")

	env.replica("former")
	env.await("the standby to refuse", func() bool {
		_, _, code := env.command("pending", "--store", env.store)
		return code != 0
	})
	env.assertFails(1, "this replica is a standby", "pending", "--store", env.store)
}
