package controller_test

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
	"slices"
	"strings"
	"testing"
	"time"

	"gleaner/internal/config/duration"
	"gleaner/internal/controller"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/events"
	"gleaner/internal/controller/stage"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/queue"
	"gleaner/store"
)

var (
	simRuns = flag.Uint64("runs", 1000, "the number of simulated runs")
	simSeed = flag.Uint64("seed", 0, "simulate only the run with this seed")
)

const (
	simTTL     = time.Minute
	simGrace   = 30 * time.Second
	simSteps   = 1900
	simWorkers = 3
)

var (
	runKind = func() *kinds.Kind {
		all, _, err := kinds.ReadFile("testdata/kinds.yaml")
		if err != nil {
			panic(err)
		}
		return all[len(all)-1]
	}()
	enabled = kinds.Set{kinds.Job, kinds.Service, kinds.EndpointSlice, kinds.PVC, runKind}
	// watched are the kinds of which the simulation has objects. The informers of the other kinds sync at once.
	watched = enabled.With(kinds.Namespace, kinds.Pod)
)

// sim runs the real controller, queues and store against a simulated API server and clock.
// It decides what happens between any two requests or waits of the controller's workers.
type sim struct {
	t       testing.TB
	seed    uint64
	random  *rand.Rand
	metrics *metrics.Metrics
	file    string
	trace   []func() string
	// calm turns every random fault and every launcher off.
	calm      bool
	now       time.Time
	namespace string
	rules     *policy.Policy
	limits    deleter.Limits
	retention time.Duration
	paused    bool

	server
	process
	oracle
}

// process is what belongs to one life of gleaner, and is lost in a crash.
type process struct {
	c     *controller.Controller
	env   *stage.Env
	store *store.Store
	tasks []*task
	// running is the task that is being run, or nil.
	running *task
	// cache is what the informers have delivered.
	cache         map[object.Key]*item
	synced        kinds.Set
	stalled, down map[*kinds.Kind]bool
}

func newSim(t testing.TB, seed uint64, file string) *sim {
	s := &sim{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, seed)), file: file,
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), namespace: "batch",
		rules: &policy.Policy{Scope: policy.Scope{Kinds: enabled}, Settings: policy.Settings{
			SucceededTTL: simTTL, OrphanGrace: simGrace, MissingServiceTTL: duration.Never, StuckTTL: duration.Never, EvictedPodTTL: duration.Never, MaxTTL: duration.Never,
		}},
		server: server{objects: map[object.Key]*item{}, events: map[*kinds.Kind][]event{}, broken: map[string]time.Duration{}},
		oracle: newOracle(),
	}
	s.limits = deleter.Limits{Workers: simWorkers, Rate: 2, Budget: math.Inf(1)}
	return s
}

func (s *sim) chance(oneIn int) bool { return !s.calm && s.random.IntN(oneIn) == 0 }

func (s *sim) note(format string, args ...any) {
	now := s.now
	s.trace = append(s.trace[max(0, len(s.trace)-80):], func() string { return now.Format("15:04:05.000 ") + fmt.Sprintf(format, args...) })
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
	s.process = process{store: db, cache: map[object.Key]*item{}, stalled: map[*kinds.Kind]bool{}, down: map[*kinds.Kind]bool{}}
	s.env = &stage.Env{
		Policy: s.rules, Store: db, Metrics: s.metrics, Log: slog.New(slog.DiscardHandler),
		Clock: s, ClusterClock: s, Listener: s,
	}
	s.c, err = controller.New(s.env, controller.Config{Cluster: s, Daemon: s, Limits: s.limits, Events: events.None})
	s.must(err)
	s.observeStart()
	for _, kind := range s.rules.Features().Watched().Without(watched...) {
		s.c.Tracker.Listed(kind, "")
		s.c.Tracker.WatchingIn(kind, "", true)
	}
	// The list of Services is the longest, so Jobs often come and go before it ends.
	s.stalled[kinds.Service] = s.chance(2)
}

func (s *sim) MayDelete() bool { return !s.paused }

func (s *sim) CheckCaches(context.Context) error { return nil }

// kill loses whatever has not been flushed.
func (s *sim) kill() {
	for _, t := range s.tasks {
		t.stop()
	}
	s.must(s.store.Close())
	stopped, stop := context.WithCancel(context.Background())
	stop()
	for _, pool := range s.c.Pools {
		pool.Queue.Run(stopped)
	}
}

func (s *sim) pool(name string) queue.Pool {
	return s.c.Pools[slices.IndexFunc(s.c.Pools, func(p queue.Pool) bool { return p.Name == name })]
}

func (s *sim) evaluateAll() {
	pool := s.pool("evaluate")
	pool.Queue.Fire()
	for pool.Queue.Len() > 0 {
		pool.Queue.Next(func(key object.Key) { pool.Process(context.Background(), key) })
	}
}

func (s *sim) flush() {
	s.must(s.c.Tracker.Flush())
	// An event that comes before the caches have synced takes effect only when they have.
	if len(s.synced) == len(watched) {
		s.jobEventsOnDisk = maps.Clone(s.jobEvents)
	}
}

func (s *sim) step() {
	switch roll := s.random.IntN(200); {
	case roll < 1:
		s.markNamespace()
	case roll < 30:
		s.launch()
	case roll < 102:
		s.watch()
	case roll < 120:
		s.evaluateAll()
	case roll < 125:
		s.startWorker("resolve")
	case roll < 147:
		s.startWorker("delete")
	case roll < 173:
		s.resumeAny()
	case roll < 192:
		s.advance(time.Duration(s.random.IntN(25_000)) * time.Millisecond)
	case roll < 194:
		s.paused = !s.paused && len(s.tasks) > 0
	case roll < 199:
		s.flush()
	default:
		s.note("kill -9")
		s.kill()
		s.now = s.now.Add(time.Duration(s.random.IntN(20)) * time.Second)
		s.start()
	}
}

// rest lets the given time pass without faults, and then lets gleaner do all that it can.
func (s *sim) rest(d time.Duration) {
	s.calm, s.paused = true, false
	s.advance(d)
	for _, kind := range watched {
		s.catchUp(kind)
	}
	for steps := 0; ; steps++ {
		s.evaluateAll()
		if steps > 5000 {
			s.fail("gleaner never comes to rest")
		}
		if s.resumeAny() || s.startWorker("resolve") || s.startWorker("delete") {
			continue
		}
		if len(s.tasks) == 0 || !s.c.Deleter.HasBudget() {
			return
		}
		s.advance(500 * time.Millisecond)
	}
}

func (s *sim) run() {
	if s.chance(4) {
		s.limits.Budget = 2
	}
	s.write(item{Key: object.NamespaceKey(s.namespace)})
	if s.chance(5) {
		s.addHostileTenant()
	}
	s.start()
	defer func() { s.kill() }()
	for range simSteps {
		s.step()
	}
	clear(s.broken)
	if s.objects[object.NamespaceKey(s.namespace)].keep {
		s.markNamespace()
	}
	for round := 0; round < 3 || s.leftover() != nil || s.hasIntents(); round++ {
		s.rest(6 * time.Minute)
		if round > 80 {
			if left := s.leftover(); left != nil {
				a, _ := s.c.Tracker.Assess(left.Key)
				s.fail("%v was never deleted; its verdict is %s: %s", left, a.Verdict.Action, a.Verdict.Message)
			}
			s.fail("an intent was never resolved")
		}
	}
	s.rest(0)
	s.checkStore()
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
			shared, file := metrics.New(metrics.Options{Now: time.Now}), filepath.Join(t.TempDir(), "gleaner.db")
			amidFaults := map[*kinds.Kind]int{}
			for seed := first; seed <= last; seed += shards {
				s := newSim(t, seed, file)
				s.metrics = shared
				s.run()
				s.must(os.Remove(file))
				for _, d := range s.deletions {
					if d.amidFaults {
						amidFaults[d.kind]++
					}
				}
			}
			for _, kind := range enabled {
				t.Logf("%d deletions of %s amid faults", amidFaults[kind], kind.Name)
				if runs := int(*simRuns / shards); *simSeed == 0 && amidFaults[kind] < runs/5 {
					t.Errorf("that is too few for %d runs to prove much", runs)
				}
			}
		})
	}
}
