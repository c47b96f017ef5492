package controller

import (
	"context"
	"time"

	"gleaner/internal/policy"
)

const (
	// flushDelay gathers changes into one write. A crash loses at most this much, plus the write under way.
	flushDelay = 20 * time.Millisecond
	flushRetry = 2 * time.Second
	// flushAt bounds a transaction, and so the memory that a backlog takes at the start.
	flushAt = 2048
	// expireEvery is how often an idle store drops old history.
	expireEvery = time.Hour
)

// flush writes the store. If it has been replaced for damage, every clock restarts and is recorded anew.
func (c *Controller) flush() error {
	err := c.Store.Flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	// The damage may have been met by another caller's flush.
	if resets := c.Store.Stats().Resets; resets != c.resets {
		c.resets = resets
		for key, e := range c.entries {
			e.clock = policy.Clock{}
			c.dropRecord(key, e)
		}
		c.enqueueAll(c.canJudge)
	}
	return err
}

// relieveStore slows a worker down to the disk's speed. A failing store is left to keepFlushing.
func (c *Controller) relieveStore() {
	if stats := c.Store.Stats(); stats.Staged >= flushAt && !stats.Failing {
		_ = c.flush()
	}
}

func (c *Controller) keepFlushing(ctx context.Context) {
	expire := time.NewTicker(expireEvery)
	defer expire.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-expire.C:
			c.Store.Expire()
		case <-c.Store.Changed():
		}
		delay := flushDelay
		if failing {
			delay = flushRetry
		}
		if c.Clock.Sleep(ctx, delay) != nil {
			return
		}
		err := c.flush()
		if err != nil {
			c.Log.Error("cannot write the store; nothing is deleted until it works, so check its disk", "error", err)
		} else if failing {
			c.Log.Info("the store can be written again")
		}
		failing = err != nil
	}
}
