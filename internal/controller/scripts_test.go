package controller

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
	"gleaner/store"
)

// Step scripts for what the seeded runs do not reach.

// newScript starts gleaner in a world where nothing happens by chance.
func newScript(t *testing.T, once bool) *sim {
	s := newSim(t, 0, filepath.Join(t.TempDir(), "gleaner.db"))
	s.calm, s.once, s.metrics = true, once, metrics.New(metrics.Options{Now: s.Now})
	s.write(item{Key: object.NamespaceKey(s.namespace)})
	s.start()
	t.Cleanup(func() { s.kill() })
	return s
}

func TestDrainGivesUpOnAKindThatCannotBeListed(t *testing.T) {
	s := newScript(t, true)
	s.write(item{Key: s.key(kinds.Service, "orphan"), job: "gone"})
	for _, kind := range watched.Where(func(k *kinds.Kind) bool { return k != kinds.Job }) {
		s.relist(kind)
	}
	for _, step := range []struct {
		wait time.Duration
		over bool
	}{{fillTimeout - time.Second, false}, {2 * time.Second, true}} {
		s.now = s.now.Add(step.wait)
		s.c.toJudge.Add(checkpoint)
		s.judgeAll()
		tally := <-s.c.drain.ticks
		if _, failed := tally.Failed["jobs.batch"]; tally.Over != step.over || failed != step.over {
			t.Fatalf("%v after the start: %+v", s.now.Sub(s.c.drain.began), tally)
		}
	}
	s.now = s.now.Add(2 * simGrace)
	if s.judgeAll(); s.work() {
		t.Error("a Service was due without the Jobs having been listed")
	}
}

func TestJobThatGoesBeforeItsServiceIsListedRestartsTheClock(t *testing.T) {
	s := newScript(t, false)
	service, job := item{Key: s.key(kinds.Service, "train"), job: "train"}, item{Key: s.key(kinds.Job, "train")}
	s.write(service)
	s.rest(0)
	s.must(s.c.flush())
	s.kill()

	s.now = s.now.Add(2 * simGrace)
	s.write(job)
	s.start()
	s.relist(kinds.Job)
	s.remove(s.server[job.Key])
	s.relist(kinds.Job)
	if s.rest(simGrace - time.Second); s.server[service.Key] == nil {
		t.Error("the Service went within the grace of its Job's deletion")
	}
	if s.rest(simGrace); s.server[service.Key] != nil {
		t.Error("the Service never went")
	}
}

func TestWatchThatWasDownGetsTimeToCatchUp(t *testing.T) {
	for name, filledFirst := range map[string]bool{"after its cache was filled": true, "before": false} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, false)
			service := item{Key: s.key(kinds.Service, "train"), job: "train"}
			s.write(service)
			if s.c.Watching(kinds.Job, true); filledFirst {
				s.relist(kinds.Job)
			}
			s.c.Watching(kinds.Job, false)
			for _, kind := range watched.Where(func(k *kinds.Kind) bool { return k != kinds.Job }) {
				s.relist(kind)
			}
			s.c.Filled(kinds.Job)
			s.judgeAll()

			s.now = s.now.Add(simGrace)
			s.c.Watching(kinds.Job, true)
			if a, err := s.c.prepare(service.Key); a != nil || !errors.Is(err, errPutOff) {
				t.Errorf("as the watch came back: %v, %v", a, err)
			}
			s.now = s.now.Add(catchUp)
			if a, err := s.c.prepare(service.Key); a == nil {
				t.Errorf("after it had caught up: %v", err)
			}
		})
	}
}

func TestStoreReplacedDuringAQueryGetsItsRecordsBack(t *testing.T) {
	s := newScript(t, false)
	s.write(item{Key: s.key(kinds.Service, "orphan"), job: "gone"})
	s.rest(0)
	s.must(s.c.flush())

	// A query flushes the store itself, so the controller never sees the error.
	s.now = s.now.Add(simGrace - time.Second)
	file, err := os.OpenFile(s.file, os.O_RDWR, 0)
	s.must(err)
	data, readErr := io.ReadAll(file)
	_, err = file.WriteAt(bytes.ReplaceAll(data, []byte("digest"), []byte("damage")), 0)
	s.must(errors.Join(readErr, err, file.Close()))
	s.c.Store.Expire()
	if err := s.c.Store.Flush(); !errors.Is(err, store.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	s.must(s.c.flush())
	s.judgeAll()
	s.must(s.c.flush())

	var since []time.Time
	for r, err := range s.c.Store.Pending() {
		s.must(err)
		since = append(since, r.Since)
	}
	if len(since) != 1 || !since[0].Equal(s.now) {
		t.Errorf("want one record whose clock starts at %v, got %v", s.now, since)
	}
}

func TestNamesakeDoesNotHideADeleteInDoubt(t *testing.T) {
	s := newScript(t, false)
	job := item{Key: s.key(kinds.Job, "train"), finished: s.now.Add(-time.Hour)}
	s.write(job)
	for _, kind := range watched {
		s.relist(kind)
	}
	s.judgeAll()

	// A DELETE times out, and the server has yet to act on it when the worker comes round again.
	first, err := s.c.prepare(job.Key)
	s.must(errors.Join(err, s.c.begin(first)))
	s.c.doubt(first)
	s.c.end(first)
	s.must(s.c.settle(context.Background(), job.Key))

	// While the worker waits for its turn, the DELETE takes effect, and a namesake falls due.
	late := s.server[job.Key]
	s.attempted[string(late.uid)], s.deletions = true, []deletion{{string(late.uid), s.now}}
	s.remove(late)
	s.write(job)
	s.relist(kinds.Job)
	if err := s.c.try(context.Background(), job.Key); !errors.Is(err, errPutOff) {
		t.Errorf("the namesake's attempt gave %v", err)
	}

	s.rest(time.Minute)
	if s.checkRecords(); len(s.deletions) != 2 {
		t.Errorf("the deletions are %v", s.deletions)
	}
}
