package daemon

import (
	"context"
	"maps"
	"time"

	"gleaner/internal/daemon/hold"
	"gleaner/internal/report"
	"gleaner/store"
)

// This file keeps the hold's record where there is no Lease, and says how much will go when the hold ends.

const (
	holdPoll = time.Second
	// A count reads all pending deletions, and so is taken only every countInterval.
	countInterval = 10 * time.Second
	countLogGap   = time.Minute
)

// followHold returns when ctx ends, or when there is no hold any more.
func (d *daemon) followHold(ctx context.Context, db *store.Store) {
	var countedAt, loggedAt time.Time
	var logged map[string]int
	for {
		if d.election == nil {
			d.recordPolicyIn(db)
		}
		until := d.hold.Until()
		if until.IsZero() && d.hold.AllowsDeleting() {
			d.metrics.EndHold()
			return
		}
		d.metrics.SetHoldRemaining(until.Sub(d.client.Clock.Now()))
		if time.Since(countedAt) >= countInterval {
			if status := d.holdStatus(); status != nil && status.Kinds != nil {
				countedAt = time.Now()
				d.metrics.SetHoldDeletions(d.config.Policy.Features().Deletable().Names(), status.Kinds)
				if logged == nil || (!maps.Equal(logged, status.Kinds) && time.Since(loggedAt) >= countLogGap) {
					logged, loggedAt = status.Kinds, countedAt
					d.log.Warn("this is what will go when the hold ends", "until", until.Format(time.RFC3339),
						"deletions", status.Deletions, "kinds", status.Kinds, "later", status.Later)
				}
			}
		}
		if d.client.Clock.Sleep(ctx, holdPoll) != nil {
			return
		}
	}
}

// recordPolicyIn leaves the hold as it is if the store fails. Nothing is deleted then in any case.
func (d *daemon) recordPolicyIn(db *store.Store) {
	current, err := db.Policy()
	if err != nil {
		return
	}
	d.hold.Saw(current)
	next := d.hold.Next(current, false)
	if next.LastRun != current.LastRun || next.Held != current.Held || !next.Until.Equal(current.Until) {
		db.PutPolicy(next)
		err = db.Flush()
	}
	if err == nil {
		d.hold.Wrote(next)
	}
}

func (d *daemon) newHold() *hold.Hold {
	config := hold.Config{Policy: d.config.Fingerprint(), Period: d.config.Run.ChangeHold, DryRun: d.config.Run.DryRun}
	return hold.New(config, d.client.Clock, d.log)
}

// holdStatus returns nil if there is no hold.
func (d *daemon) holdStatus() *report.Hold {
	until, c, db := d.hold.Until(), d.controller.Load(), d.store.Load()
	if until.IsZero() {
		return nil
	}
	status := &report.Hold{Until: until.UTC()}
	// Until every object has been evaluated, the store holds the deadlines of the last policy.
	if c != nil && c.Tracker.Health().Ready && c.Tracker.Queue().Len() == 0 {
		d.allEvaluated.Store(true)
	}
	if !d.allEvaluated.Load() || db == nil || db.Flush() != nil {
		return status
	}
	counted, now := report.Hold{Until: status.Until, Kinds: map[string]int{}}, d.client.Clock.Now()
	for _, s := range d.config.Policy.AllSettings() {
		if end := counted.Until.Add(max(s.OrphanGrace, s.Notice)); end.After(counted.LaterUntil) {
			counted.LaterUntil = end
		}
	}
	for r, err := range db.Pending() {
		if err != nil {
			return status
		}
		if !r.DeleteAt.After(until) || !r.DeleteAt.After(now) {
			counted.Kinds[r.Kind]++
			counted.Deletions++
		} else if !r.DeleteAt.After(counted.LaterUntil) {
			counted.Later++
		}
	}
	return &counted
}
