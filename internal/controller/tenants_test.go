package controller_test

import (
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"gleaner/internal/controller/once"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// work lets the given time pass, during which every worker takes a key as soon as it can.
func (s *sim) work(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.advance(10 * time.Millisecond) {
		for busy := true; busy; {
			s.evaluateAll()
			busy = s.runAnyWorker()
		}
	}
}

func (s *sim) addDueJobs(namespace string, n int) {
	s.write(item{Key: object.NamespaceKey(namespace)})
	for i := range n {
		key := object.Key{Kind: kinds.Job, Namespace: namespace, Name: fmt.Sprint("job-", i)}
		s.write(item{Key: key, finished: s.now.Add(-time.Hour)})
	}
	for _, kind := range watched {
		s.catchUp(kind)
	}
}

func (s *sim) jobsIn(namespace string) (n int) {
	for key := range s.objects {
		if key.Kind == kinds.Job && key.Namespace == namespace {
			n++
		}
	}
	return n
}

func (s *sim) scrape() string {
	scrape := httptest.NewRecorder()
	s.metrics.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(s.t.Context(), http.MethodGet, "/metrics", nil))
	return scrape.Body.String()
}

func TestNoNamespaceHoldsUpAnother(t *testing.T) {
	const rate, healthy = 20, -1
	for name, test := range map[string]struct {
		others int
		delay  time.Duration
		budget float64
		// share is the part of the rate that the quiet namespace must get.
		share float64
	}{
		"floods":             {1, healthy, math.Inf(1), 0.5},
		"fails":              {1, 0, math.Inf(1), 0.9},
		"hangs":              {1, 10 * time.Second, math.Inf(1), 0.9},
		"many hang":          {6, 10 * time.Second, math.Inf(1), 0.9},
		"very many hang":     {90, 10 * time.Second, math.Inf(1), 0.5},
		"fails, on a budget": {1, 0, 50, 0.9},
		"hangs, on a budget": {1, 10 * time.Second, 50, 0.9},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, func(s *sim) { s.limits.Rate, s.limits.Workers, s.limits.Budget = rate, 64, test.budget })
			for n := range test.others {
				if test.delay != healthy {
					s.broken[fmt.Sprint("noisy-", n)] = test.delay
				}
				s.addDueJobs(fmt.Sprint("noisy-", n), 1800/test.others)
			}
			s.work(70 * time.Second)
			const due = 35
			s.addDueJobs("quiet", due)
			s.work(time.Duration(due/(rate*test.share)*float64(time.Second)) + 100*time.Millisecond)
			if left := s.jobsIn("quiet"); left > 0 {
				t.Errorf("%d of %d Jobs are left in the quiet namespace", left, due)
			}
			parked := strings.Contains(s.scrape(), `gleaner_namespace_parked{namespace="noisy-0"} 1`)
			if parked != (test.delay != healthy) {
				t.Errorf("the noisy namespace is parked: %v", parked)
			}
		})
	}
}

func TestParkedNamespaceRecoversWithItsFirstSuccess(t *testing.T) {
	s := newScript(t)
	s.broken["noisy"] = 0
	s.addDueJobs("noisy", 100)
	s.work(30 * time.Second)
	clear(s.broken)
	s.work(time.Minute)
	if left := s.jobsIn("noisy"); left > 0 || strings.Contains(s.scrape(), "\ngleaner_namespace_parked") {
		t.Errorf("%d Jobs are left, or the namespace is still parked", left)
	}
}

func TestDeletionThatWaitedForAWatchIsTriedAsSoonAsItIsBack(t *testing.T) {
	checkGoesAsSoonAsWatchIsBack(newScript(t))
}

func TestFewKeysAreRetriedWhileManyNamespacesWaitForAWatch(t *testing.T) {
	const namespaces, jobsInEach = 200, 10
	s := newScript(t, func(s *sim) { s.limits.Rate, s.limits.Budget = math.Inf(1), math.Inf(1) })
	for i := range namespaces {
		s.addDueJobs(fmt.Sprint("tenant-", i), jobsInEach)
	}
	s.c.Tracker.WatchingIn(kinds.Namespace, "", false)
	s.work(time.Second)
	var retried int
	for key := range s.objects {
		if s.c.Deleter.Pools()[0].Queue.Failures(key) > 0 {
			retried++
		}
	}
	if retried < namespaces || retried > namespaces*jobsInEach/3 {
		t.Errorf("%d Jobs in %d namespaces are being retried", retried, namespaces)
	}
	s.c.Tracker.WatchingIn(kinds.Namespace, "", true)
	s.work(time.Minute)
	for i := range namespaces {
		if left := s.jobsIn(fmt.Sprint("tenant-", i)); left > 0 {
			t.Fatalf("%d Jobs are left in a namespace", left)
		}
	}
}

func checkGoesAsSoonAsWatchIsBack(s *sim) {
	s.addDueJobs("tenant", 1)
	s.c.Tracker.WatchingIn(kinds.Namespace, "", false)
	for range 20 {
		s.advance(time.Minute)
		s.work(time.Second)
	}
	s.c.Tracker.WatchingIn(kinds.Namespace, "", true)
	s.work(3 * time.Second)
	if s.jobsIn("tenant") > 0 {
		s.t.Error("the Job is still sitting out its backoff")
	}
}

func TestKeepLastDoesNotCountAWorkloadThatWentUnseen(t *testing.T) {
	s := newScript(t, func(s *sim) { s.rules.KeepLast.Succeeded = 1 })
	older := item{Key: s.key(kinds.Job, "older"), finished: s.now.Add(-2 * time.Hour)}
	newer := item{Key: s.key(kinds.Job, "newer"), finished: s.now.Add(-time.Hour)}
	s.write(older)
	s.write(newer)
	s.relistAllBut(nil)
	s.remove(s.objects[newer.Key])
	s.work(5 * time.Second)
	if s.objects[older.Key] == nil {
		t.Error("the last Job of its group was deleted")
	}
}

func TestTooManyEventsBeforeASyncRestartTheStoredGracePeriods(t *testing.T) {
	s := newScript(t)
	service := item{Key: s.key(kinds.Service, "train"), job: "train"}
	s.write(service)
	s.rest(0)
	s.flush()
	s.kill()
	s.advance(2 * simGrace)
	s.start()
	s.relist(kinds.Job)
	for n := range 10_001 {
		job := item{Key: s.key(kinds.Job, fmt.Sprint("job-", n))}
		if n == 10_000 {
			job.Name = "train"
		}
		s.write(job)
		s.remove(s.objects[job.Key])
		s.catchUp(kinds.Job)
	}
	s.rest(0)
	s.rest(simGrace - time.Second)
	if s.objects[service.Key] == nil {
		t.Error("the Service was deleted within a grace period of its Job's deletion")
	}
}

func TestDrainGivesUpOnANamespaceThatKeepsFailing(t *testing.T) {
	s := newScript(t)
	drain := once.New(s.env, s.c, s.limits)
	s.broken["noisy"] = 0
	s.addDueJobs("noisy", 1000)
	s.work(10 * time.Minute)
	result := drain.Check()
	s.evaluateAll()
	if status := <-result; !status.Over || len(status.Failed) != 1000 {
		t.Errorf("over: %v, with %d failed and %d left", status.Over, len(status.Failed), status.Left)
	}
}

func TestNamespaceThatHasRecoveredIsWaitedForAgain(t *testing.T) {
	s := newScript(t, func(s *sim) { s.rules.Namespaces = []string{"tenant", "other"} })
	s.relistAllBut(nil)
	// A Deployment in the other namespace could wait for the Job.
	deployments := kinds.Deployment
	s.c.Tracker.ListFailed(deployments, "other")
	s.c.Tracker.Listed(deployments, "other")
	s.c.Tracker.WatchingIn(deployments, "other", true)
	s.c.Tracker.WatchingIn(deployments, "other", false)
	s.addDueJobs("tenant", 1)
	if s.work(5 * time.Second); s.jobsIn("tenant") == 0 {
		t.Fatal("the Job went while the other namespace was being listed")
	}
	s.c.Tracker.WatchingIn(deployments, "other", true)
	if s.work(5 * time.Second); s.jobsIn("tenant") > 0 {
		t.Error("the Job is still there")
	}
}
