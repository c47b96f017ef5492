package tracker

import (
	"slices"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
)

// The methods in this file change nothing, so that asking about an object cannot alter what becomes of it.

// Assess returns the verdict on an object with the facts behind it. synced is false if it cannot be evaluated yet.
func (t *Tracker) Assess(key object.Key) (a policy.Assessment, synced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rules, now, o := t.env.Policy, t.now(), t.index.Find(key)
	var memory policy.Memory
	if o != nil {
		key, memory = o.Key, t.memoryOf(o)
	}
	if t.evaluated.Has(key.Kind) && rules.CoversNamespace(key.Namespace) && !t.health.cachesSynced(key) {
		return a, false
	}
	a = rules.Assess(key, o, t.index, memory, now)
	if a.Object != nil {
		a.Verdict, _ = t.adjust(o, a.Verdict, now)
	}
	return a, true
}

// Read calls read with the Tracker's lock held, so read must be quick and must not call the Tracker.
func (t *Tracker) Read(read func(policy.State)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.now()
	read(policy.State{Facts: t.index, Now: now, Current: func(o *object.Object) (v policy.Verdict, memory policy.Memory) {
		if t.health.cachesSynced(o.Key) {
			memory = t.memoryOf(o)
			v, _ = t.adjust(o, t.env.Policy.Evaluate(o, t.index, memory, now), now)
		}
		return v, memory
	}})
}

// adjust adds to a verdict of the policy what only the Tracker knows: when the caches were listed, and what a live
// check has found. isLive is whether that check's verdict still stands.
func (t *Tracker) adjust(o *object.Object, v policy.Verdict, now time.Time) (_ policy.Verdict, isLive bool) {
	live, found := t.liveVerdicts[o.Key]
	if !found || !now.Before(live.until) || (v.Action != policy.Delete && v.Notice.Write != policy.GiveNotice) {
		return t.health.afterLastList(o, v, now), false
	}
	// The notice ends too. What keeps the object may last for months, and nobody then expects the deletion.
	live.verdict.Rule = v.Rule
	if _, isShown := o.Announcement(); isShown && v.Notice.Period > 0 && !t.memoryOf(o).JustAnnounced {
		live.verdict.Notice.Write = policy.WithdrawNotice
	}
	return live.verdict, true
}

// Namespace returns the cached Namespace, or nil.
func (t *Tracker) Namespace(name string) *object.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.index.Get(object.NamespaceKey(name))
}

// CheckWatches fails if a cache that the verdict on the object rests on may be stale.
func (t *Tracker) CheckWatches(key object.Key) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stale, _ := t.health.staleCache(key, t.now()); stale != nil {
		return watchDownError{kind: stale}
	}
	return nil
}

// BelongsToAnother reports whether a Pod's owners are known to lead to something that is not in the cascade.
// They are not if they end at a kind that gleaner does not watch.
func (t *Tracker) BelongsToAnother(cascade index.Cascade, owners []object.Owner) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	isUnwatched := func(owner object.Owner) bool { return !slices.ContainsFunc(t.health.watched, owner.Is) }
	mayBeOurs := func(above *object.Object) bool {
		return above.UID() == cascade.Root.UID() || slices.ContainsFunc(above.Owners(), isUnwatched)
	}
	for _, reference := range owners {
		if isUnwatched(reference) {
			return false
		}
		owner := t.index.Owner(cascade.Root.Namespace, reference)
		if owner != nil && slices.ContainsFunc(append(t.index.Ancestors(owner), owner), mayBeOurs) {
			return false
		}
	}
	return len(owners) > 0
}

// Health is the state of the caches, in words for people.
type Health struct {
	// Ready is whether the caches have synced, apart from those of namespaces that cannot be listed.
	Ready bool
	// Unsynced names the caches that have not synced, and Down also those that are not being kept fresh.
	Unsynced, Down []string
	// Unwatched names the resources that gleaner may not watch.
	Unwatched []string
	// Missing names the permissions that gleaner lacks. Denied leaves out those that no Role could grant.
	Missing, Denied []string
}

// Health returns the state of the caches.
func (t *Tracker) Health() Health {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.describeHealth()
}

func (t *Tracker) describeHealth() Health {
	h := Health{Ready: t.ready, Unsynced: t.health.unsynced(), Down: t.health.unsynced()}
	for w, state := range t.health.watches {
		isExpected := t.health.isBeyondRoles(w)
		if !state.up && !isExpected {
			h.Down = append(h.Down, w.kind.Qualified())
		}
		if state.denied != "" {
			h.Unwatched, h.Missing = append(h.Unwatched, w.kind.Qualified()), append(h.Missing, w.permission(state.denied))
		}
		if state.denied != "" && !isExpected {
			h.Denied = append(h.Denied, w.permission(state.denied))
		}
	}
	for key, live := range t.liveVerdicts {
		if live.verdict.Lacks != "" {
			permission := live.verdict.Lacks + " in namespace " + key.Namespace
			h.Missing, h.Denied = append(h.Missing, permission), append(h.Denied, permission)
		}
	}
	for _, names := range []*[]string{&h.Down, &h.Unwatched, &h.Missing, &h.Denied} {
		*names = slices.Compact(slices.Sorted(slices.Values(*names)))
	}
	return h
}

func (w watch) permission(verb string) string {
	return cluster.Permission{Verb: verb, Resource: w.kind.GVR().GroupResource(), Namespace: w.namespace}.String()
}
