package tracker

import (
	"cmp"
	"time"

	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// catchUp is how long a watch that was down gets to deliver the events that it missed.
const catchUp = 2 * time.Second

// watch names the watch of a kind in one namespace, or in all namespaces if namespace is empty.
type watch struct {
	kind      *kinds.Kind
	namespace string
}

type watchState struct {
	up, wasDown bool
	// freshFrom is when the cache counts as fresh again after its watch was down.
	freshFrom time.Time
}

// cacheHealth knows which caches have synced, and which are being kept fresh. The Tracker's lock guards it.
type cacheHealth struct {
	index    *index.Index
	keepLast bool
	watched  kinds.Set
	// required and optional hold the kinds that each enabled kind needs as kinds.Cached and as kinds.CachedIfWatched.
	required, optional map[*kinds.Kind]kinds.Set
	watches            map[watch]watchState
}

func newCacheHealth(rules *policy.Rules, objects *index.Index) *cacheHealth {
	features := rules.Features()
	h := &cacheHealth{
		index: objects, keepLast: rules.KeepLast > 0, watched: features.Watched(),
		required: map[*kinds.Kind]kinds.Set{}, optional: map[*kinds.Kind]kinds.Set{}, watches: map[watch]watchState{},
	}
	for _, kind := range rules.Kinds {
		needs := kind.Needs(features)
		h.required[kind], h.optional[kind] = needs.Kinds(kinds.Cached), needs.Kinds(kinds.CachedIfWatched)
	}
	return h
}

// reads reports whether the rule of kind reads the cache of other.
func (h *cacheHealth) reads(kind, other *kinds.Kind) bool {
	return h.required[kind].Has(other) || h.optional[kind].Has(other)
}

// cachesSynced reports whether the kind is enabled and every cache that its rule requires has synced.
func (h *cacheHealth) cachesSynced(kind *kinds.Kind) bool {
	required := h.required[kind]
	for _, needed := range required {
		if !h.index.Synced(needed) { // guard: caches-synced
			return false
		}
	}
	return required != nil
}

func (h *cacheHealth) unsynced() kinds.Set {
	return h.watched.Where(func(kind *kinds.Kind) bool { return !h.index.Synced(kind) })
}

func (h *cacheHealth) setWatch(w watch, up bool, now time.Time) {
	state := h.watches[w]
	if up && !state.up && state.wasDown { // guard: catch-up
		state.freshFrom = now.Add(catchUp)
	}
	state.up, state.wasDown = up, state.wasDown || (state.up && !up)
	h.watches[w] = state
}

// staleCache returns a kind that the object's rule requires and whose cache may be stale in the object's namespace, or nil.
func (h *cacheHealth) staleCache(key object.Key, now time.Time) *kinds.Kind {
	// The preconditions of the DELETE cover the object's own cache, unless --keep-last also reads other objects from it.
	readsPeers := h.keepLast && key.Kind.Rule == kinds.WorkloadRule
	for _, needed := range h.required[key.Kind] {
		state := cmp.Or(h.watches[watch{needed, key.Namespace}], h.watches[watch{needed, ""}])
		if (needed != key.Kind || readsPeers) && (!state.up || now.Before(state.freshFrom)) { // guard: watches-up
			return needed
		}
	}
	return nil
}
