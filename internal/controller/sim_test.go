package controller

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gleaner/internal/duration"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/queue"
	"gleaner/store"
)

var (
	simRuns = flag.Uint64("runs", 2000, "the number of simulated runs")
	simSeed = flag.Uint64("seed", 0, "simulate only the run with this seed")
)

const (
	simTTL   = time.Minute
	simGrace = 30 * time.Second
	simSteps = 200
)

// crash is thrown to kill gleaner in the middle of whatever it does.
type crash struct{}

type deletion struct {
	uid string
	at  time.Time
}

// sim runs the real controller, queues and store on one goroutine and a fake clock.
// It is their Cluster and their Clock, and so decides what happens between any two of their steps.
type sim struct {
	t       testing.TB
	seed    uint64
	random  *rand.Rand
	metrics *metrics.Metrics
	file    string
	trace   []func() string
	// calm turns every fault and every launcher off.
	calm      bool
	now       time.Time
	namespace string
	budget    float64
	retention time.Duration
	paused    bool
	once      bool

	server  map[object.Key]*item
	version int
	events  map[*kinds.Kind][]event

	// What belongs to one life of the process.
	c             *Controller
	cache         map[object.Key]*item
	filled        kinds.Set
	stalled, down map[*kinds.Kind]bool
	acknowledged  map[string]bool

	// What the checks remember.
	answered                         map[object.Key]int
	told, toldOnDisk, toldBeforeSend map[string]time.Time
	attempted                        map[string]bool
	deletions                        []deletion
	podsListed                       time.Time
	crashed                          bool
}

func newSim(t testing.TB, seed uint64, file string) *sim {
	return &sim{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, seed)), file: file,
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), namespace: "batch", budget: math.Inf(1),
		server: map[object.Key]*item{}, events: map[*kinds.Kind][]event{}, answered: map[object.Key]int{},
		toldOnDisk: map[string]time.Time{}, attempted: map[string]bool{},
	}
}

func (s *sim) chance(oneIn int) bool { return !s.calm && s.random.IntN(oneIn) == 0 }

func (s *sim) note(format string, args ...any) {
	now := s.now
	s.trace = append(s.trace[max(0, len(s.trace)-60):], func() string { return now.Format("15:04:05.000 ") + fmt.Sprintf(format, args...) })
}

func (s *sim) fail(format string, args ...any) {
	var lines []string
	for _, line := range s.trace {
		lines = append(lines, line())
	}
	s.t.Fatalf("%s\n%s\nTo repeat it: go test ./internal/controller -run Simulation -seed %d", strings.Join(lines, "\n"), fmt.Sprintf(format, args...), s.seed)
}

func (s *sim) must(err error) {
	if err != nil {
		s.fail("%v", err)
	}
}

func (s *sim) start() {
	db, err := store.Open(s.file, store.Options{Now: s.Now, Retention: s.retention, NoSync: true})
	s.must(err)
	s.c, err = New(Config{
		Rules: &policy.Rules{Scope: policy.Scope{Kinds: kinds.Default()}, SucceededTTL: simTTL, OrphanGrace: simGrace, MissingServiceTTL: duration.Never},
		Rate:  2, Budget: s.budget, Events: NoEvents, Once: s.once, MayDelete: func() bool { return !s.paused },
		Cluster: s, Clock: s, Store: db, Metrics: s.metrics, Log: slog.New(slog.DiscardHandler),
	})
	s.must(err)
	s.cache, s.filled, s.told = map[object.Key]*item{}, nil, maps.Clone(s.toldOnDisk)
	s.stalled, s.down, s.acknowledged = map[*kinds.Kind]bool{}, map[*kinds.Kind]bool{}, map[string]bool{}
	// The Services are the longest list, so Jobs often come and go before it ends.
	s.stalled[kinds.Service] = s.chance(2)
}

// kill loses whatever has not been flushed.
func (s *sim) kill() {
	s.must(s.c.Store.Close())
	stopped, stop := context.WithCancel(context.Background())
	stop()
	for _, q := range []*queue.Queue[object.Key]{s.c.toJudge, s.c.due, s.c.toSettle, s.c.errands} {
		q.Run(stopped)
	}
}

func (s *sim) judgeAll() {
	for s.c.toJudge.Fire(); s.c.toJudge.Len() > 0; {
		s.c.toJudge.Next(s.c.judge)
	}
}

func (s *sim) settle() bool {
	s.c.toSettle.Fire()
	return s.c.toSettle.Len() > 0 && s.c.toSettle.Next(func(key object.Key) { s.c.keepSettling(context.Background(), key) })
}

func (s *sim) work() bool {
	if s.c.due.Fire(); s.c.due.Len() == 0 {
		return false
	}
	clear(s.answered)
	return s.c.due.Next(func(key object.Key) { s.c.carryOut(context.Background(), key) })
}

func (s *sim) step() {
	defer func() {
		if cause := recover(); cause == (crash{}) {
			s.note("kill -9")
			s.kill()
			s.crashed, s.now = true, s.now.Add(time.Duration(s.random.IntN(20))*time.Second)
			s.start()
		} else if cause != nil {
			panic(cause)
		}
	}()
	switch roll := s.random.IntN(100); {
	case roll < 14:
		s.launch()
	case roll < 48:
		s.watch()
	case roll < 62:
		s.judgeAll()
	case roll < 65:
		s.settle()
	case roll < 79:
		s.work()
	case roll < 94:
		s.now = s.now.Add(time.Duration(s.random.IntN(25_000)) * time.Millisecond)
	case roll < 98:
		// An event that comes before the caches are filled takes effect only then.
		if s.must(s.c.flush()); s.c.early == nil {
			s.toldOnDisk = maps.Clone(s.told)
		}
	default:
		panic(crash{})
	}
}

// rest runs gleaner without faults for the given time.
func (s *sim) rest(d time.Duration) {
	s.calm, s.paused, s.now = true, false, s.now.Add(d)
	for _, kind := range watched {
		s.relist(kind)
	}
	s.judgeAll()
	for steps := 0; s.settle() || s.work(); steps++ {
		if s.judgeAll(); steps > 1000 {
			s.fail("gleaner never comes to rest")
		}
	}
}

func (s *sim) run() {
	if s.chance(4) {
		s.budget = 2
	}
	s.write(item{Key: object.NamespaceKey(s.namespace)})
	s.start()
	defer func() { s.kill() }()
	for range simSteps {
		s.step()
	}
	for round := 0; round < 3 || s.leftover() != nil || len(s.c.doubts) > 0; round++ {
		if s.rest(6 * time.Minute); round > 40 {
			s.fail("%v was never deleted, or %d DELETEs never settled", s.leftover(), len(s.c.doubts))
		}
	}
	s.rest(0)
	s.checkRecords()
}

func TestSimulation(t *testing.T) {
	const shards = 2
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			first, last := shard+1, *simRuns
			if *simSeed != 0 {
				first, last = *simSeed+shard, *simSeed
			}
			shared, file, deletions := metrics.New(metrics.Options{Now: time.Now}), filepath.Join(t.TempDir(), "gleaner.db"), 0
			for seed := first; seed <= last; seed += shards {
				s := newSim(t, seed, file)
				s.metrics = shared
				s.run()
				s.must(os.Remove(file))
				deletions += len(s.deletions)
			}
			if runs := int(*simRuns / shards); *simSeed == 0 && deletions < runs {
				t.Errorf("only %d deletions in %d runs, which proves little", deletions, runs)
			}
		})
	}
}
