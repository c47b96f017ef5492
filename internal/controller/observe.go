package controller

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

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
		c.affect(old, true)
		if c.early != nil {
			c.early[old.UID] = old
		}
		if _, inDoubt := c.doubts[old.Key]; inDoubt {
			c.toSettle.Add(old.Key)
		}
	}
	if current != nil {
		c.index.Put(current)
		// The first listing is no event: the object may have been there all along.
		c.affect(current, old != nil || c.index.Complete(current.Kind))
		c.wantNamespace(current)
	}
}

func (c *Controller) affect(o *object.Object, isEvent bool) {
	if o.Kind == kinds.Namespace {
		c.enqueueNamespace(o.Name, c.canJudge)
		return
	}
	c.enqueue(o.Key)
	c.index.Neighbours(o, func(key object.Key, restart bool) {
		// A Job that came and went between two judgements must still restart the clock.
		if e := c.entries[key]; e != nil && restart && isEvent {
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
	if len(objects) > 0 {
		c.backlog = append(c.backlog, objects)
		c.feed()
	}
}

// feed moves the backlog into the queue a little at a time. A queued key costs 25 times what
// its place in the backlog does, and a deadline that passes should not wait behind 100,000.
func (c *Controller) feed() {
	const queued = 256
	for len(c.backlog) > 0 && c.toJudge.Len() < queued {
		c.toJudge.Add(c.backlog[0][0].Key)
		if c.backlog[0] = c.backlog[0][1:]; len(c.backlog[0]) == 0 {
			c.backlog[0], c.backlog = nil, c.backlog[1:]
		}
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
