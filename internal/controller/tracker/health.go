package tracker

import (
	"cmp"
	"slices"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// A watch that has been resumed needs time to deliver the events that it missed.
// It gets minCatchUp plus the time that it was down, up to maxCatchUp.
const (
	minCatchUp = 100 * time.Millisecond
	maxCatchUp = 2 * time.Second
)

// watch names the watch of a kind in one namespace, or in all namespaces if namespace is empty.
type watch struct {
	kind      *kinds.Kind
	namespace string
}

type watchState struct {
	up bool
	// failed is whether a list or a watch has failed since the last list.
	failed bool
	// denied is the verb that the API server has refused since the last list, or empty.
	denied string
	// listedAt is when the index had seen the last list. What happened before that list, gleaner may have missed.
	listedAt time.Time
	// downSince is zero if the watch is up, has never been up, or has just been listed.
	downSince time.Time
	// freshFrom is when the cache counts as fresh again after its watch was down.
	freshFrom time.Time
}

// cacheHealth knows which caches have synced, and which are being kept fresh. The Tracker's lock guards it.
type cacheHealth struct {
	index *index.Index
	// guards are those of watched without whose permissions gleaner goes on. keepers are the keepers of all enabled kinds.
	watched, guards, keepers kinds.Set
	// complete holds those of namespaces in which no cache is unsynced.
	complete map[string]bool
	// namespaces are those of --namespace, or the one empty name that stands for all.
	namespaces []string
	caches     map[*kinds.Kind]cachesOfKind
	watches    map[watch]*watchState
}

// cachesOfKind are the caches that the rule of an enabled kind reads.
type cachesOfKind struct {
	// required and optional are the kinds that it needs as kinds.Cached and as kinds.CachedIfWatched.
	required, optional kinds.Set
	// keepers are the required kinds whose objects can keep an orphan, as a Job keeps its claim.
	// Only a watch shows that one has come and gone.
	keepers kinds.Set
}

func newCacheHealth(rules *policy.Policy, objects *index.Index) *cacheHealth {
	features := rules.Features()
	h := &cacheHealth{
		index: objects, watched: features.Watched(), guards: features.WatchedOnlyAsGuards(), namespaces: rules.Namespaces,
		complete: map[string]bool{}, caches: map[*kinds.Kind]cachesOfKind{}, watches: map[watch]*watchState{},
	}
	if len(h.namespaces) == 0 {
		h.namespaces = []string{""}
	}
	for _, kind := range features.Evaluated() {
		// If Pods are not in --kinds, no watch serves their links.
		needs := slices.DeleteFunc(kind.Needs(features), func(need kinds.Need) bool {
			return need.Cache == kinds.Cached && !h.watched.Has(need.Kind)
		})
		h.caches[kind] = cachesOfKind{needs.Kinds(kinds.Cached), needs.Kinds(kinds.CachedIfWatched), needs.Keepers()}
		h.keepers = h.keepers.With(needs.Keepers()...)
	}
	return h
}

// reads reports whether the rule of kind reads the cache of other.
func (h *cacheHealth) reads(kind, other *kinds.Kind) bool {
	return h.caches[kind].required.Has(other) || h.caches[kind].optional.Has(other)
}

// isSettled reports whether a cache has synced, or the rules know that gleaner may not read it.
func (h *cacheHealth) isSettled(kind *kinds.Kind, namespace string) bool {
	return h.index.Synced(kind, namespace) || h.index.Forbidden(kind, namespace)
}

// isBeyondRoles is true of a denied watch that no Role could allow, where gleaner may well have only Roles.
func (h *cacheHealth) isBeyondRoles(w watch) bool {
	return w.kind.ClusterScoped && h.namespaces[0] != "" && h.index.Forbidden(w.kind, "")
}

// cachesSynced reports whether the key's kind is enabled, and
// every cache that its rule requires has synced in its namespace.
func (h *cacheHealth) cachesSynced(key object.Key) bool {
	required := h.caches[key.Kind].required
	if required == nil || h.complete[""] || h.complete[key.Namespace] {
		return required != nil
	}
	for _, needed := range required {
		if !h.isSettled(needed, key.Namespace) { // guard: caches-synced
			return false
		}
	}
	return true
}

// unsyncedIn returns the watched kinds whose caches have not synced in the namespace.
func (h *cacheHealth) unsyncedIn(namespace string) (unsynced kinds.Set) {
	if h.complete[""] || h.complete[namespace] {
		return nil
	}
	unsynced = h.watched.Where(func(kind *kinds.Kind) bool { return !h.isSettled(kind, namespace) })
	if len(unsynced) == 0 && (namespace == "" || slices.Contains(h.namespaces, namespace)) {
		h.complete[namespace] = true
	}
	return unsynced
}

// unsynced names the caches that have not synced, for messages.
func (h *cacheHealth) unsynced() (names []string) {
	for _, namespace := range h.namespaces {
		for _, kind := range h.unsyncedIn(namespace) {
			name := kind.Qualified()
			if len(h.namespaces) > 1 {
				name += " in namespace " + namespace
			}
			names = append(names, name)
		}
	}
	return names
}

// ready reports whether all caches of at least one namespace have
// synced, and each other namespace has synced too or has failed.
func (h *cacheHealth) ready() (ready bool) {
	for _, namespace := range h.namespaces {
		unsynced := h.unsyncedIn(namespace)
		hasFailed := func(kind *kinds.Kind) bool { return h.of(kind, namespace).failed }
		if len(unsynced) > 0 && !slices.ContainsFunc(unsynced, hasFailed) {
			return false
		}
		ready = ready || len(unsynced) == 0
	}
	return ready
}

// of returns the state of the watch that covers a namespace.
func (h *cacheHealth) of(kind *kinds.Kind, namespace string) watchState {
	return *cmp.Or(h.watches[watch{kind, namespace}], h.watches[watch{kind, ""}], &watchState{})
}

// at returns the state of exactly this watch, to be changed.
func (h *cacheHealth) at(kind *kinds.Kind, namespace string) *watchState {
	w := watch{kind, namespace}
	h.watches[w] = cmp.Or(h.watches[w], &watchState{})
	return h.watches[w]
}

func (s *watchState) setUp(up bool, now time.Time) {
	if up && !s.downSince.IsZero() { // guard: catch-up
		s.freshFrom = now.Add(min(minCatchUp+now.Sub(s.downSince), maxCatchUp))
	}
	switch {
	case up:
		s.downSince = time.Time{}
	case s.up:
		s.downSince = now
	}
	s.up = up
}

// staleCache returns a kind that the object's rule requires and whose cache may be stale in the object's namespace,
// or nil. If that kind's watch is up and only has to catch up, staleCache also returns when it will have.
func (h *cacheHealth) staleCache(key object.Key, now time.Time) (stale *kinds.Kind, until time.Time) {
	for _, needed := range h.caches[key.Kind].required {
		// The preconditions of the DELETE cover the object itself, and the rules deal with a kind that may not be read.
		if (needed == key.Kind && !needed.HasCascade()) || h.index.Forbidden(needed, key.Namespace) {
			continue
		}
		if state := h.of(needed, key.Namespace); !state.up || now.Before(state.freshFrom) { // guard: watches-up
			if state.up {
				until = state.freshFrom
			}
			return needed, until
		}
		if needed.UsesAcrossNamespaces() && h.isBeingListedSomewhere(needed) { // guard: users-elsewhere-listed
			return needed, until
		}
	}
	return nil, until
}

// isBeingListedSomewhere passes over a namespace in which the kind
// has failed, so that one broken namespace does not stop all others.
func (h *cacheHealth) isBeingListedSomewhere(kind *kinds.Kind) bool {
	return slices.ContainsFunc(h.namespaces, func(namespace string) bool {
		state := h.of(kind, namespace)
		return !state.up && !state.failed && state.denied == ""
	})
}

// afterLastList postpones an orphan's deadline, so that gleaner watches the orphan
// for a quarter of its grace period after each list. A Job that is re-created for
// each run may have run, unseen, until just before that list, and may be back soon.
func (h *cacheHealth) afterLastList(o *object.Object, v policy.Verdict, now time.Time) policy.Verdict {
	if !v.Timer.Running() {
		return v
	}
	// A convention's shortest grace period counts from the last parent, so all of it must be watched.
	watched := max(v.Grace/4, o.Linking().MinGrace)
	for _, keeper := range h.caches[o.Kind].keepers {
		v = v.NotBefore(h.of(keeper, o.Namespace).listedAt.Add(watched), now) // guard: watched-after-list
	}
	return v
}
