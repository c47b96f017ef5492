package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"gleaner/internal/report"
	"gleaner/store"
)

const (
	runNotEnded = "a gleaner stopped before it had written all its entries, and its store has not delivered them"
	runUnknown  = "a gleaner may have run that left nothing in the archive"
)

// markedRun is a run's latest mark.
type markedRun struct {
	mark
	// firstOpen is the time of the oldest open mark that is left of the run, or zero.
	firstOpen time.Time
}

// cover sets what the marks and the files' names tell of the trail's completeness.
// Of the gaps that end before since, it only takes the end into account.
func (r *reader) cover(ctx context.Context, since time.Time) error {
	runs, err := r.readMarks(ctx)
	if err != nil {
		return err
	}
	var oldestMark time.Time
	places := map[store.Place]bool{}
	for _, run := range runs {
		places[run.place] = true
		if !run.firstOpen.IsZero() {
			oldestMark = earlier(oldestMark, run.firstOpen)
		}
	}
	if err := r.begin(ctx, oldestMark); err != nil {
		return err
	}
	for i, run := range runs {
		var next *mark
		if i+1 < len(runs) && runs[i+1].release == run.release {
			next = &runs[i+1].mark
		}
		r.allowForExpiry(run, next)
		// Without a Lease, a store stays in its series when other namespaces make it another release's.
		if run.ended && places[run.place.Next()] {
			continue
		}
		// Only a Lease, or the lock on a store, shows that a run had stopped when the next began.
		mayGoOn := next == nil || (!run.ended && !run.hasLease() && next.store != run.store)
		from := run.upTo
		if mayGoOn || !next.start.Before(since) {
			if from, err = r.deliveredUpTo(ctx, run.mark, next); err != nil {
				return err
			}
		}
		if mayGoOn {
			r.coverage.EndAt(from)
		}
		switch {
		case next == nil:
		case run.ended:
			r.coverage.Add(report.Gap{From: from, To: next.start, Cause: runUnknown})
		default:
			r.coverage.Add(report.Gap{From: from, To: next.start, Cause: runNotEnded})
		}
	}
	return nil
}

// allowForExpiry leaves out the time of a run whose files may have expired. A lifecycle rule goes by the time of
// writing, so a file that was delivered late outlives newer ones. Only an open mark vouches for its run's later files.
func (r *reader) allowForExpiry(run markedRun, next *mark) {
	switch {
	case run.firstOpen.Equal(run.start):
	case !run.firstOpen.IsZero():
		r.coverage.BeginAt(run.firstOpen)
	case next != nil:
		r.coverage.BeginAt(next.start)
	default:
		r.coverage.BeginAt(run.upTo)
	}
}

// readMarks returns the runs, ordered by release and start.
func (r *reader) readMarks(ctx context.Context) ([]markedRun, error) {
	names, err := r.sink.Files(ctx, folder+"/"+runsFolder)
	runs := map[runID]markedRun{}
	for name := range names {
		m, isMark := parseMark(name)
		if !isMark {
			continue
		}
		run := runs[m.runID]
		if !m.ended {
			run.firstOpen = earlier(run.firstOpen, m.upTo)
		}
		if m.ended || (!run.ended && m.upTo.After(run.upTo)) {
			run.mark = m
		}
		runs[m.runID] = run
	}
	return slices.SortedFunc(maps.Values(runs), func(a, b markedRun) int {
		return cmp.Or(cmp.Compare(a.release, b.release), a.start.Compare(b.start))
	}), err
}

// begin starts the coverage at the oldest open mark, or at an older file of a gleaner that wrote no marks.
func (r *reader) begin(ctx context.Context, oldestMark time.Time) error {
	oldest, err := r.oldestFile(ctx)
	switch {
	case err != nil:
		return err
	case oldest.first.IsZero() && oldestMark.IsZero():
		return errors.New("it holds no audit trail; check the URL")
	case !oldest.first.IsZero() && oldest.store == "":
		r.coverage.BeginAt(earlier(oldestMark, oldest.first))
	case !oldestMark.IsZero():
		r.coverage.BeginAt(oldestMark)
	default:
		// The file has outlived all open marks, and may have outlived other files.
		r.coverage.BeginAt(oldest.first)
		r.coverage.EndAt(oldest.first)
	}
	return nil
}

// oldestFile returns the zero file if there is none.
func (r *reader) oldestFile(ctx context.Context) (file, error) {
	for _, day := range r.days {
		files, err := r.filesOf(ctx, day)
		if err != nil {
			return file{}, err
		}
		for _, f := range files {
			if !f.first.IsZero() {
				return f, nil
			}
		}
	}
	return file{}, nil
}

// deliveredUpTo returns the time of a run's last file or mark. A store delivers its
// entries in order, so none is missing before that. next may be nil.
func (r *reader) deliveredUpTo(ctx context.Context, run mark, next *mark) (time.Time, error) {
	for _, name := range slices.Backward(r.days) {
		if name < day(run.upTo) || (next != nil && name > day(next.start)) {
			continue
		}
		files, err := r.filesOf(ctx, name)
		if err != nil {
			return time.Time{}, err
		}
		for _, f := range slices.Backward(files) {
			if f.store == run.store && f.first.After(run.upTo) && (next == nil || f.first.Before(next.start)) {
				return f.first, nil
			}
		}
	}
	return run.upTo, nil
}
