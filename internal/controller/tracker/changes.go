package tracker

import (
	"cmp"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Changed puts a watch event into the index, and queues the keys whose verdicts it can alter.
// Controller.route takes them from there.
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
		t.enqueueChanged(old, true)
		t.rememberUntilSynced(old) // guard: events-before-sync
	}
	if current != nil {
		t.index.Put(current)
		t.states.follow(current)
		// An object in the first list restarts no grace period, because it may have been there all along.
		t.enqueueChanged(current, old != nil || t.index.Synced(current.Kind, current.Namespace))
	}
	if old == nil || current == nil || !old.SameForItsPods(current) {
		t.enqueuePodsBelow(cmp.Or(current, old))
	}
}

// enqueueChanged queues o and the objects that it affects. If isEvent is set, it also restarts their grace timers.
func (t *Tracker) enqueueChanged(o *object.Object, isEvent bool) {
	if o.Kind == kinds.Namespace {
		// Even if a Namespace has no verdict, the events.Recorder must learn that it has changed.
		t.queue.Add(o.Key)
		t.rescan(o.Name, t.evaluated)
		for _, owner := range o.Targets(object.UsesElsewhere) {
			t.enqueue(owner)
		}
		return
	}
	t.enqueue(o.Key)
	t.enqueueAffectedBy(o, isEvent)
	if t.env.Policy.MayKeepNamespace(o, t.index) {
		t.enqueue(object.NamespaceKey(o.Namespace))
	}
	if o.Finish != nil && o.Finish.Group != nil {
		settings, _ := t.env.Policy.SettingsOf(o, t.index.Get(object.NamespaceKey(o.Namespace)))
		for _, limit := range []int{settings.KeepLast.Of(o.Finish), settings.KeepAtMost.Of(o.Finish)} {
			for _, peer := range t.index.Boundary(o, limit) {
				t.enqueue(peer.Key)
			}
		}
	}
}

// Requeue has a key evaluated and routed again.
func (t *Tracker) Requeue(key object.Key) { t.queue.Add(key) }

// PutFull replaces the metadata of a workload by all that has been read of it.
// It reports false if the cache holds another version.
func (t *Tracker) PutFull(full *object.Object) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	cached := t.index.Get(full.Key)
	// guard: read-of-this-version
	if cached == nil || cached.UID() != full.UID() || cached.ResourceVersion() != full.ResourceVersion() {
		return cached == nil
	}
	t.index.Put(full)
	t.enqueueChanged(full, false)
	t.enqueuePodsBelow(full)
	return true
}
