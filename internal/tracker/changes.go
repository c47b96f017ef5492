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
	if old != nil && current != nil && old.Kind == kinds.Namespace && old.Marks() == current.Marks() && old.Selected == current.Selected {
		// No verdict can change, so the namespace's objects need not be evaluated again.
		t.index.Put(current)
		return
	}
	if old != nil {
		// An object that moves between a companion kind's two watches may be added by one before the other removes it.
		if indexed := t.index.Get(old.Key); indexed != nil && indexed.HasJobLabel == old.HasJobLabel {
			t.index.Remove(old.Key)
		}
		t.enqueueAffected(old, true)
		if t.eventsBeforeSync != nil { // guard: events-before-sync
			t.eventsBeforeSync[old.UID] = old
		}
	}
	if current != nil {
		t.index.Put(current)
		// An object in the first list is no event, because it may have been there all along.
		t.enqueueAffected(current, old != nil || t.index.Synced(current.Kind))
	}
	t.observers.changed(old, current)
}

// Filled notes that a cache has synced, and starts to evaluate the kinds that waited for it.
func (t *Tracker) Filled(synced *kinds.Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.index.MarkSynced(synced)
	// A Job that was deleted before its Service had been listed could not restart the Service's grace timer then.
	for _, o := range t.eventsBeforeSync {
		t.enqueueAffected(o, true)
	}
	unsynced := t.health.unsynced()
	if !slices.ContainsFunc(unsynced, func(kind *kinds.Kind) bool { return !kind.CRD }) {
		t.eventsBeforeSync = nil
	}
	t.enqueueAll(func(kind *kinds.Kind) bool { return t.health.cachesSynced(kind) && t.health.reads(kind, synced) })
	if len(unsynced) == 0 {
		t.config.Metrics.SetReady(true)
		t.config.Log.Info("the caches are filled")
	}
}

// Watching is WatchingIn for all namespaces.
func (t *Tracker) Watching(kind *kinds.Kind, up bool) { t.WatchingIn(kind, "", up) }

// WatchingIn notes whether a cache is being kept fresh. No rule reads across
// namespaces, so a watch that is down in one namespace holds up no other.
func (t *Tracker) WatchingIn(kind *kinds.Kind, namespace string, up bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.setWatch(watch{kind, namespace}, up, t.config.Clock.Now())
}

// enqueueAffected queues o and its dependents. If isEvent is set, it also restarts the dependents' grace timers.
func (t *Tracker) enqueueAffected(o *object.Object, isEvent bool) {
	if o.Kind == kinds.Namespace {
		t.queue.rescan(t.index.In(o.Name), t.health.cachesSynced)
		return
	}
	t.enqueue(o.Key)
	t.index.Dependents(o, func(key object.Key, restartGrace bool) {
		// This cannot wait for the next evaluation, which would miss a Job that has come and gone by then.
		if restartGrace && isEvent { // guard: event-restarts-grace
			t.states.restartGrace(key)
		}
		t.observers.affected(o.Key, key)
		t.enqueue(key)
	})
	for _, peer := range t.index.KeepLastBoundary(o, t.config.Rules.KeepLast) {
		t.enqueue(peer.Key)
	}
}

// enqueue skips a kind that cannot be evaluated yet. Filled queues all of its objects later.
func (t *Tracker) enqueue(key object.Key) {
	if t.health.cachesSynced(key.Kind) {
		t.queue.Add(key)
	}
}

// enqueueAll queues every object of the wanted kinds, and every stored record whose object is gone.
func (t *Tracker) enqueueAll(wanted func(*kinds.Kind) bool) {
	for _, namespace := range slices.Sorted(t.index.Namespaces()) {
		t.queue.rescan(t.index.In(namespace), wanted)
	}
	for key := range t.states.byKey {
		if wanted(key.Kind) && t.index.Get(key) == nil {
			t.queue.Add(key)
		}
	}
}
