package tracker

import (
	"slices"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// The methods in this file are for the commands that ask the daemon.

// Read calls read with the Tracker's lock held. Like an Observer's functions, read must be quick and must not call the Tracker.
func (t *Tracker) Read(read func(policy.State)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.config.Clock.Now()
	read(policy.State{Facts: t.index, Now: now, Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
		if !t.health.cachesSynced(o.Key) {
			return policy.Verdict{}, policy.Memory{}
		}
		memory := t.memoryOf(o, t.states.of(o.Key, o.UID()))
		return t.adjust(o, t.config.Policy.Evaluate(o, t.index, memory, now), now), memory
	}})
}

// WatchesDown names the watched resources whose caches are not being kept fresh.
func (t *Tracker) WatchesDown() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w, state := range t.health.watches {
		if !state.up && !t.health.isBeyondRoles(w) {
			names = append(names, w.kind.Qualified())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, t.health.unsynced()...))))
}

// MissingPermissions returns the resources that gleaner may not watch, and names every permission that it has found to be missing.
func (t *Tracker) MissingPermissions() (unwatched, permissions []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w, state := range t.health.watches {
		if state.denied != "" {
			unwatched = append(unwatched, w.kind.Qualified())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(unwatched))), t.missingPermissions(true)
}

func (t *Tracker) missingPermissions(beyondRolesToo bool) (names []string) {
	for w, state := range t.health.watches {
		if state.denied != "" && (beyondRolesToo || !t.health.isBeyondRoles(w)) {
			names = append(names, w.permission(state.denied))
		}
	}
	for key, overruled := range t.overruled {
		if overruled.verdict.Lacks != "" {
			names = append(names, overruled.verdict.Lacks+" in namespace "+key.Namespace)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (w watch) permission(verb string) string {
	return cluster.Permission{Verb: verb, Resource: w.kind.GVR().GroupResource(), Namespace: w.namespace}.String()
}
