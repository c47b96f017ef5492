package audit

import (
	"context"
	"time"

	"gleaner/internal/archive/sink"
	"gleaner/store"
)

// This file marks in the trail when each run began and ended. gaps.go reads those marks.

// markEvery keeps a bucket's lifecycle rule from expiring all marks of a long run.
const markEvery = 24 * time.Hour

// openRun is a run whose end the trail lacks.
type openRun struct {
	store.Run
	// unconfirmed is the time of the run's oldest DELETE that may yet turn out to have been a deletion, or zero.
	unconfirmed time.Time
}

func (t *Trail) readRuns() (runs []openRun, err error) {
	created, err := t.Store.Created()
	if err != nil {
		return nil, err
	}
	if !t.Current.Start.IsZero() && !created.Equal(t.Current.Store) { // guard: audit-store-replaced
		// The store was damaged, and has been replaced. The run so far never gets its end, which shows the gap.
		t.Current.Start, t.Current.Store = created, created
		t.Store.PutRun(t.Current)
		if err := t.Store.Flush(); err != nil {
			return nil, err
		}
	}
	for run, err := range t.Store.Runs() {
		if err != nil {
			return nil, err
		}
		// A change that was staged when the store was replaced can have carried the run over.
		if !run.Store.Equal(created) { // guard: audit-run-of-this-store
			t.Store.DropRun(run)
			continue
		}
		runs = append(runs, openRun{Run: run})
	}
	for intent, err := range t.Store.Intents() {
		if err != nil {
			return nil, err
		}
		for i := len(runs) - 1; i >= 0; i-- {
			if !intent.At.Before(runs[i].Start) {
				runs[i].unconfirmed = earlier(runs[i].unconfirmed, intent.At) // guard: audit-unconfirmed-run
				break
			}
		}
	}
	return runs, nil
}

// earlier takes a zero known for no time at all.
func earlier(known, at time.Time) time.Time {
	if known.IsZero() || at.Before(known) {
		return at
	}
	return known
}

func (t *Trail) markStarts(ctx context.Context, runs []openRun) error {
	for i := range runs {
		if run := &runs[i].Run; run.MarkedAt.IsZero() {
			if err := t.markOpen(ctx, run, run.Start); err != nil {
				return err
			}
		}
	}
	return nil
}

// markProgress follows the delivery of all that was deleted before now.
func (t *Trail) markProgress(ctx context.Context, runs []openRun, now time.Time, isLast bool) (err error) {
	for _, run := range runs {
		isCurrent := run.Start.Equal(t.Current.Start)
		upTo := now
		if !run.unconfirmed.IsZero() { // guard: audit-mark-before-intent
			upTo = earlier(run.unconfirmed, now)
		}
		switch {
		case isCurrent && !isLast && upTo.Sub(run.MarkedAt) >= markEvery:
			err = t.markOpen(ctx, &run.Run, upTo)
		case !run.unconfirmed.IsZero():
		case !isCurrent:
			// When it was killed is not known.
			err = t.markEnded(ctx, run.Run, run.MarkedAt)
		case isLast:
			err = t.markEnded(ctx, run.Run, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Trail) markOpen(ctx context.Context, run *store.Run, upTo time.Time) error {
	err := t.Sink.Put(ctx, markName(*run, upTo, false), sink.Bytes(nil))
	if err == nil {
		run.MarkedAt = upTo
		t.Store.PutRun(*run)
	}
	return err
}

func (t *Trail) markEnded(ctx context.Context, run store.Run, upTo time.Time) error {
	err := t.Sink.Put(ctx, markName(run, upTo, true), sink.Bytes(nil))
	if err == nil {
		t.Store.DropRun(run)
	}
	return err
}
