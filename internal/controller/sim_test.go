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
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gleaner/internal/config/duration"
	"gleaner/internal/controller"
	"gleaner/internal/controller/archiver"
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
	simRuns = flag.Uint64("runs", 600, "the number of simulated runs")
	simSeed = flag.Uint64("seed", 0, "simulate only the run with this seed")
)

const (
	simTTL     = time.Minute
	simGrace   = 30 * time.Second
	simNotice  = 20 * time.Second
	simSteps   = 1900
	simWorkers = 3
	// shortTrace is enough to understand most failures.
	shortTrace = 80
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
	// trace holds the last traceLength things that have happened.
	trace       []func() string
	traceLength int
	// calm turns every random fault and every launcher off.
	calm                   bool
	now                    time.Time
	namespace              string
	rules                  *policy.Policy
	limits                 deleter.Limits
	archiving              archiver.Config
	retention              time.Duration
	paused, pollNamespaces bool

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
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, seed)), file: file, traceLength: shortTrace,
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), namespace: "batch",
		rules: &policy.Policy{Scope: policy.Scope{Kinds: enabled}, Settings: policy.Settings{
			SucceededTTL: simTTL, OrphanGrace: simGrace,
			MissingServiceTTL: duration.Never, StuckTTL: duration.Never, EvictedPodTTL: duration.Never, MaxTTL: duration.Never,
			PodTTL: duration.Never, SidecarTTL: duration.Never, SupersededTTL: duration.Never,
		}},
		server: server{
			objects: map[object.Key]*item{}, events: map[*kinds.Kind][]event{}, broken: map[string]time.Duration{},
		},
		oracle: newOracle(),
	}
	s.limits = deleter.Limits{Workers: simWorkers, Rate: 2, Budget: math.Inf(1)}
	return s
}

func (s *sim) chance(oneIn int) bool { return !s.calm && s.random.IntN(oneIn) == 0 }

func (s *sim) note(format string, args ...any) {
	now := s.now
	line := func() string { return now.Format("15:04:05.000 ") + fmt.Sprintf(format, args...) }
	s.trace = append(s.trace[max(0, len(s.trace)-s.traceLength):], line)
}

func (s *sim) traceLines() (lines []string) {
	for _, line := range s.trace {
		lines = append(lines, line())
	}
	return lines
}

func (s *sim) fail(format string, args ...any) {
	s.t.Fatalf("%s\n%s\nTo repeat it: go test ./internal/controller -run TestSimulation -seed %d",
		strings.Join(s.traceLines(), "\n"), fmt.Sprintf(format, args...), s.seed)
}

func (s *sim) must(err error) {
	if err != nil {
		s.fail("%v", err)
	}
}

func (s *sim) start() {
	db, err := store.Open(s.file, store.Options{Now: s.Now, Retention: s.retention, NoSync: true})
	s.must(err)
	s.process = process{store: db, cache: map[object.Key]*item{}}
	s.stalled, s.down = map[*kinds.Kind]bool{}, map[*kinds.Kind]bool{}
	s.env = &stage.Env{
		Policy: s.rules, Store: db, Metrics: s.metrics, Log: slog.New(slog.DiscardHandler),
		Clock: s, ClusterClock: s, Listener: s,
	}
	level := events.None
	if s.rules.Notice > 0 {
		level = events.Warnings
	}
	s.c, err = controller.New(s.env, controller.Config{
		Cluster: s, Daemon: s, Limits: s.limits, Events: level, Archiving: s.archiving, PollNamespaces: s.pollNamespaces,
	})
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

// pool returns no workers for a stage that is off.
func (s *sim) pool(name string) queue.Pool {
	for _, pool := range s.c.Pools {
		if pool.Name == name {
			return pool
		}
	}
	return queue.Pool{}
}

// evaluateAll chooses the order of the keys itself. The queue's order depends on that of the index's hash tables,
// which differs from run to run.
func (s *sim) evaluateAll() {
	pool := s.pool("evaluate")
	pool.Queue.Fire()
	for pool.Queue.Len() > 0 {
		var keys []object.Key
		for pool.Queue.Len() > 0 {
			pool.Queue.Next(func(key object.Key) { keys = append(keys, key) })
		}
		slices.SortFunc(keys, compareKeys)
		if s.chance(2) {
			s.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		}
		for _, key := range keys {
			pool.Process(context.Background(), key)
		}
	}
}

// compareKeys puts the key of a checkpoint, which has no kind, last.
func compareKeys(a, b object.Key) int {
	switch {
	case a.Kind == nil:
		return 1
	case b.Kind == nil:
		return -1
	}
	return slices.Compare([]string{a.Namespace, a.Kind.Name, a.Name}, []string{b.Namespace, b.Kind.Name, b.Name})
}

// runAnyWorker reports whether any worker had something to do.
func (s *sim) runAnyWorker() bool {
	return s.resumeAny() || slices.ContainsFunc([]string{"resolve", "delete", "archive", "namespaces"}, s.startWorker)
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
	case roll < 32:
		s.collectGarbage()
	case roll < 102:
		s.watch()
	case roll < 120:
		s.evaluateAll()
	case roll < 125:
		s.startWorker("resolve")
	case roll < 147:
		s.startWorker("delete")
		s.startWorker("archive")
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
	s.collectGarbage()
	for _, kind := range watched {
		s.catchUp(kind)
	}
	for steps := 0; ; steps++ {
		s.evaluateAll()
		if steps > 5000 {
			s.fail("gleaner never comes to rest")
		}
		if s.runAnyWorker() {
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
	if s.chance(3) {
		s.turnArchiveOn()
	}
	if s.chance(3) {
		s.rules.Notice = simNotice
	}
	s.rules.Adopt = s.chance(4)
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

// simulate makes one run, with a store that it removes again.
func simulate(t *testing.T, seed uint64, dir string, shared *metrics.Metrics, traceLength int) *sim {
	s := newSim(t, seed, filepath.Join(dir, "gleaner.db"))
	s.metrics, s.traceLength = shared, traceLength
	s.run()
	s.must(os.Remove(s.file))
	return s
}

func TestSimulation(t *testing.T) {
	// The runs make much garbage and keep almost nothing.
	percent := debug.SetGCPercent(800)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	const shards = 2
	for shard := range uint64(shards) {
		t.Run(fmt.Sprint(shard), func(t *testing.T) {
			t.Parallel()
			first, last := shard+1, *simRuns
			if *simSeed != 0 {
				first, last = *simSeed+shard, *simSeed
			}
			shared, dir, amidFaults := metrics.New(metrics.Options{Now: time.Now}), t.TempDir(), map[string]int{}
			for seed := first; seed <= last; seed += shards {
				for what, n := range simulate(t, seed, dir, shared, shortTrace).amidFaults {
					amidFaults[what] += n
				}
			}
			// Each feature is on in only some of the runs.
			runs := int(*simRuns / shards)
			least := map[string]int{"archived workloads": runs / 20, "announced workloads": runs / 20, "adoptions": runs / 20}
			for _, kind := range enabled {
				least["deletions of "+kind.Name] = runs / 5
			}
			t.Logf("amid faults: %v", amidFaults)
			for what, n := range least {
				if *simSeed == 0 && amidFaults[what] < n {
					t.Errorf("%d %s amid faults are too few for %d runs to prove much", amidFaults[what], what, runs)
				}
			}
		})
	}
}

func TestSeedAloneDecidesASimulatedRun(t *testing.T) {
	shared, dir := metrics.New(metrics.Options{Now: time.Now}), t.TempDir()
	trace := func(seed uint64) []string { return simulate(t, seed, dir, shared, math.MaxInt).traceLines() }
	var previous []string
	for seed := uint64(1); seed <= *simRuns/40; seed++ {
		first := trace(seed)
		if diff := cmp.Diff(first, trace(seed)); diff != "" {
			t.Fatalf("two runs with the seed %d differ:\n%.3000s", seed, diff)
		}
		if slices.Equal(first, previous) {
			t.Fatalf("the seed %d gives the same run as the one before it", seed)
		}
		previous = first
	}
}
