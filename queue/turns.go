package queue

import (
	"math"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

const (
	// firstWindow is how many attempts a namespace may have under way before any has succeeded.
	// Each success allows one more.
	firstWindow = 8
	// A namespace is parked after parkAfter failures in a row, or after one failure that held a worker for slowFailure.
	parkAfter   = 5
	slowFailure = 5 * time.Second
	// maxParkedGap is the longest time between two attempts in a parked namespace.
	maxParkedGap = 30 * time.Second
	// forgetFailures is longer than the longest backoff, so a namespace that is idle this long has nothing left to retry.
	forgetFailures = 6 * time.Minute
	// The refused keys of a namespace take their turns as a namespace of their own, whose name ends in refusedSuffix.
	// So only they are parked, and their first success still releases them all.
	refusedSuffix = "/refused"
)

// Limits are what the namespaces share.
type Limits struct {
	Workers int
	// Rate is attempts a second, or +Inf.
	Rate float64
	// Urgent may be nil. While a key of this kind waits, each other kind gets only one of its namespace's workers.
	Urgent *kinds.Kind
	// Parked is told when a namespace is parked, and when that ends.
	Parked func(namespace string, parked bool)
	// Overloaded, if it is set, is told when all namespaces begin to wait because the API server answers 429.
	Overloaded func(backoff time.Duration)
}

// Turns decides which key is attempted next, so that no namespace that hangs, fails or floods can hold up another.
// A key whose namespace has had its share waits here, and holds no worker, until its turn puts it into the Queue.
type Turns struct {
	Queue   *Queue
	options Options
	limits  Limits
	// depth is the workqueue's own gauge, which also counts the keys that wait here.
	depth workqueue.GaugeMetric
	// shared is the number of workers that the busy namespaces share.
	// The rest stay free for a namespace that has just become busy.
	shared int
	// maxPacing is how many keys of one namespace may wait for the rate limit at once. The rate limit serves
	// them in order, so a low number makes the namespaces take turns. A high rate needs a few, or slots would go unused.
	maxPacing int

	mu     sync.Mutex
	pace   *rate.Limiter
	byName map[string]*namespace
	// busy holds the namespaces that are not parked, and have a key in the workqueue or with a worker.
	busy map[*namespace]bool
	// parked counts the parked namespaces, and parkedWorkers the workers that they hold.
	parked, parkedWorkers int
	// refused holds the keys that have had ErrRefused, and no success since.
	refused  map[object.Key]bool
	overload overload
}

type namespace struct {
	name    string
	waiting waitingKeys
	// called holds the keys whose turn has come, while they are in the workqueue.
	called map[object.Key]bool
	// working holds the keys that have an Attempt.
	working map[object.Key]bool
	// pacing counts those of them that wait for the rate limit.
	pacing, window, failures int
	parked                   bool
	// notBefore is when a parked namespace may try again.
	notBefore, lastFailure time.Time
}

// NewTurns returns Turns with an empty Queue. The options must have Metrics.
func NewTurns(options Options, limits Limits) *Turns {
	const maxReserved, pacingAhead = 4, 20 * time.Millisecond
	return &Turns{
		Queue: New(options), options: options, limits: limits, depth: options.Metrics.NewDepthMetric(options.Name),
		shared:    limits.Workers - min(limits.Workers/2, maxReserved),
		maxPacing: int(min(math.Ceil(limits.Rate*pacingAhead.Seconds()), float64(limits.Workers))),
		pace:      rate.NewLimiter(min(rate.Limit(limits.Rate), rate.Inf), 1),
		byName:    map[string]*namespace{}, busy: map[*namespace]bool{},
		refused: map[object.Key]bool{}, overload: overload{throttled: map[string]bool{}},
	}
}

// wakeUpKey names no object. It is queued for a given time, so that a worker then looks at the namespace again.
func wakeUpKey(namespace string) object.Key { return object.Key{Namespace: namespace} }

func isWakeUp(key object.Key) bool { return key == wakeUpKey(key.Namespace) }

// nameOf returns the name under which a key takes its turns.
func (t *Turns) nameOf(key object.Key) string {
	if t.refused[key] {
		return key.Namespace + refusedSuffix
	}
	return key.Namespace
}

func (t *Turns) namespace(key object.Key) *namespace {
	name := t.nameOf(key)
	if t.byName[name] == nil {
		t.byName[name] = &namespace{
			name: name, called: map[object.Key]bool{}, working: map[object.Key]bool{}, window: firstWindow,
		}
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
	switch n := t.namespace(key); {
	case n.working[key]:
		// The workqueue hands the key out again after its attempt.
		// If the key were called now, it would use up its namespace's room until then.
		t.Queue.Add(key)
	case !n.called[key] && !n.waiting.has(key):
		t.wait(n, key, isRetry)
		t.callNext(n)
	}
}

// Forget is for a key that needs no attempt any more. It cancels the key's retry, and its wait for a turn.
func (t *Turns) Forget(key object.Key) {
	t.Queue.Forget(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byName[t.nameOf(key)]
	if n != nil && n.working[key] {
		return
	}
	delete(t.refused, key)
	if n == nil {
		return
	}
	delete(n.called, key)
	if n.waiting.has(key) {
		n.waiting.remove(kindAndName{key.Kind, key.Name})
		t.depth.Dec()
	}
	t.callNext(n)
}

// Upcoming returns a namespace's keys of one kind whose turn has come, and then at most limit of those that wait.
func (t *Turns) Upcoming(namespace string, kind *kinds.Kind, limit int) (keys []object.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.byName[namespace]
	if n == nil {
		return nil
	}
	for _, underWay := range []map[object.Key]bool{n.working, n.called} {
		for key := range underWay {
			if key.Kind == kind {
				keys = append(keys, key)
			}
		}
	}
	next := n.waiting.order.keys[lane{kind: kind}]
	for _, key := range next[:min(limit, len(next))] {
		keys = append(keys, object.Key{Kind: kind, Namespace: namespace, Name: key.name})
	}
	return keys
}

func (t *Turns) wait(n *namespace, key object.Key, isRetry bool) {
	n.waiting.push(key, isRetry)
	t.depth.Inc()
}

// take returns nil if no attempt is to be made now.
func (t *Turns) take(key object.Key) *Attempt {
	// The workqueue hands a key out again at once if it was added during a failed attempt. Its backoff must still hold.
	skip, isRetry := isWakeUp(key) || t.Queue.Scheduled(key), t.Queue.Failures(key) > 0
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.namespace(key)
	defer t.callNext(n)
	called := n.called[key]
	delete(n.called, key)
	switch {
	case skip, n.waiting.has(key):
		return nil
	case n.parked && t.parkedAreAtLimit():
	case called, n.waiting.len() == 0 && t.room(n) > 0:
		n.pacing++
		n.working[key] = true
		if n.parked {
			t.parkedWorkers++
		}
		return &Attempt{Key: key, turns: t, namespace: n, wasParked: n.parked}
	}
	t.wait(n, key, isRetry)
	return nil
}

// room returns how many more keys of the namespace may have their turn now.
func (t *Turns) room(n *namespace) int {
	maxPacing := t.maxPacing
	switch {
	case n.parked && t.parkedAreAtLimit():
		return 0
	case n.parked && t.options.Now().Before(n.notBefore): // guard: parking
		return 0
	case n.parked:
		maxPacing = 1
	}
	return min(maxPacing-n.pacing, t.maxWorkers(n)-len(n.working)) - len(n.called)
}

func (t *Turns) maxWorkers(n *namespace) int {
	busy := len(t.busy)
	if !t.busy[n] {
		busy++
	}
	return min(n.window, max(t.shared/busy, 1))
}

// heldByKind counts the workers that each kind holds, or is about to.
func (n *namespace) heldByKind() map[*kinds.Kind]int {
	held := map[*kinds.Kind]int{}
	for _, keys := range []map[object.Key]bool{n.called, n.working} {
		for key := range keys {
			held[key.Kind]++
		}
	}
	return held
}

// callNext follows every change to a namespace.
// It puts waiting keys back into the workqueue, and forgets a namespace that is idle.
func (t *Turns) callNext(n *namespace) {
	for n.waiting.len() > 0 && t.room(n) > 0 {
		next := n.waiting.pop(n.heldByKind(), t.maxWorkers(n), t.limits.Urgent)
		key := object.Key{Kind: next.kind, Namespace: strings.TrimSuffix(n.name, refusedSuffix), Name: next.name}
		n.called[key] = true
		t.depth.Dec()
		t.Queue.Add(key)
	}
	now, isBusy := t.options.Now(), len(n.called)+len(n.working) > 0
	if isBusy && !n.parked {
		t.busy[n] = true
	} else {
		delete(t.busy, n)
	}
	switch forgetAt := n.lastFailure.Add(forgetFailures); {
	case n.waiting.len() > 0 && n.parked && now.Before(n.notBefore):
		t.Queue.AddAt(wakeUpKey(n.name), n.notBefore)
	case n.waiting.len() > 0 && !isBusy:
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
