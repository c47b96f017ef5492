package deleter

import (
	"context"
	"math"
	"time"

	"gleaner/internal/cluster/clock"
	"gleaner/queue"
	"gleaner/store"
)

const (
	// minWorkers leaves some workers free when, at a low rate, a few requests hang.
	minWorkers = 8
	// blockedPoll is how often a worker checks whether a pause has ended, or budget has come free.
	blockedPoll = 200 * time.Millisecond
)

// Limits are the settings that bound how much is deleted.
type Limits struct {
	DryRun  bool
	Workers int
	// Rate is deletes a second, and Budget is deletes an hour. Each is +Inf if it is unlimited.
	Rate, Budget float64
	// MayDelete is false during a pause, and when another replica may have become the leader. It is asked right before each DELETE.
	MayDelete func() bool
}

// workers is capped at the rate. The workers that wait for one slow list all send their
// DELETEs when it ends, and the cap keeps that burst to a second's worth.
func (l Limits) workers() int { return int(min(float64(l.Workers), max(l.Rate, minWorkers))) }

type limiter struct {
	Limits
	pace  *queue.Pace
	store *store.Store
	clock clock.Clock
}

func newLimiter(config Config) *limiter {
	return &limiter{Limits: config.Limits, pace: queue.NewPace(config.Rate), store: config.Store, clock: config.Clock}
}

func (l *limiter) hasBudget() bool {
	if !l.DryRun && float64(l.store.Spent()) >= l.Budget { // guard: budget
		return false
	}
	return true
}

// maxUnconfirmed is how many unconfirmed DELETEs one namespace may have before it starts no other. Each of them holds budget.
func (l *limiter) maxUnconfirmed() int { return int(min(max(l.Budget/10, 1), math.MaxInt32)) }

// waitForRateLimit also waits for the end of a pause and for budget. It reserves
// its slot only after those waits, so that the workers do not all start together when one ends.
func (l *limiter) waitForRateLimit(ctx context.Context) error {
	allowed := func() bool { return l.MayDelete() && l.hasBudget() }
	for {
		wait, hasSlot := blockedPoll, allowed()
		if hasSlot {
			wait = l.pace.Reserve(l.clock.Now())
		}
		if err := l.clock.Sleep(ctx, wait); err != nil {
			return err
		}
		if hasSlot && allowed() {
			return nil
		}
	}
}
