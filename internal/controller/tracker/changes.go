package tracker

import (
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Changed puts a watch event into the index, and queues the keys whose verdicts it can alter.
func (t *Tracker) Changed(old, current *object.Object) {
	if old == current {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if old != nil {
		// The index may hold more of the object than the informer does, or nothing if no verdict needs it.
		old = t.index.Find(old.Key)
	}
	switch {
	case old == nil && current == nil:
		return
	case old != nil && current != nil && old.SameFacts(current):
		// No verdict can change, so nothing needs to be evaluated again.
		t.index.Put(current)
		return
	case old != nil:
		if current == nil {
			t.evaluateWhileParentExists(old)
		}
		t.index.Remove(old.Key)
		t.enqueueAffected(old, true)
		t.rememberUntilSynced(old) // guard: events-before-sync
	}
	if current != nil {
		t.index.Put(current)
		t.states.follow(current)
		// An object in the first list restarts no grace period, because it may have been there all along.
		t.enqueueAffected(current, old != nil || t.index.Synced(current.Kind, current.Namespace))
	}
	t.observers.changed(old, current)
}

// enqueueAffected queues o and the objects that it affects. If isEvent is set, it also restarts their grace timers.
func (t *Tracker) enqueueAffected(o *object.Object, isEvent bool) {
	if o.Kind == kinds.Namespace {
		t.queue.rescan(t.index.In(o.Name), t.health.cachesSynced)
		return
	}
	t.enqueue(o.Key)
	t.index.AffectedBy(o, func(key object.Key, restartGrace bool) {
		// This cannot wait for the next evaluation, which would miss a Job that has come and gone by then.
		if restartGrace && isEvent { // guard: event-restarts-grace
			t.states.restartGrace(key)
		}
		t.observers.affected(o.Key, key)
		t.enqueue(key)
	})
	if o.Finish != nil && o.Finish.Group != nil {
		settings, _ := t.config.Policy.SettingsOf(o, t.index.Get(object.NamespaceKey(o.Namespace)))
		for _, peer := range slices.Concat(t.index.Boundary(o, settings.KeepLast.Of(o.Finish)), t.index.Boundary(o, settings.KeepAtMost.Of(o.Finish))) {
			t.enqueue(peer.Key)
		}
	}
}

// enqueue skips a key that cannot be evaluated yet. It is queued when its caches have synced.
func (t *Tracker) enqueue(key object.Key) {
	if t.health.cachesSynced(key) {
		t.queue.Add(key)
	}
}

// Complete replaces the metadata of a workload by all that has been read of it. It reports false if the cache holds another version.
func (t *Tracker) Complete(whole *object.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	cached := t.index.Get(whole.Key)
	if cached == nil || cached.UID() != whole.UID() || cached.ResourceVersion() != whole.ResourceVersion() { // guard: read-of-this-version
		return cached == nil
	}
	t.index.Put(whole)
	t.enqueueAffected(whole, false)
	return true
}
