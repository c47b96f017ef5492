package tracker

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// The policy restarts a grace period when the facts behind it differ at an evaluation.
// This file holds every other restart, for what an evaluation cannot see.

const (
	// maxEventsBeforeSync bounds the memory that a kind which never syncs can cost.
	maxEventsBeforeSync = 10_000
	// maxLiveVerdictAge is the longest that a live check's verdict stands before the check is repeated.
	maxLiveVerdictAge = 5 * time.Minute
)

// restartGrace drops the record at once, so that a crash cannot bring the old timer back.
func (t *Tracker) restartGrace(key object.Key) {
	if s := t.states.byKey.Get(key); s != nil && s.timer.running() {
		s.timer = packedTimer{}
		t.states.dropRecord(key, s)
	}
}

// enqueueAffectedBy queues the other objects whose verdicts a change to o can alter. If isEvent is set, it restarts
// their grace periods. That cannot wait for their evaluation, which would miss a Job that has come and gone by then.
func (t *Tracker) enqueueAffectedBy(o *object.Object, isEvent bool) {
	t.index.AffectedBy(o, func(key object.Key, restartGrace bool) {
		if restartGrace && isEvent { // guard: event-restarts-grace
			t.restartGrace(key)
		}
		if restartGrace && key.Kind == kinds.Job {
			// Whatever waits for a Job may read its Pods.
			t.enqueuePodsBelow(t.index.Get(key))
		}
		t.env.Listener.Affected(o.Key, key)
		t.enqueue(key)
	})
}

// rememberUntilSynced keeps an object that has changed or gone, while an object that links to it may still be unlisted.
func (t *Tracker) rememberUntilSynced(old *object.Object) {
	if t.eventsBeforeSync == nil || !t.health.keepers.Has(old.Kind) || len(t.health.unsyncedIn(old.Namespace)) == 0 {
		return
	}
	if t.eventsBeforeSync[old.Namespace] == nil {
		t.eventsBeforeSync[old.Namespace] = map[types.UID]*object.Object{}
	}
	t.eventsBeforeSync[old.Namespace][old.UID()] = old
	t.remembered++
	if t.remembered < maxEventsBeforeSync {
		return
	}
	// The events are kept only to restart the stored grace timers of objects that have not been listed yet.
	// Restarting all such timers replaces them.
	t.eventsBeforeSync = nil
	for s := range t.states.byKey.All() {
		if t.index.Get(s.of.Key) == nil { // guard: too-many-events-before-sync
			t.restartGrace(s.of.Key)
		}
	}
}

// replayEventsBeforeSync follows a first list. A Job that was deleted before
// its Service had been listed could not restart the Service's grace period then.
func (t *Tracker) replayEventsBeforeSync(namespace string) {
	for _, o := range t.eventsBeforeSync[namespace] {
		t.enqueueChanged(o, true)
	}
	if len(t.health.unsyncedIn(namespace)) == 0 {
		delete(t.eventsBeforeSync, namespace)
	}
}

// liveVerdict is the verdict of a live check.
// Without it an object that has no grace period to restart would be due again at once.
type liveVerdict struct {
	verdict policy.Verdict
	until   time.Time
}

// MarkInUse is for an object that the API server has shown to be needed. kept is the verdict that says why.
func (t *Tracker) MarkInUse(o *object.Object, kept policy.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.states.of(o.Key, o.UID()) != nil {
		t.restartGrace(o.Key)
		t.liveVerdicts[o.Key] = liveVerdict{kept, t.now().Add(min(t.env.Policy.OrphanGrace, maxLiveVerdictAge))}
	}
	t.queue.Add(o.Key)
}

// RestartGraceTimers is for a clock that has jumped forward, which would end every grace period and notice at once.
func (t *Tracker) RestartGraceTimers() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for s := range t.states.byKey.All() {
		t.restartGrace(s.of.Key)
		note := s.noteOrZero()
		note.NoticeSince = time.Time{}
		t.states.setNote(s.of.Key, s, note)
	}
	t.rescanAll()
}

// Flush returns nil once every change that was staged in the store before the call is on disk. If the store has
// been replaced because it was damaged, every grace period restarts and every record is written again.
func (t *Tracker) Flush() error {
	err := t.env.Store.Flush()
	t.mu.Lock()
	defer t.mu.Unlock()
	// The error cannot tell, because a query's flush may be the one that has found the file damaged.
	if resets := t.env.Store.Stats().Resets; resets != t.storeResets { // guard: store-replaced
		t.storeResets = resets
		for s := range t.states.byKey.All() {
			t.restartGrace(s.of.Key)
			t.states.dropRecord(s.of.Key, s)
			if s.note != nil {
				t.env.Store.PutNote(*s.note)
			}
		}
		t.rescanAll()
	}
	return err
}
