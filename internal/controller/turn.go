package controller

import (
	"context"
	"time"
)

// gatePoll is how often a worker looks whether it may delete again.
const gatePoll = 200 * time.Millisecond

func (c *Controller) hasBudget() bool { return c.DryRun || float64(c.Store.Spent()) < c.Budget }

// awaitTurn takes its turn after any other wait, so that workers do not set off together when one ends.
func (c *Controller) awaitTurn(ctx context.Context) error {
	open := func() bool { return c.MayDelete() && c.hasBudget() }
	for {
		wait, hasTurn := gatePoll, open()
		if hasTurn {
			wait = c.pace.Reserve(c.Clock.Now())
		}
		if err := c.Clock.Sleep(ctx, wait); err != nil || (hasTurn && open()) {
			return err
		}
	}
}
