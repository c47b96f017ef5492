package tracker

import (
	"context"
	"time"

	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// process evaluates a key from the queue, and queues it again for its deadline.
func (t *Tracker) process(_ context.Context, key object.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.enqueueRescanBatch()
	if key == checkpointKey {
		t.onCheckpoint(Progress{Idle: t.queue.Len() == 0, Ready: t.ready, Unsynced: t.health.unsynced(), Denied: t.missingPermissions(false)})
		return
	}
	e := t.evaluate(key)
	switch overruled, isOverruled := t.overruled[key]; {
	case !e.Verdict.Notice.From.IsZero():
		t.queue.AddAt(key, e.Verdict.Notice.From)
	case e.Verdict.Action == policy.Wait:
		t.queue.AddAt(key, e.Verdict.DeleteAt)
	case !e.Verdict.Until.IsZero():
		t.queue.AddAt(key, e.Verdict.Until)
	case isOverruled:
		t.queue.AddAt(key, overruled.until)
	default:
		t.queue.Forget(key)
	}
	t.releaseIfFresh(key, e.Due)
	t.observers.processed(key, e.Due)
}

// evaluate applies the rules to the cached object, and brings its state in line with the verdict.
func (t *Tracker) evaluate(key object.Key) Evaluation {
	none := Evaluation{Key: key}
	if !t.health.cachesSynced(key) {
		return none
	}
	o, s := t.index.Get(key), t.states.byKey.Get(key)
	if o == nil {
		t.forget(key)
		return none
	}
	// A deletion and a creation can arrive as one update. The new object inherits nothing from the old one.
	if s != nil && s.of.UID() != o.UID() { // guard: new-uid-new-timer
		t.forget(key)
		s = nil
	}
	if s == nil {
		s = &state{of: o}
	}
	if s.deleted && !o.Terminating {
		return none
	}
	t.noteComeback(o, s) // guard: comeback-noted
	now := t.config.Clock.Now()
	v := t.adjust(o, t.config.Policy.Evaluate(o, t.index, t.memoryOf(o, s), now), now)
	if v.Action == policy.None {
		t.states.setNote(key, s, store.Note{})
		t.forget(key)
		return none
	}
	if o.Linking().ByRule || s.note != nil {
		t.updateNote(o, s, v)
	}
	changed := t.states.update(o, s, v)
	e := Evaluation{Key: key, Object: o, Verdict: v, Due: v.CallsForWrite() && !s.handled, ReasonChanged: changed, Facts: t.index, Memory: s.memory()}
	t.observers.evaluated(e)
	return e
}

// adjust adds to a verdict of the rules what only the Tracker knows: when the caches were listed, and what a live check has found.
func (t *Tracker) adjust(o *object.Object, v policy.Verdict, now time.Time) policy.Verdict {
	if overruled, ok := t.overruled[o.Key]; ok && v.Action == policy.Delete && now.Before(overruled.until) {
		overruled.verdict.Rule, overruled.verdict.Notice.Since = v.Rule, v.Notice.Since
		return overruled.verdict
	}
	delete(t.overruled, o.Key)
	return t.health.afterLastList(o, v, now)
}

func (t *Tracker) forget(key object.Key) {
	delete(t.overruled, key)
	delete(t.announced, key)
	if s := t.states.byKey.Get(key); s != nil {
		t.states.forget(key, s)
		t.observers.evaluated(Evaluation{Key: key})
	}
}

// checkpointKey goes through the queue like an object's key. When it comes out, every key that went in before it has been evaluated.
var checkpointKey = object.Key{}

// Progress says how far a Tracker has come.
type Progress struct {
	// Idle is whether no key waits to be evaluated.
	Idle bool
	// Ready is what Tracker.Ready reports.
	Ready bool
	// Unsynced names the caches that have not synced.
	Unsynced []string
	// Denied names the permissions that gleaner lacks, and should have.
	Denied []string
}

// Checkpoint has report called once the keys that are queued now have been evaluated. No verdict changes
// during that call. Like an Observer's functions, report must not call the Tracker.
func (t *Tracker) Checkpoint(report func(Progress)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onCheckpoint = report
	t.queue.Add(checkpointKey)
}
