package tracker

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// This file holds what the informers report about their lists and watches. An empty namespace stands
// for all. A cache that has failed in one namespace holds up no other.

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
	t.health.update(watch{kind, namespace}, func(s *watchState) { s.listedAt, s.downSince, s.denied = t.config.Clock.Now(), time.Time{}, "" })
	t.config.Metrics.SetPermissionMissing(kind.Qualified(), namespace, false)
	t.markSynced(kind, namespace)
}

// Forbidden notes that gleaner may not list or watch a kind. If the kind is only a guard and has never been listed, the rules
// say what that keeps. A later refusal only makes the watch count as down, because an API server that is starting refuses everything.
func (t *Tracker) Forbidden(kind *kinds.Kind, namespace, verb string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := watch{kind, namespace}
	if t.health.watches[w].denied == verb {
		return
	}
	t.health.update(w, func(s *watchState) { s.denied = verb })
	if t.health.guards.Has(kind) && !t.health.isSettled(kind, namespace) {
		t.settle(kind, namespace, func() { t.index.SetForbidden(kind, namespace, true) })
	}
	if t.health.isBeyondRoles(w) {
		t.config.Log.Warn("gleaner may not read volumes, as with Roles alone, so a bound claim stays and keeps its owner; grant that, or take persistentvolume out of --guard-kinds (guardKinds)", "permission", w.permission(verb))
		return
	}
	t.config.Metrics.SetPermissionMissing(kind.Qualified(), namespace, true)
	t.config.Log.Warn("a permission is missing, so nothing that needs it is deleted", "permission", w.permission(verb))
}

// Served notes whether a custom resource is being read at this version. While none of its versions is, no object of it counts as gone.
func (t *Tracker) Served(kind *kinds.Kind, namespace string, served bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.index.SetServed(kind, namespace, served) || !t.health.keepers.Has(kind) {
		return
	}
	for name := range t.index.Namespaces() {
		if namespace == "" || namespace == name {
			t.rescanReaders(kind, name)
		}
	}
}

// rescanReaders queues the objects of a namespace whose rules read the kind, and that can be evaluated. It reports whether any kind's can.
func (t *Tracker) rescanReaders(kind *kinds.Kind, namespace string) bool {
	readers := t.config.Policy.Kinds.Where(func(k *kinds.Kind) bool {
		return t.health.reads(k, kind) && t.health.cachesSynced(object.Key{Kind: k, Namespace: namespace})
	})
	if len(readers) > 0 {
		t.queue.rescan(t.index.In(namespace), func(key object.Key) bool { return readers.Has(key.Kind) })
	}
	return len(readers) > 0
}

// ListFailed keeps the other namespaces from waiting for this one to be ready.
func (t *Tracker) ListFailed(kind *kinds.Kind, namespace string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.update(watch{kind, namespace}, func(s *watchState) { s.failed = true })
	t.enqueueHeldUp(kind, namespace)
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

func (t *Tracker) markSynced(kind *kinds.Kind, namespace string) {
	if !t.index.Synced(kind, namespace) {
		t.settle(kind, namespace, func() {
			t.index.MarkSynced(kind, namespace)
			t.index.SetForbidden(kind, namespace, false)
		})
	}
}

// settle changes what the index knows of a kind, and starts to evaluate the objects that have waited for that.
func (t *Tracker) settle(kind *kinds.Kind, namespace string, change func()) {
	affected := []string{namespace}
	if namespace == "" {
		affected = slices.DeleteFunc(slices.Sorted(t.index.Namespaces()), func(name string) bool { return t.index.Synced(kind, name) })
	}
	change()
	if len(t.health.unsyncedIn("")) == 0 {
		defer func() { t.eventsBeforeSync = nil }()
	}
	var anyQueued bool
	for _, name := range affected {
		// A Job that was deleted before its Service had been listed could not restart the Service's grace timer then.
		for _, o := range t.eventsBeforeSync[name] {
			t.enqueueAffected(o, true)
		}
		if len(t.health.unsyncedIn(name)) == 0 {
			delete(t.eventsBeforeSync, name)
		}
		anyQueued = t.rescanReaders(kind, name) || anyQueued
	}
	if anyQueued && (namespace == "" || t.ready) {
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
	for _, warning := range t.config.Policy.Unmatched(t.index) {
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
	// The events are kept only to restart the stored grace timers of objects that have not been listed yet. Restarting all such timers replaces them.
	t.eventsBeforeSync = nil
	for s := range t.states.byKey.All() {
		key := s.of.Key
		if t.index.Get(key) == nil { // guard: too-many-events-before-sync
			t.states.restartGrace(key)
		}
	}
}
