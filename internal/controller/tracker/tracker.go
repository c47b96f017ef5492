// Package tracker keeps a current verdict for every cached object. It holds the index, the grace
// timers, the health of the caches, and the queue of keys to evaluate.
//
// It does no I/O: it sends no request, and only stages changes in the store. So no slow disk or API
// server can hold up an evaluation.
package tracker

import (
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/worker"
	"gleaner/metrics"
	"gleaner/store"
)

// Config is what a Tracker needs.
type Config struct {
	Policy  *policy.Policy
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Clock tells the API server's time.
	Clock clock.Clock
}

// Tracker implements informer.Handler. It is safe for concurrent use.
type Tracker struct {
	config    Config
	observers observers

	// mu makes a change to the index, and the restart of the grace timers that the change affects, one step.
	// Otherwise a worker could see that a Job is gone, and still find the old timer of the Job's Service.
	mu     sync.Mutex
	index  *index.Index
	states *states
	health *cacheHealth
	queue  *evaluationQueue
	ready  bool
	// eventsBeforeSync holds, by namespace, the objects that changed or were removed before the objects that
	// link to them had all been listed. It is nil once it is no longer needed. remembered counts its events.
	eventsBeforeSync map[string]map[types.UID]*object.Object
	remembered       int
	// heldUp holds, by kind and namespace, the keys that are due but wait for a watch.
	heldUp    map[object.Key]*heldUpGroup
	overruled map[object.Key]overruling
	// announced holds the writes to gleaner/delete-at that the cache does not show yet.
	announced map[object.Key]announcement
	recent    recentDeletions
	// onCheckpoint is the function of the last call of Checkpoint.
	onCheckpoint func(Progress)
}

// New loads the store's records. A record is neither used nor dropped until the caches that its kind needs have synced.
func New(config Config) (*Tracker, error) {
	t := &Tracker{config: config, index: config.Policy.NewIndex(), eventsBeforeSync: map[string]map[types.UID]*object.Object{}, heldUp: map[object.Key]*heldUpGroup{}, overruled: map[object.Key]overruling{}, announced: map[object.Key]announcement{}}
	t.health = newCacheHealth(config.Policy, t.index)
	t.queue = newEvaluationQueue(config)
	t.states = newStates(config.Store, config.Metrics)
	return t, errors.Join(t.states.load(config.Policy.Kinds), t.recent.load(config.Store))
}

// Observe adds an observer. It must be called before the Tracker is used.
func (t *Tracker) Observe(o Observer) { t.observers = append(t.observers, o) }

// Pool evaluates the queued keys. It has one worker, because an evaluation holds the lock.
func (t *Tracker) Pool() worker.Pool {
	return worker.Pool{Name: "evaluate", Queue: t.queue.Queue, Workers: 1, Process: t.process}
}

// HasObjectsIn reports whether any cached object lives in the namespace.
func (t *Tracker) HasObjectsIn(namespace string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index.HasNamespacedObjects(namespace)
}

// Namespace returns the cached Namespace, or nil.
func (t *Tracker) Namespace(name string) *object.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index.Get(object.NamespaceKey(name))
}

// Ready reports whether the caches have synced, apart from those of namespaces that cannot be listed.
func (t *Tracker) Ready() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ready
}

// RecoverFromStoreReset must be called after each flush. If the store has been replaced
// because it was damaged, every grace timer restarts and every record is written again.
func (t *Tracker) RecoverFromStoreReset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.states.resetIfStoreWasReplaced() { // guard: store-replaced
		for namespace := range t.index.Namespaces() {
			t.queue.rescan(t.index.In(namespace), t.health.cachesSynced)
		}
	}
}

// RestartGraceTimers is for a clock that has jumped forward, which would otherwise end every grace period and notice at once.
func (t *Tracker) RestartGraceTimers() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.states.byKey.All() {
		t.states.restartGrace(s.of.Key)
		if note := s.noteOrZero(); !note.NoticeSince.IsZero() {
			note.NoticeSince = time.Time{}
			t.states.setNote(s.of.Key, s, note)
		}
	}
	for namespace := range t.index.Namespaces() {
		t.queue.rescan(t.index.In(namespace), t.health.cachesSynced)
	}
}

// Assess returns the verdict on an object with the facts behind it. synced is false if the object cannot be evaluated yet.
func (t *Tracker) Assess(key object.Key) (a policy.Assessment, synced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rules, now, o := t.config.Policy, t.config.Clock.Now(), t.index.Find(key)
	var memory policy.Memory
	if o != nil {
		key, memory = o.Key, t.memoryOf(o, t.states.of(o.Key, o.UID()))
	}
	if rules.Kinds.Has(key.Kind) && rules.CoversNamespace(key.Namespace) && !t.health.cachesSynced(key) {
		return a, false
	}
	a = rules.Assess(key, o, t.index, memory, now)
	if a.Object != nil {
		a.Verdict = t.adjust(o, a.Verdict, now)
	}
	return a, true
}
