package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what the informers report about their lists and watches. An empty namespace stands
// for all. No rule reads across namespaces, so a cache that is missing or stale in one holds up no other.

// maxEventsBeforeSync bounds the memory that a kind which never syncs can cost.
const maxEventsBeforeSync = 10_000

// Filled notes that a cache has synced in all namespaces.
func (t *Tracker) Filled(kind *kinds.Kind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.markSynced(kind, "")
}

// Listed notes that the index has seen a whole list, whether the first or a later one.
func (t *Tracker) Listed(kind *kinds.Kind, namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.update(watch{kind, namespace}, func(s *watchState) { s.listedAt, s.downSince = t.config.Clock.Now(), time.Time{} })
	t.markSynced(kind, namespace)
}

// Served notes whether a custom resource is being read at this version. While none of its versions is, no object of it counts as gone.
func (t *Tracker) Served(kind *kinds.Kind, namespace string, served bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.index.SetServed(kind, namespace, served) {
		return
	}
	for name := range t.index.Namespaces() {
		if namespace == "" || namespace == name {
			t.queue.rescan(t.index.In(name), func(key object.Key) bool { return t.health.cachesSynced(key) && t.health.reads(key.Kind, kind) })
		}
	}
}

// ListFailed keeps the other namespaces from waiting for this one to be ready.
func (t *Tracker) ListFailed(kind *kinds.Kind, namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.update(watch{kind, namespace}, func(s *watchState) { s.failed = true })
	t.checkReady()
}

// Watching is WatchingIn for all namespaces.
func (t *Tracker) Watching(kind *kinds.Kind, up bool) { t.WatchingIn(kind, "", up) }

// WatchingIn notes whether a cache is being kept fresh.
func (t *Tracker) WatchingIn(kind *kinds.Kind, namespace string, up bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.update(watch{kind, namespace}, func(s *watchState) { s.setUp(up, t.config.Clock.Now()) })
	if up {
		t.enqueueHeldUp(kind, namespace)
	}
}

// markSynced starts to evaluate the objects that have waited for this cache.
func (t *Tracker) markSynced(kind *kinds.Kind, namespace string) {
	if t.index.Synced(kind, namespace) {
		return
	}
	newlySynced := []string{namespace}
	if namespace == "" {
		newlySynced = slices.DeleteFunc(slices.Sorted(t.index.Namespaces()), func(name string) bool { return t.index.Synced(kind, name) })
	}
	t.index.MarkSynced(kind, namespace)
	for _, name := range newlySynced {
		// A Job that was deleted before its Service had been listed could not restart the Service's grace timer then.
		for _, o := range t.eventsBeforeSync[name] {
			t.enqueueAffected(o, true)
		}
		if len(t.health.unsyncedIn(name)) == 0 {
			delete(t.eventsBeforeSync, name)
		}
		t.queue.rescan(t.index.In(name), func(key object.Key) bool { return t.health.cachesSynced(key) && t.health.reads(key.Kind, kind) })
	}
	if len(t.health.unsyncedIn("")) == 0 {
		t.eventsBeforeSync = nil
	}
	if namespace == "" || t.ready {
		t.enqueueRecordsWithoutObject()
	}
	t.checkReady()
}

func (t *Tracker) checkReady() {
	if t.ready || !t.health.ready() {
		return
	}
	t.ready = true
	t.enqueueRecordsWithoutObject()
	t.config.Metrics.SetReady(true)
	if unsynced := t.health.unsynced(); len(unsynced) > 0 {
		t.config.Log.Warn("some namespaces cannot be listed; gleaner works in the others, and keeps trying", "caches", unsynced)
	} else {
		t.config.Log.Info("the caches are filled")
	}
	for _, warning := range t.config.Rules.Unmatched(t.index) {
		t.config.Log.Warn(warning + "; check it for a typo")
	}
}

// enqueueRecordsWithoutObject has the stored records dropped whose objects went while gleaner was down.
func (t *Tracker) enqueueRecordsWithoutObject() {
	for s := range t.states.byKey.All() {
		key := s.of.Key
		if t.index.Get(key) == nil {
			t.enqueue(key)
		}
	}
}

// rememberUntilSynced keeps an object that has changed or gone, for as long as an object that links to it may still be unlisted.
func (t *Tracker) rememberUntilSynced(old *object.Object) {
	if t.eventsBeforeSync == nil || len(t.health.unsyncedIn(old.Namespace)) == 0 {
		return
	}
	if t.eventsBeforeSync[old.Namespace] == nil {
		t.eventsBeforeSync[old.Namespace] = map[types.UID]*object.Object{}
	}
	t.eventsBeforeSync[old.Namespace][old.UID] = old
	t.remembered++
	if t.remembered < maxEventsBeforeSync {
		return
	}
	// The events are kept only to restart the stored grace timers of objects that have not been listed yet. Restarting all such timers replaces them.
	t.eventsBeforeSync = nil
	for s := range t.states.byKey.All() {
		key := s.of.Key
		if t.index.Get(key) == nil { // guard: too-many-events-before-sync
			t.states.restartGrace(key)
		}
	}
}
