package controller_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const earlyRound, rounds = 36, 144

type footprint struct{ timers, series, storeBytes, heapBytes int }

// churn simulates a day in which a CI system makes a namespace every ten minutes, and deletes it
// with its unexpired Jobs. It returns gleaner's footprint after six hours and at the end.
func churn(t testing.TB, jobs int) (early, late footprint) {
	s := newSim(t, 1, filepath.Join(t.TempDir(), "gleaner.db"))
	s.calm, s.retention, s.metrics = true, 2*time.Hour, metrics.New(metrics.Options{Now: s.Now})
	s.start()
	defer s.kill()
	for round := 1; round <= rounds; round++ {
		start := s.now
		s.namespace = fmt.Sprint("ci-", round)
		s.write(item{Key: object.NamespaceKey(s.namespace)})
		for n := range jobs {
			name := fmt.Sprint("job-", n)
			s.write(item{Key: s.key(kinds.Job, name), finished: s.now.Add(time.Duration(n%2) * 24 * time.Hour)})
			s.write(item{Key: s.key(kinds.Service, name), job: name})
		}
		for range 4 {
			s.rest(simTTL)
		}
		if deleted := len(s.deletions); deleted != jobs {
			t.Fatalf("round %d: %d deletions, want %d", round, deleted, jobs)
		}
		for _, i := range s.objects {
			s.remove(i)
		}
		s.rest(start.Add(10 * time.Minute).Sub(s.now))
		s.flush()
		// The oracle's own memory must not count as gleaner's.
		s.deletions, s.jobEvents, s.jobEventsOnDisk = nil, map[string]time.Time{}, nil
		clear(s.acknowledged)
		clear(s.reported)
		clear(s.mayBeInHistory)
		if round == earlyRound {
			early = s.footprint()
		}
	}
	return early, s.footprint()
}

func (s *sim) footprint() footprint {
	f := footprint{series: strings.Count(s.scrape(), "\ngleaner_"), storeBytes: int(s.store.Stats().Bytes)}
	for _, pool := range s.c.Pools {
		if _, waiting := pool.Queue.Fire(); waiting {
			f.timers++
		}
	}
	var memory runtime.MemStats
	// It takes a second collection to empty the sync.Pools.
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	f.heapBytes = int(memory.HeapAlloc)
	return f
}

func TestADayOfChurnLeavesNothingBehind(t *testing.T) {
	// The smallest thing that gleaner could leak for an object, a key in a map, takes 40 bytes.
	const jobs, maxBytesLeftPerObject = 20, 20
	early, late := churn(t, jobs)
	objects := 2 * jobs * (rounds - earlyRound)
	if late.timers > 0 || late.series > early.series || late.storeBytes > early.storeBytes*5/4 ||
		late.heapBytes-early.heapBytes > objects*maxBytesLeftPerObject {
		t.Errorf("after six hours: %+v; after a day and %d more objects: %+v", early, objects, late)
	}
}

func BenchmarkChurn(b *testing.B) {
	for b.Loop() {
		early, late := churn(b, 100)
		b.ReportMetric(float64(late.heapBytes)/float64(early.heapBytes), "heap-24h/6h")
		b.ReportMetric(float64(late.storeBytes)/float64(early.storeBytes), "store-24h/6h")
		b.ReportMetric(float64(late.series)/float64(early.series), "series-24h/6h")
	}
}
