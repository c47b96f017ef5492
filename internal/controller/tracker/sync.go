package tracker

import (
	"slices"
	"time"

	"gleaner/internal/kinds"
)

// This file holds what the informers report about their lists and watches. An empty namespace stands
// for all. A cache that has failed in one namespace holds up no other.

// Filled notes that a cache has synced in all namespaces.
func (t *Tracker) Filled(kind *kinds.Kind) { t.changeHealth(func() { t.markSynced(kind, "") }) }

// Listed notes that the index has seen a whole list, whether the first or a later one.
func (t *Tracker) Listed(kind *kinds.Kind, namespace string) {
	t.changeHealth(func() {
		state := t.health.at(kind, namespace)
		state.listedAt, state.downSince, state.denied = t.now(), time.Time{}, ""
		state.failed = false // guard: failure-ends-with-list
		t.env.Metrics.SetPermissionMissing(kind.Qualified(), namespace, false)
		t.markSynced(kind, namespace)
	})
}

// ListFailed keeps the other namespaces from waiting for this one to be ready.
func (t *Tracker) ListFailed(kind *kinds.Kind, namespace string) {
	t.changeHealth(func() {
		t.health.at(kind, namespace).failed = true
		t.enqueueWaiting(kind, namespace)
	})
}

// WatchingIn notes whether a cache is being kept fresh.
func (t *Tracker) WatchingIn(kind *kinds.Kind, namespace string, up bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.health.at(kind, namespace).setUp(up, t.now())
	if up {
		t.enqueueWaiting(kind, namespace)
	}
}

// Forbidden notes that gleaner may not list or watch a kind. If the kind is only a guard and has never been listed,
// the policy says what that keeps. A later refusal only makes the watch count as down, because an API server that is
// starting refuses everything.
func (t *Tracker) Forbidden(kind *kinds.Kind, namespace, verb string) {
	w, warning := watch{kind, namespace}, ""
	t.changeHealth(func() {
		state := t.health.at(kind, namespace)
		if state.denied == verb {
			return
		}
		state.denied = verb
		if t.health.guards.Has(kind) && !t.health.isSettled(kind, namespace) {
			t.settle(kind, namespace, true)
		}
		if t.health.isBeyondRoles(w) {
			warning = "gleaner may not read volumes, as with Roles alone, so a bound claim stays and keeps its owner; " +
				"grant that, or take persistentvolume out of --guard-kinds (guardKinds)"
			return
		}
		t.env.Metrics.SetPermissionMissing(kind.Qualified(), namespace, true)
		warning = MissingPermission
	})
	if warning != "" {
		t.env.Log.Warn(warning, "permission", w.permission(verb))
	}
}

// MissingPermission is the log's message for a permission that gleaner should have.
const MissingPermission = "a permission is missing, so nothing that needs it is deleted"

// Served notes whether a custom resource is being read at this version.
// While none of its versions is, no object of it counts as gone.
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

// rescanReaders queues the objects of a namespace whose rules read the kind, and that can be evaluated.
// It reports whether any kind's can.
func (t *Tracker) rescanReaders(kind *kinds.Kind, namespace string) bool {
	return t.rescan(namespace, t.evaluated.Where(func(k *kinds.Kind) bool { return t.health.reads(k, kind) }))
}

func (t *Tracker) markSynced(kind *kinds.Kind, namespace string) {
	if !t.index.Synced(kind, namespace) {
		t.settle(kind, namespace, false)
	}
}

// settle notes that a cache has synced, or may not be read, and queues the objects that have waited to know that.
func (t *Tracker) settle(kind *kinds.Kind, namespace string, forbidden bool) {
	affected := []string{namespace}
	if namespace == "" {
		isSynced := func(name string) bool { return t.index.Synced(kind, name) }
		affected = slices.DeleteFunc(slices.Sorted(t.index.Namespaces()), isSynced)
	}
	if !forbidden {
		t.index.MarkSynced(kind, namespace)
	}
	t.index.SetForbidden(kind, namespace, forbidden)
	var anyQueued bool
	for _, name := range affected {
		t.replayEventsBeforeSync(name)
		anyQueued = t.rescanReaders(kind, name) || anyQueued
	}
	if len(t.health.unsyncedIn("")) == 0 {
		t.eventsBeforeSync = nil
	}
	if anyQueued && (namespace == "" || t.ready) {
		t.enqueueRecordsWithoutObject()
	}
}

// changeHealth makes a change, under the lock, that may make the Tracker ready.
func (t *Tracker) changeHealth(change func()) {
	t.mu.Lock()
	change()
	if t.ready || !t.health.ready() {
		t.mu.Unlock()
		return
	}
	t.ready = true
	t.enqueueRecordsWithoutObject()
	unsynced, unmatched := t.health.unsynced(), t.env.Policy.Unmatched(t.index)
	t.mu.Unlock()

	t.env.Metrics.SetReady(true)
	if len(unsynced) > 0 {
		t.env.Log.Warn("some namespaces cannot be listed; gleaner works in the others, and keeps trying", "caches", unsynced)
	} else {
		t.env.Log.Info("the caches are filled")
	}
	for _, warning := range unmatched {
		t.env.Log.Warn(warning + "; check it for a typo")
	}
}

// enqueueRecordsWithoutObject has the stored records dropped whose objects went while gleaner was down.
func (t *Tracker) enqueueRecordsWithoutObject() {
	for s := range t.states.byKey.All() {
		if t.index.Get(s.of.Key) == nil {
			t.enqueue(s.of.Key)
		}
	}
}
