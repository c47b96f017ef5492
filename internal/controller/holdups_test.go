package controller_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

func atTheDefaultRate(s *sim) { s.limits.Rate, s.limits.Workers = 20, 64 }

func TestRefusalIsAboutItsObject(t *testing.T) {
	s := newScript(t, atTheDefaultRate)
	var refusals int
	s.refuseDelete = func(key object.Key) error {
		if !strings.HasPrefix(key.Name, "job-") {
			return nil
		}
		refusals++
		return apierrors.NewForbidden(key.Kind.GVR().GroupResource(), key.Name, errors.New("a policy protects it"))
	}
	s.addDueJobs("tenant", 200)
	for i := range 200 {
		key := object.Key{Kind: kinds.Job, Namespace: "tenant", Name: fmt.Sprint("younger-", i)}
		s.write(item{Key: key, finished: s.now.Add(-time.Hour)})
	}
	s.catchUp(kinds.Job)
	s.work(30 * time.Second)
	if left := s.jobsIn("tenant"); left != 200 {
		t.Errorf("%d Jobs are left, of which 200 are refused", left)
	}
	refusals = 0
	if s.work(time.Minute); refusals == 0 || refusals > 61 {
		t.Errorf("%d refused Jobs were tried again in a minute, want about one a second", refusals)
	}
	s.refuseDelete = nil
	if s.work(15 * time.Second); s.jobsIn("tenant") > 0 {
		t.Errorf("%d Jobs are left after the refusals have ended", s.jobsIn("tenant"))
	}
}

func TestOverloadedAPIServerGetsOneSharedBackoff(t *testing.T) {
	s := newScript(t, atTheDefaultRate)
	var deletes int
	s.refuseDelete = func(object.Key) error {
		deletes++
		return apierrors.NewTooManyRequests("", 10)
	}
	for n := range 300 {
		s.addDueJobs(fmt.Sprint("tenant-", n), 2)
	}
	if s.work(75 * time.Second); deletes > 30 {
		t.Errorf("%d DELETEs were sent in 75 seconds", deletes)
	}
	s.refuseDelete = nil
	s.work(100 * time.Second)
	for n := range 300 {
		if left := s.jobsIn(fmt.Sprint("tenant-", n)); left > 0 {
			t.Fatalf("%d Jobs are left in namespace %d after the overload has ended", left, n)
		}
	}
}

func TestNamespacesThatAloneAreThrottledStopNoOther(t *testing.T) {
	for _, throttled := range []int{1, 8} {
		s := newScript(t, atTheDefaultRate)
		s.refuseDelete = func(key object.Key) error {
			if key.Namespace == "quiet" {
				return nil
			}
			return apierrors.NewTooManyRequests("", 10)
		}
		for n := range throttled {
			s.addDueJobs(fmt.Sprint("noisy-", n), 100)
		}
		s.work(6 * time.Minute)
		s.addDueJobs("quiet", 35)
		if s.work(3 * time.Second); s.jobsIn("quiet") > 0 {
			t.Errorf("beside %d throttled namespaces, %d Jobs are left", throttled, s.jobsIn("quiet"))
		}
	}
}

func TestJobsKeepTheirRateWhileServicesWaitForASlowList(t *testing.T) {
	s := newScript(t, atTheDefaultRate)
	s.podListTakes = 8 * time.Second
	for i := range 200 {
		s.write(item{Key: s.key(kinds.Service, fmt.Sprint("orphan-", i)), job: "gone"})
	}
	s.relistAllBut(nil)
	s.evaluateAll()
	s.advance(simGrace)
	s.addDueJobs(s.namespace, 200)
	if s.work(14 * time.Second); s.jobsIn(s.namespace) > 0 {
		t.Errorf("%d of 200 Jobs are left", s.jobsIn(s.namespace))
	}
}

func TestNamespaceThatChangesOftenIsEvaluatedAgainOnlyOnce(t *testing.T) {
	const jobs = 1000
	s := newScript(t)
	s.addDueJobs("tenant", jobs)
	s.evaluateAll()
	for n := range 51 {
		s.write(item{Key: object.NamespaceKey("tenant"), keep: n%2 == 0})
		s.catchUp(kinds.Namespace)
	}
	var evaluations int
	for queue := s.c.Tracker.Queue(); queue.Len() > 0; evaluations++ {
		queue.Next(func(key object.Key) { s.c.Tracker.Evaluate(key) })
	}
	if evaluations < jobs || evaluations > 3*jobs {
		t.Errorf("%d Jobs took %d evaluations", jobs, evaluations)
	}
}
