package controller

import (
	"context"
	"time"

	"gleaner/store"
)

const (
	// flushDelay gathers changes into one write. A crash loses at most this much, plus the write that is under way.
	flushDelay = 20 * time.Millisecond
	flushRetry = 2 * time.Second
	// expireEvery is how often an idle store drops old history.
	expireEvery = time.Hour
)

// flushIfBacklogged slows a worker down to the speed of the disk. A failing store is left to flushChanges.
func (c *Controller) flushIfBacklogged() {
	if stats := c.env.Store.Stats(); stats.Staged >= store.MaxStaged && !stats.Failing {
		_ = c.Tracker.Flush()
	}
}

// flushChanges writes the store shortly after each change, until ctx ends.
func (c *Controller) flushChanges(ctx context.Context) {
	expire := time.NewTicker(expireEvery)
	defer expire.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-expire.C:
			c.env.Store.Expire()
		case <-c.env.Store.Changed():
		}
		delay := flushDelay
		if failing {
			delay = flushRetry
		}
		if c.env.Clock.Sleep(ctx, delay) != nil {
			return
		}
		err := c.Tracker.Flush()
		if err != nil {
			c.env.Log.Error("cannot write the store; nothing is deleted until it works, so check its disk", "error", err)
		} else if failing {
			c.env.Log.Info("the store can be written again")
		}
		failing = err != nil
	}
}
