// Package turns shares the workers of a workqueue among the namespaces, so that one which hangs, fails or floods cannot hold up another.
package turns

import (
	"errors"
	"math"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/index/slim"
	"gleaner/internal/kinds"
	"gleaner/internal/lanes"
	"gleaner/internal/object"
	"gleaner/queue"
)

const (
	// firstWindow is how many attempts a namespace may have under way before any has succeeded. Each success allows one more.
	firstWindow = 8
	// A namespace is parked after parkAfter failures in a row, or after one failure that held a worker for slowFailure.
	parkAfter   = 5
	slowFailure = 5 * time.Second
	// maxParkedGap is the longest time between two attempts in a parked namespace.
	maxParkedGap = 30 * time.Second
	// forgetFailures is longer than the longest backoff, so a namespace that is idle this long has nothing left to retry.
	forgetFailures = 6 * time.Minute
)

// Config is what Turns needs.
type Config struct {
	// Name is the workqueue's name in the metrics.
	Name    string
	Workers int
	// Rate is the rate limit that the workers wait for, or +Inf.
	Rate float64
	// Parked is told when a namespace is parked, and when that ends.
	Parked  func(namespace string, parked bool)
	Metrics workqueue.MetricsProvider
	Clock   clock.Clock
}

// Turns decides which key from its Queue is attempted next. A key whose namespace has had its
// share waits here, and holds no worker. It is put back into the workqueue when its turn has come.
type Turns struct {
	Queue  *queue.Queue[object.Key]
	config Config
	// depth is the workqueue's own gauge, which also counts the keys that wait here.
	depth workqueue.GaugeMetric
	// shared is the number of workers that the busy namespaces share. The rest stay free for a namespace that has just become busy.
	shared int
	// maxPacing is how many keys of one namespace may wait for the rate limit at once. The rate limit serves
	// them in order, so a low number makes the namespaces take turns. A high rate needs a few, or slots would go unused.
	maxPacing int

	mu     sync.Mutex
	byName map[string]*namespace
	// busy holds the namespaces that are not parked, and have a key in the workqueue or with a worker.
	busy map[*namespace]bool
	// parked counts the parked namespaces, and parkedWorkers the workers that they hold.
	parked, parkedWorkers int
}

type namespace struct {
	name string
	// waiting holds the keys that wait for their turn. The kinds take turns among themselves, and so do retries.
	waiting   lanes.Queue[*kindAndName]
	isWaiting slim.Set[kindAndName, *kindAndName, itself]
	// called holds the keys whose turn has come, while they are in the workqueue.
	called map[object.Key]bool
	// working holds the keys that have a Turn.
	working map[object.Key]bool
	// pacing counts the keys whose worker waits for the rate limit, and active those past it.
	pacing, active   int
	window, failures int
	parked           bool
	// notBefore is when a parked namespace may try again.
	notBefore, lastFailure time.Time
}

// kindAndName is a key without its namespace. A whole backlog can wait here, so each byte counts.
type kindAndName struct {
	kind *kinds.Kind
	name string
}

type itself struct{}

func (itself) Key(key *kindAndName) kindAndName { return *key }

// New returns Turns with an empty Queue.
func New(config Config) *Turns {
	const maxReserved, pacingAhead = 4, 20 * time.Millisecond
	workers := config.Workers
	return &Turns{
		Queue:  queue.New(queue.Options[object.Key]{Now: config.Clock.Now, Name: config.Name, Metrics: config.Metrics, Lane: LaneOf}),
		config: config, depth: config.Metrics.NewDepthMetric(config.Name),
		shared: workers - min(workers/2, maxReserved), maxPacing: int(min(math.Ceil(config.Rate*pacingAhead.Seconds()), float64(workers))),
		byName: map[string]*namespace{}, busy: map[*namespace]bool{},
	}
}

// LaneOf gives each kind in each namespace a lane of its own, so that no backlog starves another.
func LaneOf(key object.Key) string {
	if key == wakeUpKey(key.Namespace) {
		return ""
	}
	return key.Namespace + "/" + key.Kind.Name
}

// wakeUpKey names no object. It is queued for a given time, so that a worker then looks at the namespace again.
func wakeUpKey(namespace string) object.Key { return object.Key{Namespace: namespace} }

// Turn is one key's claim on a worker.
type Turn struct {
	*Turns
	key       object.Key
	namespace *namespace
	// pacedAt is zero until the key has passed the rate limit.
	pacedAt   time.Time
	wasParked bool
}

func (t *Turns) namespace(name string) *namespace {
	if t.byName[name] == nil {
		t.byName[name] = &namespace{name: name, called: map[object.Key]bool{}, working: map[object.Key]bool{}, window: firstWindow}
	}
	return t.byName[name]
}

// Add lets a key wait for its turn, unless it is waiting already, or is in its backoff.
func (t *Turns) Add(key object.Key) {
	if t.Queue.Scheduled(key) {
		return
	}
	isRetry := t.Queue.Failures(key) > 0
	t.mu.Lock()
	defer t.mu.Unlock()
	switch n := t.namespace(key.Namespace); {
	case n.working[key]:
		// The workqueue hands the key out again after its attempt. If the key were called now, it would use up its namespace's room until then.
		t.Queue.Add(key)
	case !n.called[key] && !n.holds(key):
		t.wait(n, key, isRetry)
		t.callNext(n)
	}
}

func (n *namespace) holds(key object.Key) bool {
	return n.isWaiting.Get(kindAndName{key.Kind, key.Name}) != nil
}

func (t *Turns) wait(n *namespace, key object.Key, isRetry bool) {
	waiting := &kindAndName{key.Kind, key.Name}
	n.isWaiting.Put(waiting)
	n.waiting.Push(lanes.Lane{Name: key.Kind.Name, Retry: isRetry}, waiting)
	t.depth.Inc()
}

// Take is called for every key that comes out of the workqueue. It returns nil if no attempt is to be made now.
func (t *Turns) Take(key object.Key) *Turn {
	// The workqueue hands a key out again at once if it was added during a failed attempt. Its backoff must still hold.
	skip, isRetry := key == wakeUpKey(key.Namespace) || t.Queue.Scheduled(key), t.Queue.Failures(key) > 0
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespace(key.Namespace)
	defer t.callNext(n)
	called := n.called[key]
	delete(n.called, key)
	switch {
	case skip, n.holds(key):
		return nil
	case n.parked && t.parkedAreAtLimit():
	case called, n.waiting.Len() == 0 && t.room(n) > 0:
		n.pacing++
		n.working[key] = true
		if n.parked {
			t.parkedWorkers++
		}
		return &Turn{Turns: t, key: key, namespace: n, wasParked: n.parked}
	}
	t.wait(n, key, isRetry)
	return nil
}

// parkedAreAtLimit keeps half of the shared workers for the namespaces that work, however many hang.
func (t *Turns) parkedAreAtLimit() bool { return t.parkedWorkers >= max(t.shared/2, 1) }

// room returns how many more keys of the namespace may have their turn now.
func (t *Turns) room(n *namespace) int {
	maxPacing, busy := t.maxPacing, len(t.busy)
	if !t.busy[n] {
		busy++
	}
	if n.parked { // guard: parking
		maxPacing = 1
		if t.config.Clock.Now().Before(n.notBefore) || t.parkedAreAtLimit() {
			return 0
		}
	}
	maxWorkers := min(n.window, max(t.shared/busy, 1))
	return min(maxPacing-len(n.called)-n.pacing, maxWorkers-len(n.called)-n.pacing-n.active)
}

// callNext follows every change to a namespace. It puts waiting keys back into the workqueue, and forgets a namespace that is idle.
func (t *Turns) callNext(n *namespace) {
	for n.waiting.Len() > 0 && t.room(n) > 0 {
		next := n.waiting.Pop()
		n.isWaiting.Remove(*next)
		key := object.Key{Kind: next.kind, Namespace: n.name, Name: next.name}
		n.called[key] = true
		t.depth.Dec()
		t.Queue.Add(key)
	}
	now, isBusy := t.config.Clock.Now(), len(n.called)+n.pacing+n.active > 0
	if isBusy && !n.parked {
		t.busy[n] = true
	} else {
		delete(t.busy, n)
	}
	switch forgetAt := n.lastFailure.Add(forgetFailures); {
	case n.waiting.Len() > 0 && n.parked && now.Before(n.notBefore):
		t.Queue.AddAt(wakeUpKey(n.name), n.notBefore)
	case n.waiting.Len() > 0 && !isBusy:
		// The parked namespaces hold all the workers that they may.
		t.Queue.AddAt(wakeUpKey(n.name), now.Add(time.Second))
	case isBusy:
	case n.failures > 0 && now.Before(forgetAt):
		t.Queue.AddAt(wakeUpKey(n.name), forgetAt)
	default:
		t.setParked(n, false)
		t.Queue.Forget(wakeUpKey(n.name))
		delete(t.byName, n.name)
	}
}

func (t *Turns) setParked(n *namespace, parked bool) {
	if n.parked == parked {
		return
	}
	n.parked = parked
	t.config.Parked(n.name, parked)
	if parked {
		t.parked++
	} else {
		t.parked--
	}
}

// IsParked reports whether attempts in the namespace are slowed down.
func (t *Turns) IsParked(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byName[name] != nil && t.byName[name].parked
}

// Forgive forgets the failures of a namespace, whose cause has passed.
func (t *Turns) Forgive(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.byName[name]; n != nil {
		n.failures = 0
		t.setParked(n, false)
		t.callNext(n)
	}
}

// Paced notes that the key has passed the rate limit.
func (t *Turn) Paced() {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespace
	n.pacing, n.active, t.pacedAt = n.pacing-1, n.active+1, t.config.Clock.Now()
	if n.parked {
		// All parked namespaces together get at most one attempt a second, and a tenth of the rate.
		gap := max(1, 10/t.config.Rate) * float64(t.parked)
		n.notBefore = t.pacedAt.Add(time.Duration(min(gap, maxParkedGap.Seconds()) * float64(time.Second)))
	}
	t.callNext(n)
}

// End gives the worker back. An attempt that gleaner itself has called off counts as neither a success nor a failure.
func (t *Turn) End(succeeded, failed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n, now, wasPaced := t.namespace, t.config.Clock.Now(), !t.pacedAt.IsZero()
	delete(n.working, t.key)
	if t.wasParked {
		t.parkedWorkers--
	}
	if wasPaced {
		n.active--
	} else {
		n.pacing--
	}
	switch {
	case failed:
		n.window, n.failures, n.lastFailure = firstWindow, n.failures+1, now
		t.setParked(n, n.parked || n.failures >= parkAfter || (wasPaced && now.Sub(t.pacedAt) >= slowFailure))
	case succeeded && wasPaced:
		n.window, n.failures = min(n.window+1, t.shared), 0
		t.setParked(n, false)
	}
	t.callNext(n)
}

// ErrDeferred marks an attempt that gleaner itself has called off. Such an attempt is retried without a warning.
var ErrDeferred = errors.New("deferred")
