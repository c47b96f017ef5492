package controller

import (
	"context"
	"log/slog"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/tracker"
	"gleaner/store"
)

const (
	// flushDelay gathers changes into one write. A crash loses at most this much, plus the write that is under way.
	flushDelay = 20 * time.Millisecond
	flushRetry = 2 * time.Second
	// maxStaged bounds the size of a transaction, and with it the memory that a large backlog takes at the start.
	maxStaged = 2048
	// expireEvery is how often an idle store drops old history.
	expireEvery = time.Hour
)

// Flusher writes the changes that are staged in the store to disk.
type Flusher struct {
	store   *store.Store
	tracker *tracker.Tracker
	log     *slog.Logger
	clock   clock.Clock
}

// Flush returns nil once every change that was staged before the call is on disk.
func (f *Flusher) Flush() error {
	err := f.store.Flush()
	f.tracker.RecoverFromStoreReset()
	return err
}

// flushIfBacklogged slows a worker down to the speed of the disk. A store that is failing is left to the run method, which retries.
func (f *Flusher) flushIfBacklogged() {
	if stats := f.store.Stats(); stats.Staged >= maxStaged && !stats.Failing {
		_ = f.Flush()
	}
}

// run flushes shortly after each change, until ctx ends.
func (f *Flusher) run(ctx context.Context) {
	expire := time.NewTicker(expireEvery)
	defer expire.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-expire.C:
			f.store.Expire()
		case <-f.store.Changed():
		}
		delay := flushDelay
		if failing {
			delay = flushRetry
		}
		if f.clock.Sleep(ctx, delay) != nil {
			return
		}
		err := f.Flush()
		if err != nil {
			f.log.Error("cannot write the store; nothing is deleted until it works, so check its disk", "error", err)
		} else if failing {
			f.log.Info("the store can be written again")
		}
		failing = err != nil
	}
}
