package controller

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// doubtLasts is how long after it was begun a DELETE without a reply may yet take effect.
const doubtLasts = attemptTimeout + cluster.RequestTimeout

// begin spends budget and stages the intent. It takes the place of an earlier DELETE in
// doubt, since at most one of the two can take effect.
func (c *Controller) begin(a *attempt) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Other workers may have spent the last of it since this one's turn.
	if !c.hasBudget() {
		return fmt.Errorf("%w: the budget is spent", errPutOff)
	}
	if earlier, ok := c.doubts[a.object.Key]; ok {
		if earlier.UID != string(a.object.UID) {
			return fmt.Errorf("%w: its namesake's DELETE is not settled", errPutOff)
		}
		c.Store.Abandon(earlier)
	}
	c.sending[a.object.Key] = true
	a.intent.Record, a.intent.ResourceVersion, a.intent.At = newRecord(a.object, a.verdict), a.object.ResourceVersion, c.Clock.Now()
	c.Store.Begin(a.intent)
	return nil
}

// end hands whatever doubt the attempt leaves to settle.
func (c *Controller) end(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := a.object.Key
	delete(c.sending, key)
	if _, inDoubt := c.doubts[key]; inDoubt {
		c.toSettle.Forget(key)
		c.toSettle.Retry(key, 0)
	}
}

// withdraw undoes begin, for an attempt that is known to have deleted nothing.
func (c *Controller) withdraw(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.Store.Abandon(a.intent)
	if earlier, ok := c.doubts[a.object.Key]; ok {
		c.Store.Begin(earlier)
	}
}

// doubt leaves the intent in the store, and its budget spent, for settle.
func (c *Controller) doubt(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.doubts[a.object.Key] = a.intent
}

// bookDeletion and reportDeletion run once for each deletion, however it came to be known. The first needs the lock.
func (c *Controller) bookDeletion(key object.Key, d store.Deletion) {
	delete(c.doubts, key)
	c.markGone(key, types.UID(d.UID))
	c.Store.Complete(d)
	c.drain.done(d.Kind)
}

func (c *Controller) reportDeletion(ctx context.Context, key object.Key, d store.Deletion) {
	if !c.DryRun {
		c.Metrics.Deleted(d.Kind, d.Namespace, d.Reason, c.Clock.Now().Sub(d.DeleteAt))
	}
	c.Log.Info("deleted", about(d.Record)...)
	c.announce(ctx, key, d)
}

func (c *Controller) markGone(key object.Key, uid types.UID) {
	if e := c.entries[key]; e != nil && e.uid == uid {
		e.deleted = true
		c.dropRecord(key, e)
		c.count(key, e, policy.Verdict{})
		// The cache may already show it terminating, which is counted.
		c.enqueue(key)
	}
}

// settle finds out what became of a DELETE whose reply was lost, or that a crash cut short.
func (c *Controller) settle(ctx context.Context, key object.Key) error {
	c.mu.Lock()
	d, inDoubt := c.doubts[key]
	c.mu.Unlock()
	if !inDoubt {
		return nil
	}
	asked := c.Clock.Now()
	live, err := c.witness.find(ctx, key)
	if err != nil {
		return fmt.Errorf("cannot learn what became of an earlier DELETE: %w", err)
	}
	gone := live == nil || string(live.UID) != d.UID || live.Terminating
	c.mu.Lock()
	// While the server answered, another caller may have settled it, or a worker sent a new DELETE.
	current := c.doubts[key].At.Equal(d.At) && !c.sending[key]
	switch {
	case !current:
	case gone:
		c.bookDeletion(key, d)
	case live.ResourceVersion != d.ResourceVersion || asked.Sub(d.At) >= doubtLasts:
		// Its precondition can no longer hold, or the server has given up on it.
		delete(c.doubts, key)
		c.Store.Abandon(d)
	}
	c.mu.Unlock()
	if current && gone {
		c.reportDeletion(ctx, key, d)
	}
	return nil
}

// keepSettling has a queue of its own, because during a pause, or with the budget spent, every worker waits.
func (c *Controller) keepSettling(ctx context.Context, key object.Key) {
	if err := c.settle(ctx, key); err != nil && ctx.Err() == nil {
		c.Log.Warn("will try again", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "error", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, inDoubt := c.doubts[key]; inDoubt {
		c.toSettle.Retry(key, 0)
	} else {
		c.toSettle.Forget(key)
	}
}
