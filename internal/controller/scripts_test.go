package controller_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gleaner/internal/controller/once"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
	"gleaner/store"
)

// These tests script, step by step, the races that the seeded runs seldom reach.

// newScript starts gleaner in a simulation where nothing happens by chance.
func newScript(t *testing.T, settings ...func(*sim)) *sim {
	s := newSim(t, 0, filepath.Join(t.TempDir(), "gleaner.db"))
	s.calm, s.metrics = true, metrics.New(metrics.Options{Now: s.Now})
	for _, set := range settings {
		set(s)
	}
	s.write(item{Key: object.NamespaceKey(s.namespace)})
	s.start()
	t.Cleanup(func() { s.kill() })
	return s
}

func (s *sim) relistAllBut(skipped *kinds.Kind) {
	for _, kind := range watched.Where(func(k *kinds.Kind) bool { return k != skipped }) {
		s.relist(kind)
	}
}

func TestDrainGivesUpOnAKindThatCannotBeListed(t *testing.T) {
	s := newScript(t)
	drain := once.New(s.env, s.c, s.limits)
	s.write(item{Key: s.key(kinds.Service, "orphan"), job: "gone"})
	s.relistAllBut(kinds.Job)
	for _, step := range []struct {
		wait time.Duration
		over bool
	}{{5*time.Minute - time.Second, false}, {2 * time.Second, true}} {
		s.advance(step.wait)
		result := drain.Check()
		s.evaluateAll()
		status := <-result
		if _, failed := status.Failed["jobs.batch"]; status.Over != step.over || failed != step.over {
			t.Fatalf("after another %v: %+v", step.wait, status)
		}
	}
	s.advance(2 * simGrace)
	s.evaluateAll()
	if s.startWorker("delete") {
		t.Error("a Service was due although the Jobs had not been listed")
	}
}

func TestJobThatGoesBeforeItsServiceIsListedRestartsTheGracePeriod(t *testing.T) {
	s := newScript(t)
	service, job := item{Key: s.key(kinds.Service, "train"), job: "train"}, item{Key: s.key(kinds.Job, "train")}
	s.write(service)
	s.rest(0)
	s.flush()
	s.kill()

	s.advance(2 * simGrace)
	s.write(job)
	s.start()
	s.relist(kinds.Job)
	s.remove(s.objects[job.Key])
	s.relist(kinds.Job)
	s.rest(0)
	s.rest(simGrace - time.Second)
	if s.objects[service.Key] == nil {
		t.Error("the Service was deleted within a grace period of its Job's deletion")
	}
	s.rest(simGrace)
	if s.objects[service.Key] != nil {
		t.Error("the Service was never deleted")
	}
}

func TestWatchThatWasDownGetsTimeToCatchUp(t *testing.T) {
	for name, syncedFirst := range map[string]bool{"after its cache had synced": true, "before": false} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t)
			service := item{Key: s.key(kinds.Service, "train"), job: "train"}
			s.write(service)
			s.c.Tracker.WatchingIn(kinds.Job, "", true)
			if syncedFirst {
				s.relist(kinds.Job)
			}
			s.c.Tracker.WatchingIn(kinds.Job, "", false)
			s.relistAllBut(kinds.Job)
			s.c.Tracker.Filled(kinds.Job)
			s.evaluateAll()

			s.advance(simGrace)
			s.c.Tracker.WatchingIn(kinds.Job, "", true)
			if due, _, err := s.c.Tracker.Due(service.Key); due != nil || err == nil {
				t.Errorf("as the watch came back: %v, %v", due, err)
			}
			s.advance(2 * time.Second)
			if due, _, err := s.c.Tracker.Due(service.Key); due == nil {
				t.Errorf("after the watch had caught up: %v", err)
			}
		})
	}
}

func TestStoreReplacedDuringAQueryGetsItsRecordsBack(t *testing.T) {
	s := newScript(t)
	s.write(item{Key: s.key(kinds.Service, "orphan"), job: "gone"})
	s.rest(0)
	s.flush()

	// A query flushes the store itself, so the controller never sees the error.
	s.advance(simGrace - time.Second)
	file, err := os.OpenFile(s.file, os.O_RDWR, 0)
	s.must(err)
	data, readErr := io.ReadAll(file)
	_, err = file.WriteAt(bytes.ReplaceAll(data, []byte("digest"), []byte("damage")), 0)
	s.must(errors.Join(readErr, err, file.Close()))
	s.store.Expire()
	if err := s.store.Flush(); !errors.Is(err, store.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	s.flush()
	s.evaluateAll()
	s.flush()

	var since []time.Time
	for r, err := range s.store.Pending() {
		s.must(err)
		since = append(since, r.Since)
	}
	if len(since) != 1 || !since[0].Equal(s.now) {
		t.Errorf("want one record whose grace period starts at %v, got %v", s.now, since)
	}
}

func TestNewObjectOfTheSameNameDoesNotHideAnUnconfirmedDelete(t *testing.T) {
	s := newScript(t)
	job := item{Key: s.key(kinds.Job, "train"), finished: s.now.Add(-time.Hour)}
	s.write(job)
	s.relistAllBut(nil)
	s.evaluateAll()

	// A DELETE times out, and the server has not acted on it when the worker retries.
	s.startWorker("delete")
	s.failNextDelete = context.DeadlineExceeded
	s.resumeAny()
	s.advance(time.Second)
	if !s.startWorker("delete") || len(s.c.Deleter.Unconfirmed()) != 1 {
		t.Fatal("the DELETE is not being retried")
	}

	// While the worker waits for the rate limit, the DELETE takes effect, and a new Job of the same name falls due.
	late := s.objects[job.Key]
	s.deletions = []deletion{{uid: string(late.uid), at: s.now}}
	s.remove(late)
	s.write(job)
	s.relist(kinds.Job)
	s.resumeAny()

	s.rest(time.Minute)
	s.checkStore()
	if len(s.deletions) != 2 {
		t.Errorf("the deletions are %v", s.deletions)
	}
}

// Between a worker's wait for the rate limit and its intent, the worker may read a manifest.
// The others go on meanwhile.
func TestOnlyOneWorkerGetsTheLastOfTheBudget(t *testing.T) {
	s := newScript(t, func(s *sim) { s.limits.Budget = 1 })
	for _, name := range []string{"a", "b"} {
		s.write(item{Key: s.key(kinds.Service, name), job: name})
	}
	s.rest(0)
	s.advance(simGrace)
	s.evaluateAll()

	s.slowNext = true
	s.startWorker("delete")
	s.resumeAny()
	s.rest(0)
	s.rest(time.Minute)
	if len(s.deletions) != 1 {
		t.Errorf("the deletions are %v", s.deletions)
	}
}

func TestNamespaceThatCannotBeWatchedIsPolled(t *testing.T) {
	s := newScript(t, func(s *sim) { s.rules.Namespaces, s.pollNamespaces = []string{s.namespace}, true })
	mark := func(keep bool) {
		namespace := *s.objects[object.NamespaceKey(s.namespace)]
		namespace.keep, namespace.keptSince = keep, s.now
		s.write(namespace)
	}
	s.relistAllBut(kinds.Namespace)
	// To the oracle, the polls stand for the watch.
	s.synced = watched
	s.work(5*time.Second + time.Millisecond)

	// The mark is set between two polls, so only the read before the DELETE can see it.
	mark(true)
	s.write(item{Key: s.key(kinds.Job, "train"), finished: s.now.Add(-time.Hour)})
	s.catchUp(kinds.Job)
	s.work(time.Minute)
	if s.jobsIn(s.namespace) == 0 {
		t.Fatal("the Job was deleted although its Namespace was marked")
	}
	mark(false)
	s.work(11 * time.Second)
	if s.jobsIn(s.namespace) > 0 {
		t.Error("no poll has noticed that the mark is gone")
	}
}
