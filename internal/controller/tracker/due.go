package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// The methods in this file are for the deleter and the archiver.

// Due evaluates key again. It returns the object and its verdict if a deletion, an adoption or an announcement is due now, and otherwise a nil
// object. It returns an error if one is due but must wait, because a cache that the verdict rests on may be stale.
func (t *Tracker) Due(key object.Key) (*object.Object, policy.Verdict, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.evaluate(key)
	if e.Verdict.Action == policy.Wait || !e.Verdict.Until.IsZero() {
		// The deadline has moved, and only process schedules deadlines.
		t.queue.Add(key)
	}
	if !e.Due {
		return nil, policy.Verdict{}, nil
	}
	if stale, _ := t.health.staleCache(key, t.config.Clock.Now()); stale != nil {
		return nil, policy.Verdict{}, t.holdUp(key, stale)
	}
	return e.Object, e.Verdict, nil
}

// maxOverruled is the longest that a live check's verdict stands before the check is repeated.
const maxOverruled = 5 * time.Minute

// overruling is the verdict of a live check on a workload. Without it the workload, which has no grace period to restart, would be due again at once.
type overruling struct {
	verdict policy.Verdict
	until   time.Time
}

// MarkInUse is for an object that the API server has shown to be needed. kept is the verdict that says why.
func (t *Tracker) MarkInUse(key object.Key, uid types.UID, kept policy.Verdict) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch s := t.states.of(key, uid); {
	case s == nil:
	case s.timer.running():
		t.states.restartGrace(key)
	default:
		t.overruled[key] = overruling{kept, t.config.Clock.Now().Add(min(t.config.Policy.OrphanGrace, maxOverruled))}
	}
	if kept.Lacks != "" {
		t.config.Log.Warn("a permission is missing, so nothing that needs it is deleted", "permission", kept.Lacks+" in namespace "+key.Namespace)
	}
	t.queue.Add(key)
}

// MarkHandled keeps an object from being due again until its verdict has changed. It is for an adoption or a dry run, after which the object stays.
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
		t.states.markDeleted(key, s)
		t.observers.deleted(key)
		// The cache may already show the object as terminating, and then the metrics must count it so.
		t.enqueue(key)
	}
}

// BelongsToAnother reports whether a Pod's owners are known to lead to something that is not in the cascade.
// They are not if they end at a kind that gleaner does not watch.
func (t *Tracker) BelongsToAnother(cascade index.Cascade, owners []object.Owner) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	namespace, isUnwatched := cascade.Root.Namespace, func(owner object.Owner) bool { return !slices.ContainsFunc(t.health.watched, owner.Is) }
	for _, reference := range owners {
		if isUnwatched(reference) {
			return false
		}
		if owner := t.index.Owner(namespace, reference); owner != nil && slices.ContainsFunc(append(t.index.Ancestors(owner), owner), func(above *object.Object) bool {
			return above.UID() == cascade.Root.UID() || slices.ContainsFunc(above.Owners(), isUnwatched)
		}) {
			return false
		}
	}
	return len(owners) > 0
}
