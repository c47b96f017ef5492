package tracker

import (
	"slices"

	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// Read calls read with the Tracker's lock held. Like an Observer's functions, read must be quick and must not call the Tracker.
func (t *Tracker) Read(read func(policy.Forecast, *index.Index)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rules, now := t.config.Rules, t.config.Clock.Now()
	read(policy.Forecast{Rules: rules, Facts: t.index, Now: now, Current: func(o *object.Object) (policy.Verdict, policy.Memory) {
		if !t.health.cachesSynced(o.Key) {
			return policy.Verdict{}, policy.Memory{}
		}
		memory := t.memoryOf(o, t.states.of(o.Key, o.UID))
		return t.adjust(o, rules.Evaluate(o, t.index, memory, now), now), memory
	}}, t.index)
}

// Followers returns the fates of the cached objects that follow o, directly or in a chain.
func (t *Tracker) Followers(o *object.Object) map[*object.Object]policy.Fate {
	followers := map[*object.Object]policy.Fate{}
	t.Read(func(forecast policy.Forecast, objects *index.Index) {
		for next := []*object.Object{o}; len(next) > 0; next = next[1:] {
			candidates := slices.Collect(objects.Owned(next[0]))
			objects.Dependents(next[0], func(key object.Key, _ bool) { candidates = append(candidates, objects.Get(key)) })
			for _, candidate := range candidates {
				if fate := forecast.Follow(candidate); fate.Follows == next[0] && followers[candidate].Follows == nil && !objects.IsRepeat(candidate) {
					followers[candidate], next = fate, append(next, candidate)
				}
			}
		}
	})
	return followers
}

// WatchesDown names the watched resources whose caches are not being kept fresh.
func (t *Tracker) WatchesDown() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for w, state := range t.health.watches {
		if !state.up {
			names = append(names, w.kind.Qualified())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(append(names, t.health.unsynced()...))))
}
