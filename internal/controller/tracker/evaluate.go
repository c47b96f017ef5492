package tracker

import (
	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller/stage"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Evaluate is called for each key from the Queue, and queues the key again for its deadline.
// isObject is false if the key only marks a Checkpoint.
func (t *Tracker) Evaluate(key object.Key) (e stage.Evaluation, isObject bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.enqueueRescanBatch()
	if key == checkpointKey {
		t.onCheckpoint(t.queue.Len() == 0, t.describeHealth())
		return e, false
	}
	e = t.evaluate(key)
	switch live, isLive := t.liveVerdicts[key]; {
	case !e.Verdict.Notice.From.IsZero():
		t.queue.AddAt(key, e.Verdict.Notice.From)
	case e.Verdict.Action == policy.Wait:
		t.queue.AddAt(key, e.Verdict.DeleteAt)
	case isLive:
		t.queue.AddAt(key, live.until)
	case !e.Verdict.Until.IsZero():
		t.queue.AddAt(key, e.Verdict.Until)
	default:
		t.queue.Forget(key)
	}
	// Only this method counts a verdict, so that its caller learns of every change of reason.
	e.ReasonChanged = e.Object != nil && t.states.count(key, t.states.byKey.Get(key), e.Verdict)
	if e.ReasonChanged && key.Kind.IsWorkload() {
		t.enqueuePodsBelow(e.Object)
	}
	e.WatchIsBack = t.endWaitIfFresh(key, e.Due)
	return e, true
}

// Due evaluates key again, for a stage that is about to act. It returns the object and its verdict if a deletion, an
// adoption or an announcement is due now, and otherwise a nil object. It returns an error if one is due but must wait,
// because a cache that the verdict rests on may be stale.
func (t *Tracker) Due(key object.Key) (*object.Object, policy.Verdict, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.evaluate(key)
	if !e.Due || e.Verdict.Action == policy.Wait || !e.Verdict.Until.IsZero() {
		// The verdict or its deadline may have changed, and only Evaluate reports the one and schedules the other.
		t.enqueue(key)
	}
	if !e.Due {
		return nil, policy.Verdict{}, nil
	}
	if stale, _ := t.health.staleCache(key, t.now()); stale != nil {
		return nil, policy.Verdict{}, t.waitForWatch(key, stale)
	}
	return e.Object, e.Verdict, nil
}

// evaluate applies the policy to the cached object, and brings its state in line with the verdict.
func (t *Tracker) evaluate(key object.Key) stage.Evaluation {
	none := stage.Evaluation{Key: key}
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
		t.states.byKey.Put(s)
	}
	if s.deleted && !o.Terminating {
		return stage.Evaluation{Key: key, Deleted: true}
	}
	t.noteComeback(o, s) // guard: comeback-noted
	memory, now := t.memoryOf(o), t.now()
	v, isLive := t.adjust(o, t.env.Policy.Evaluate(o, t.index, memory, now), now)
	if !isLive {
		delete(t.liveVerdicts, key)
	}
	if !memory.JustAnnounced {
		delete(t.announced, key)
	}
	if v.Action == policy.None {
		t.forget(key)
		return none
	}
	if o.Linking().ByRule || o.Aging().IsSuspended || s.note != nil {
		t.updateNote(o, s, v, now)
	}
	t.states.update(o, s, v)
	return stage.Evaluation{Key: key, Object: o, Verdict: v, Due: v.CallsForWrite() && !s.handled}
}

func (t *Tracker) forget(key object.Key) {
	delete(t.liveVerdicts, key)
	delete(t.announced, key)
	if s := t.states.byKey.Get(key); s != nil {
		t.states.forget(key, s)
	}
}

// MarkHandled keeps an object from being due again until its verdict has changed.
// It is for an adoption or a dry run, after which the object stays.
func (t *Tracker) MarkHandled(key object.Key, uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.states.of(key, uid); s != nil {
		s.handled = true
	}
	// If the verdict has changed meanwhile, the next evaluation clears the flag.
	t.enqueue(key)
}

// MarkDeleted notes that an object is gone from the API server, before the watch says so.
func (t *Tracker) MarkDeleted(key object.Key, uid types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.states.of(key, uid); s != nil {
		s.deleted = true // guard: no-second-delete
		t.states.dropRecord(key, s)
		t.states.count(key, s, policy.Verdict{})
		// The cache may already show the object as terminating, and then the metrics must count it so.
		t.enqueue(key)
	}
}
