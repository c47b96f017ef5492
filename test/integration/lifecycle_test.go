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

// awaitSlice returns the slice that the EndpointSlice controller makes for a Service.
func (s *scene) awaitSlice(service fixture.Object) (slice fixture.Object) {
	s.Helper()
	s.await("a slice of "+service.GetName(), func() bool {
		list, err := s.plane.Client.DiscoveryV1().EndpointSlices(s.namespace).List(s.Context(), metav1.ListOptions{LabelSelector: "kubernetes.io/service-name=" + service.GetName()})
		s.must(err)
		if len(list.Items) > 0 {
			slice = &list.Items[0]
		}
		return slice != nil
	})
	return slice
}

func TestJobGoesWithItsPodsAndItsServiceFollowsAfterTheGrace(t *testing.T) {
	s := newScene(t, withControllers)
	job := s.create(fixture.Succeeded("train", longAgo))
	pod := s.create(fixture.Owned(fixture.FinishedPod("train-0", "train", longAgo), job))
	service := s.create(fixture.Service("train"))
	slice := s.awaitSlice(service)
	cron := s.create(fixture.CronJob("nightly"))
	stay := []fixture.Object{
		s.create(fixture.Job("running")),
		s.create(fixture.Service("running")),
		s.create(fixture.Succeeded("recent", time.Now())),
		s.create(fixture.Failed("failed", time.Now().Add(-48*time.Hour))),
		s.create(fixture.Owned(fixture.Succeeded("nightly-1", longAgo), cron)),
		s.create(fixture.Annotated(fixture.Succeeded("argo", longAgo), "argocd.argoproj.io/tracking-id", "app")),
		s.create(fixture.Annotated(fixture.Succeeded("typo", longAgo), "gleaner/ttl", "3 days")),
		s.create(fixture.Selecting("web", "app", "web")),
	}

	g := s.start()
	s.awaitGone(job, pod, service, slice)
	s.outlastGrace()
	s.assertStay(stay...)

	if waited := s.requests("delete", "services/train")[0].At.Sub(s.requests("delete", "jobs/train")[0].At); waited < grace {
		t.Errorf("the Service went %v after its Job, within the grace", waited)
	}
	if n := len(s.proxy.Requests(func(r proxy.Request) bool { return r.Is("jobs", "delete") })); n != 1 {
		t.Errorf("%d DELETEs of Jobs, want 1", n)
	}
	if line := g.logs("deleted")[0]; line.Kind != "job" || line.Namespace != s.namespace || line.Name != "train" || line.UID != string(job.GetUID()) ||
		line.Reason != "succeeded" || line.Message != "It succeeded, and --succeeded-ttl is 24h." || line.Since != longAgo.UTC().Format(time.RFC3339) {
		t.Errorf("the Job's log line is %+v", line)
	}
	s.must(s.annotate(stay[6], "touched", "yes"))
	s.outlastGrace()
	if diff := cmp.Diff([]string{"job/typo"}, g.logged("keeping an object whose TTL")); diff != "" {
		t.Errorf("a bad TTL is logged once: %s", diff)
	}
	g.awaitMetric(1, "gleaner_deletions_total", "kind=job", "namespace="+s.namespace, "reason=succeeded")
	g.awaitMetric(2, "gleaner_objects", "kind=job", "action=wait")
	g.awaitMetric(0, "gleaner_objects", "action=delete")
}

func TestJobGoesWhenItsTTLRunsOut(t *testing.T) {
	s := newScene(t, bare)
	s.start("--succeeded-ttl=3s")
	finished := time.Now().Truncate(time.Second)
	s.awaitGone(s.create(fixture.Succeeded("train", finished)))
	if at := s.requests("delete", "jobs")[0].At; at.Before(finished.Add(3 * time.Second)) {
		t.Errorf("the Job went %v after it finished", at.Sub(finished))
	}
	if n := len(s.requests("get", "jobs")); n != 0 {
		t.Errorf("a Job costs one request, yet %d GETs were sent", n)
	}
}

func TestServiceMadeBeforeItsJobSurvives(t *testing.T) {
	s := newScene(t, withControllers)
	g := s.start("--orphan-grace=6s")
	service := s.create(fixture.Service("train"))
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=job-gone")
	s.create(fixture.Job("train"))
	s.outlastGrace()
	s.assertStay(service)
}

func TestServiceOfARecreatedJobSurvivesAndGetsAFreshGrace(t *testing.T) {
	s := newScene(t, withControllers)
	job, service := s.create(fixture.Job("train")), s.create(fixture.Service("train"))
	g := s.start("--orphan-grace=6s")
	s.delete(job)
	g.awaitMetric(1, "gleaner_objects", "kind=service", "reason=job-gone")
	job = s.create(fixture.Job("train"))
	s.outlastGrace()
	s.assertStay(service)

	deleted := time.Now()
	s.delete(job)
	s.awaitGone(service)
	if waited := s.requests("delete", "services/train")[0].At.Sub(deleted); waited < 6*time.Second {
		t.Errorf("the Service went %v after the second Job", waited)
	}
}

func TestSliceHeldInDeletionBlocksNothingAndIsNotDeletedAgain(t *testing.T) {
	s := newScene(t, bare)
	service := s.create(fixture.Service("train"))
	held := s.create(fixture.Held(fixture.Owned(fixture.Slice("train-abc", "train", "10.1.0.1"), service), "example.com/hold"))
	s.delete(held)
	stray := s.create(fixture.Held(fixture.Slice("stray", "gone"), "example.com/hold"))

	g := s.start()
	s.awaitGone(service)
	g.awaitMetric(2, "gleaner_objects", "kind=endpointslice", "action=keep", "reason=terminating")
	s.must(s.annotate(stray, "touched", "yes"))
	s.outlastGrace()

	if deletes := s.requests("delete", "endpointslices"); len(deletes) != 1 || deletes[0].Name != "stray" {
		t.Errorf("want one DELETE, of the stray slice; got %v", deletes)
	}
	for _, slice := range []fixture.Object{held, stray} {
		if live := s.get(slice); live == nil || len(live.GetFinalizers()) != 1 {
			t.Errorf("%s lost its finalizer", slice.GetName())
		}
	}
}

func TestOnlyStraySlicesGo(t *testing.T) {
	s := newScene(t, bare)
	first := s.create(fixture.Selecting("web", "app", "web"))
	ofNamesake := s.create(fixture.Owned(fixture.Slice("old", "web"), first))
	s.delete(first)
	second := s.create(fixture.Selecting("web", "app", "web"))
	unowned := s.create(fixture.Slice("unowned", "gone"))
	stay := []fixture.Object{
		second,
		s.create(fixture.Owned(fixture.Slice("empty", "web"), second)),
		s.create(fixture.Labelled(fixture.Slice("mesh", "gone"), "endpointslice.kubernetes.io/managed-by", "mesh.example.com")),
	}
	s.start()
	s.awaitGone(ofNamesake, unowned)
	s.outlastGrace()
	s.assertStay(stay...)
}

func TestScopeNarrowsDeletionButNotEvidence(t *testing.T) {
	s := newScene(t, bare)
	mine := func(o fixture.Object) fixture.Object { return fixture.Labelled(o, "team", "ml") }
	other, excluded := s.namespace+"-other", s.namespace+"-prod"
	s.must(s.plane.Create(t.Context(), fixture.Namespace(other)))
	s.must(s.plane.Create(t.Context(), fixture.Labelled(fixture.Namespace(excluded), "test", s.namespace)))
	late := s.create(mine(fixture.In(other, fixture.Succeeded("late", longAgo))))
	stay := []fixture.Object{
		late,
		s.create(mine(fixture.In(excluded, fixture.Succeeded("prod", longAgo)))),
		s.create(fixture.Succeeded("unselected", longAgo)),
		s.create(mine(fixture.Service("unselected"))),
	}
	s.scope = []string{"--namespace-selector", "test=" + s.namespace, "--exclude-namespace", "*-prod", "--selector", "team=ml"}
	s.start()
	s.awaitGone(s.create(mine(fixture.Succeeded("due", longAgo))), s.create(mine(fixture.Service("orphan"))))
	s.assertStay(stay...)

	s.must(s.plane.Patch(t.Context(), fixture.Namespace(other), `{"metadata":{"labels":{"test":"`+s.namespace+`"}}}`))
	s.awaitGone(late)
}

func TestIdleDaemonSendsNothing(t *testing.T) {
	s := newScene(t, bare)
	s.create(fixture.Succeeded("recent", time.Now()))
	s.create(fixture.Service("orphan"))
	g := s.start("--orphan-grace=1h")
	g.awaitMetric(2, "gleaner_objects", "action=wait")
	quietFrom := time.Now()
	s.create(fixture.WithConditions(fixture.Job("suspended"), time.Now(), batchv1.JobSuspended))
	time.Sleep(6 * time.Second)
	if sent := s.proxy.Requests(func(r proxy.Request) bool { return r.At.After(quietFrom) && r.Verb != "watch" }); len(sent) > 0 {
		t.Errorf("with nothing due, gleaner sent %v", sent)
	}
}

func TestNoGoroutineIsLeftOfFinishedWork(t *testing.T) {
	c := &cast{scene: newScene(t, bare)}
	g := c.start()
	c.outlastGrace()
	before := g.metric("go_goroutines")
	c.fill("x", 30)
	for range 3 {
		c.stored("pending")
		c.proxy.Disconnect()
		time.Sleep(time.Second)
	}
	c.awaitGone(c.gone...)
	g.awaitMetric(4, "gleaner_watch_up")
	c.await("the goroutines to end", func() bool { return g.metric("go_goroutines") <= before+2 })
}
