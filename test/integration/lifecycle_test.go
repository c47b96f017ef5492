package integration

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"gleaner/test/fixture"
	"gleaner/test/proxy"
)

// awaitSlice waits for the EndpointSlice controller to create a slice for the Service, and returns the slice.
func (env *testEnv) awaitSlice(service fixture.Object) (slice fixture.Object) {
	env.Helper()
	env.await("a slice of "+service.GetName(), func() bool {
		list, err := env.plane.Client.DiscoveryV1().EndpointSlices(env.namespace).List(env.Context(), metav1.ListOptions{
			LabelSelector: "kubernetes.io/service-name=" + service.GetName(),
		})
		env.must(err)
		if len(list.Items) > 0 {
			slice = &list.Items[0]
		}
		return slice != nil
	})
	return slice
}

func TestJobGoesWithItsPodsAndItsServiceFollowsAfterTheGrace(t *testing.T) {
	env := newTestEnv(t, withControllers)
	job := env.create(fixture.Succeeded("train", longAgo))
	pod := env.create(fixture.Owned(fixture.FinishedPod("train-0", "train", longAgo), job))
	service := env.create(fixture.Service("train"))
	slice := env.awaitSlice(service)
	cron := env.create(fixture.CronJob("nightly"))
	stay := []fixture.Object{
		env.create(fixture.Job("running")),
		env.create(fixture.Service("running")),
		env.create(fixture.Succeeded("recent", time.Now())),
		env.create(fixture.Failed("failed", time.Now().Add(-48*time.Hour))),
		env.create(fixture.Owned(fixture.Succeeded("nightly-1", longAgo), cron)),
		env.create(fixture.Annotated(fixture.Succeeded("argo", longAgo), "argocd.argoproj.io/tracking-id", "app")),
		env.create(fixture.Annotated(fixture.Succeeded("typo", longAgo), "gleaner/ttl", "3 days")),
		env.create(fixture.Selecting("web", "app", "web")),
	}

	g := env.start()
	env.awaitGone(job)
	env.assertGo(pod, service, slice)
	env.outlastGrace()
	env.assertStay(stay...)

	waited := env.requests("delete", "services/train")[0].At.Sub(env.requests("delete", "jobs/train")[0].At)
	if waited < grace {
		t.Errorf("the Service went %v after its Job, within the grace", waited)
	}
	if n := len(env.proxy.Requests(func(r proxy.Request) bool { return r.Is("jobs", "delete") })); n != 1 {
		t.Errorf("%d DELETEs of Jobs, want 1", n)
	}
	line := g.logs("deleted")[0]
	if line.Kind != "job" || line.Namespace != env.namespace || line.Name != "train" || line.UID != string(job.GetUID()) ||
		line.Reason != "succeeded" || line.Message != "It succeeded, and --succeeded-ttl is 24h." ||
		line.Since != longAgo.UTC().Format(time.RFC3339) {
		t.Errorf("the Job's log line is %+v", line)
	}
	env.must(env.annotate(stay[6], "touched", "yes"))
	env.outlastGrace()
	if diff := cmp.Diff([]string{"job/typo"}, g.logged("keeping an object whose TTL")); diff != "" {
		t.Errorf("a bad TTL should be logged once: %s", diff)
	}
	g.awaitMetric(1, "gleaner_deletions_total", "kind=job", "namespace="+env.namespace, "reason=succeeded")
	g.awaitMetric(2, "gleaner_objects", "kind=job", "action=wait")
	g.awaitMetric(0, "gleaner_objects", "action=delete")
}

func TestJobGoesWhenItsTTLRunsOut(t *testing.T) {
	env := newTestEnv(t, bare)
	env.start("--succeeded-ttl=3s")
	finished := time.Now().Truncate(time.Second)
	env.awaitGone(env.create(fixture.Succeeded("train", finished)))
	if at := env.requests("delete", "jobs")[0].At; at.Before(finished.Add(3 * time.Second)) {
		t.Errorf("the Job went %v after it finished", at.Sub(finished))
	}
	if n := len(env.requests("get", "jobs")); n != 0 {
		t.Errorf("deleting a Job should take only the DELETE, but gleaner also sent %d GETs", n)
	}
}

func TestServiceMadeBeforeItsJobSurvives(t *testing.T) {
	env := newTestEnv(t, withControllers)
	g := env.start("--orphan-grace=6s")
	service := env.create(fixture.Service("train"))
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=job-gone")
	env.create(fixture.Job("train"))
	env.outlastGrace()
	env.assertStay(service)
}

func TestServiceOfARecreatedJobSurvivesAndGetsAFreshGrace(t *testing.T) {
	env := newTestEnv(t, withControllers)
	job, service := env.create(fixture.Job("train")), env.create(fixture.Service("train"))
	g := env.start("--orphan-grace=6s")
	env.delete(job)
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=job-gone")
	job = env.create(fixture.Job("train"))
	env.outlastGrace()
	env.assertStay(service)

	deleted := time.Now()
	env.delete(job)
	env.awaitGone(service)
	if waited := env.requests("delete", "services/train")[0].At.Sub(deleted); waited < 6*time.Second {
		t.Errorf("the Service went %v after the second Job", waited)
	}
}

func TestSliceHeldInDeletionBlocksNothingAndIsNotDeletedAgain(t *testing.T) {
	env := newTestEnv(t, bare)
	service := env.create(fixture.Service("train"))
	held := env.create(fixture.Held(fixture.Owned(fixture.Slice("train-abc", "train", "10.1.0.1"), service),
		"example.com/hold"))
	env.delete(held)
	stray := env.create(fixture.Held(fixture.Slice("stray", "gone"), "example.com/hold"))

	g := env.start()
	env.awaitGone(service)
	g.awaitMetric(2, "gleaner_objects", "kind=endpointslice", "action=keep", "reason=terminating")
	env.must(env.annotate(stray, "touched", "yes"))
	env.outlastGrace()

	if deletes := env.requests("delete", "endpointslices"); len(deletes) != 1 || deletes[0].Name != "stray" {
		t.Errorf("want one DELETE, of the stray slice; got %v", deletes)
	}
	for _, slice := range []fixture.Object{held, stray} {
		if live := env.get(slice); live == nil || len(live.GetFinalizers()) != 1 {
			t.Errorf("%s lost its finalizer", slice.GetName())
		}
	}
}

func TestOnlyStraySlicesGo(t *testing.T) {
	env := newTestEnv(t, bare)
	first := env.create(fixture.Selecting("web", "app", "web"))
	ofOldService := env.create(fixture.Owned(fixture.Slice("old", "web"), first))
	env.delete(first)
	second := env.create(fixture.Selecting("web", "app", "web"))
	unowned := env.create(fixture.Slice("unowned", "gone"))
	stay := []fixture.Object{
		second,
		env.create(fixture.Owned(fixture.Slice("empty", "web"), second)),
		env.create(fixture.Labelled(fixture.Slice("mesh", "gone"), "endpointslice.kubernetes.io/managed-by",
			"mesh.example.com")),
	}
	env.start()
	env.awaitGone(ofOldService, unowned)
	env.outlastGrace()
	env.assertStay(stay...)
}

func TestScopeNarrowsDeletionButNotEvidence(t *testing.T) {
	env := newTestEnv(t, bare)
	mine := func(o fixture.Object) fixture.Object { return fixture.Labelled(o, "team", "ml") }
	other, excluded := env.namespace+"-other", env.namespace+"-prod"
	env.must(env.plane.Create(t.Context(), fixture.Namespace(other)))
	env.must(env.plane.Create(t.Context(), fixture.Labelled(fixture.Namespace(excluded), "test", env.namespace)))
	late := env.create(mine(fixture.In(other, fixture.Succeeded("late", longAgo))))
	stay := []fixture.Object{
		late,
		env.create(mine(fixture.In(excluded, fixture.Succeeded("prod", longAgo)))),
		env.create(fixture.Succeeded("unselected", longAgo)),
		env.create(mine(fixture.Service("unselected"))),
	}
	env.scope = []string{
		"--namespace-selector", "test=" + env.namespace, "--exclude-namespace", "*-prod", "--selector", "team=ml",
	}
	env.start()
	env.awaitGone(env.create(mine(fixture.Succeeded("due", longAgo))), env.create(mine(fixture.Service("orphan"))))
	env.assertStay(stay...)

	env.must(
		env.plane.Patch(t.Context(), fixture.Namespace(other), `{"metadata":{"labels":{"test":"`+env.namespace+`"}}}`))
	env.awaitGone(late)
}

func TestIdleDaemonSendsNothing(t *testing.T) {
	env := newTestEnv(t, bare)
	env.create(fixture.Succeeded("recent", time.Now()))
	env.create(fixture.Service("orphan"))
	g := env.start("--orphan-grace=1h")
	g.awaitMetric(2, "gleaner_objects", "action=wait")
	quietFrom := time.Now()
	env.create(fixture.WithConditions(fixture.Job("suspended"), time.Now(), batchv1.JobSuspended))
	time.Sleep(6 * time.Second)
	sent := env.proxy.Requests(func(r proxy.Request) bool { return r.At.After(quietFrom) && r.Verb != "watch" })
	if len(sent) > 0 {
		t.Errorf("with nothing due, gleaner sent %v", sent)
	}
}

func TestNoGoroutineIsLeftOfFinishedWork(t *testing.T) {
	exp := &expectations{testEnv: newTestEnv(t, bare)}
	g := exp.start()
	exp.outlastGrace()
	before, watches := g.metric("go_goroutines"), int(g.metric("gleaner_watch_up"))
	exp.fill("x", 30)
	for range 3 {
		exp.stored("pending")
		opened := len(exp.requests("watch", "jobs"))
		exp.proxy.Disconnect()
		exp.await("a new watch", func() bool { return len(exp.requests("watch", "jobs")) > opened })
		g.awaitMetric(watches, "gleaner_watch_up")
	}
	exp.awaitGone(exp.gone...)
	g.awaitMetric(watches, "gleaner_watch_up")
	exp.await("the goroutines to end", func() bool { return g.metric("go_goroutines") <= before+2 })
}
