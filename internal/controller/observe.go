package controller

import (
	"cmp"
	"slices"
	"time"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// catchUp is how long a watch that was down gets to deliver what it missed.
const catchUp = 2 * time.Second

type cacheState struct {
	up bool
	// trustedFrom is when the cache counts as fresh again after its watch was down.
	trustedFrom time.Time
}

// Changed files a change, and queues the keys that it affects.
func (c *Controller) Changed(old, current *object.Object) {
	if old == current {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if old != nil && current != nil && old.Kind == kinds.Namespace && old.Marks() == current.Marks() && old.Selected == current.Selected {
		// No verdict can change, so the namespace's objects need not be judged again.
		c.index.Put(current)
		return
	}
	if old != nil {
		// An object that moves between a companion kind's two watches may be added by one before the other removes it.
		if filed := c.index.Get(old.Key); filed != nil && filed.HasJobLabel == old.HasJobLabel {
			c.index.Remove(old.Key)
		}
		c.affect(old)
		if !c.ready {
			c.early = append(c.early, old)
		}
	}
	if current != nil {
		c.index.Put(current)
		c.affect(current)
		c.wantNamespace(current)
	}
}

func (c *Controller) affect(o *object.Object) {
	if o.Kind == kinds.Namespace {
		c.enqueueNamespace(o.Name, c.canJudge)
		return
	}
	c.enqueue(o.Key)
	c.index.Neighbours(o, func(key object.Key, restart bool) {
		// A Job that came and went between two judgements must still restart the clock.
		if e := c.entries[key]; e != nil && restart {
			c.restartClock(key, e)
		}
		c.drain.follow(o.Key, key)
		c.enqueue(key)
	})
	for _, peer := range c.index.Borderline(o, c.Rules.KeepLast) {
		c.enqueue(peer.Key)
	}
}

// enqueue passes over a kind that cannot be judged yet: Filled queues all of it.
func (c *Controller) enqueue(key object.Key) {
	if c.canJudge(key.Kind) {
		c.toJudge.Add(key)
	}
}

// enqueueNamespace goes in the order of the store's keys, which makes its writes sequential.
func (c *Controller) enqueueNamespace(namespace string, wanted func(*kinds.Kind) bool) {
	var objects []*object.Object
	for o := range c.index.In(namespace) {
		if wanted(o.Kind) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Name, b.Name))
	})
	for _, o := range objects {
		c.toJudge.Add(o.Key)
	}
}

func (c *Controller) enqueueAll(wanted func(*kinds.Kind) bool) {
	for _, namespace := range slices.Sorted(c.index.Namespaces()) {
		c.enqueueNamespace(namespace, wanted)
	}
	for key := range c.entries {
		if wanted(key.Kind) && c.index.Get(key) == nil {
			c.toJudge.Add(key)
		}
	}
}

// canJudge reports whether the kind is in scope and every cache that its rule reads is filled.
func (c *Controller) canJudge(kind *kinds.Kind) bool {
	reads := c.reads[kind]
	return reads != nil && !slices.ContainsFunc(reads, func(read *kinds.Kind) bool { return !c.index.Complete(read) })
}

// staleCache returns a cache that the kind's rule reads and whose watch is down, or nil.
// The preconditions of a DELETE cover the kind's own, unless --keep-last takes evidence from it.
func (c *Controller) staleCache(kind *kinds.Kind) *kinds.Kind {
	ranked := c.Rules.KeepLast > 0 && kind.Rule == kinds.WorkloadRule
	for _, read := range c.reads[kind] {
		if state := c.caches[read]; (read != kind || ranked) && (!state.up || c.Clock.Now().Before(state.trustedFrom)) {
			return read
		}
	}
	return nil
}

// Filled starts the judging of the kinds that waited for this cache.
func (c *Controller) Filled(filled *kinds.Kind) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.index.MarkComplete(filled)
	// A Job that went before its Service was listed could not restart the Service's clock then.
	for _, o := range c.early {
		c.affect(o)
	}
	c.enqueueAll(func(kind *kinds.Kind) bool {
		// Jobs do not wait for the Services, but are reported if theirs is missing.
		return c.canJudge(kind) && (c.reads[kind].Has(filled) || (kind == kinds.Job && filled == kinds.Service))
	})
	for kind := range c.caches {
		if !c.index.Complete(kind) {
			return
		}
	}
	c.ready, c.early = true, nil
	c.Metrics.SetReady(true)
	c.Log.Info("the caches are filled")
}

// Watching notes whether a cache is being kept fresh.
func (c *Controller) Watching(kind *kinds.Kind, up bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	state := c.caches[kind]
	if up && !state.trustedFrom.IsZero() {
		state.trustedFrom = c.Clock.Now().Add(catchUp)
	} else if state.up && !up && c.index.Complete(kind) {
		state.trustedFrom = c.Clock.Now()
	}
	state.up = up
}
