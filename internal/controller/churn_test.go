package controller

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type footprint struct{ entries, timers, namespaces, series, storeBytes, heapBytes int }

// churn simulates a day in which a CI system makes a namespace every ten minutes, and deletes it
// with its unexpired Jobs. It returns gleaner's footprint after six hours and at the end.
func churn(t testing.TB, jobs int) (early, late footprint) {
	s := newSim(t, 1, filepath.Join(t.TempDir(), "gleaner.db"))
	s.calm, s.retention, s.metrics = true, 2*time.Hour, metrics.New(metrics.Options{Now: s.Now})
	s.start()
	defer s.kill()
	for round := 1; round <= 144; round++ {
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
		for _, i := range s.server {
			s.remove(i)
		}
		s.rest(start.Add(10 * time.Minute).Sub(s.now))
		s.must(s.c.flush())
		s.deletions, s.told, s.attempted, s.acknowledged = nil, map[string]time.Time{}, map[string]bool{}, map[string]bool{}
		if round == 36 {
			early = s.footprint()
		}
	}
	return early, s.footprint()
}

func (s *sim) footprint() footprint {
	scrape := httptest.NewRecorder()
	s.metrics.Handler().ServeHTTP(scrape, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/metrics", nil))
	f := footprint{
		entries: len(s.c.entries) + len(s.c.doubts) + len(s.c.namespaces.heldBack), namespaces: len(slices.Collect(s.c.index.Namespaces())),
		series: strings.Count(scrape.Body.String(), "\ngleaner_"), storeBytes: int(s.c.Store.Stats().Bytes),
	}
	if _, waiting := s.c.toJudge.Fire(); waiting {
		f.timers++
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	f.heapBytes = int(memory.HeapAlloc)
	return f
}

func TestADayOfChurnLeavesNothingBehind(t *testing.T) {
	early, late := churn(t, 8)
	if late.entries+late.timers+late.namespaces > 0 || late.series > early.series || late.storeBytes > early.storeBytes*5/4 {
		t.Errorf("after six hours: %+v; after a day: %+v", early, late)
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
