package deleter

import (
	"context"
	"math"
	"time"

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
}

// workers is capped at the rate. The workers that wait for one slow list all send their
// DELETEs when it ends, and the cap keeps that burst to a second's worth.
func (l Limits) workers() int { return int(min(float64(l.Workers), max(l.Rate, minWorkers))) }

func (l Limits) hasBudget(db *store.Store) bool {
	return l.DryRun || float64(db.Spent()) < l.Budget // guard: budget
}

// HasBudget reports whether --delete-budget allows another DELETE now.
func (d *Deleter) HasBudget() bool { return d.config.Limits.hasBudget(d.env.Store) }

// maxUnconfirmed is how many unconfirmed DELETEs one namespace may have before it starts no other.
// Each of them holds budget.
func (l Limits) maxUnconfirmed() int { return int(min(max(l.Budget/10, 1), math.MaxInt32)) }

// waitForLimits waits for the end of a pause or an overload, for budget, and for the rate limit. It
// reserves its slot only after the other waits, so that the workers do not all start together when one ends.
func (d *Deleter) waitForLimits(ctx context.Context) error {
	allowed := func() bool { return d.config.Daemon.MayDelete() && d.HasBudget() && !d.turns.IsOverloaded() }
	for {
		wait, hasSlot := blockedPoll, allowed()
		if hasSlot {
			wait = d.turns.Reserve()
		}
		if err := d.env.Clock.Sleep(ctx, wait); err != nil {
			return err
		}
		if hasSlot && allowed() {
			return nil
		}
	}
}
