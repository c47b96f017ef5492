package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"gleaner/internal/report"
)

const (
	runNotEnded = "a gleaner stopped before it had written all its entries, and its store has not delivered them"
	runUnknown  = "a gleaner may have run that left nothing in the archive"
)

// cover sets what the marks and the files' names tell of the trail's completeness.
// Of the gaps that end before since, it only takes the end into account.
func (r *reader) cover(ctx context.Context, since time.Time) error {
	runs, start, err := r.readMarks(ctx)
	if err != nil {
		return err
	}
	if r.coverage.Since, err = r.oldest(ctx, start); err != nil {
		return err
	}
	for i, run := range runs {
		var next *mark
		if i+1 < len(runs) && runs[i+1].release == run.release {
			next = &runs[i+1]
		}
		if run.ended && (next == nil || next.place == run.place.Next()) {
			continue
		}
		from := run.upTo
		if next == nil || !next.start.Before(since) {
			if from, err = r.deliveredUpTo(ctx, run, next); err != nil {
				return err
			}
		}
		switch {
		case next == nil:
			r.coverage.EndAt(from)
		case run.ended:
			r.coverage.Add(report.Gap{From: from, To: next.start, Cause: runUnknown})
		default:
			r.coverage.Add(report.Gap{From: from, To: next.start, Cause: runNotEnded})
		}
	}
	return nil
}

// readMarks returns one mark for each run, ordered by release and start, and the time of the oldest open mark.
// An end can be marked long after the run's entries were written, and so outlive them.
func (r *reader) readMarks(ctx context.Context) (runs []mark, oldest time.Time, err error) {
	names, err := r.sink.Files(ctx, folder+"/"+runsFolder)
	latest := map[runID]mark{}
	for name := range names {
		m, isMark := parseMark(name)
		if !isMark {
			continue
		}
		if !m.ended && (oldest.IsZero() || m.upTo.Before(oldest)) {
			oldest = m.upTo
		}
		if other := latest[m.runID]; m.ended || (!other.ended && m.upTo.After(other.upTo)) {
			latest[m.runID] = m
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b mark) int {
		return cmp.Or(cmp.Compare(a.release, b.release), a.start.Compare(b.start))
	}), oldest, err
}

// oldest returns the time of the oldest file, or of the oldest mark if that is earlier.
func (r *reader) oldest(ctx context.Context, oldestMark time.Time) (time.Time, error) {
	for _, day := range r.days {
		files, err := r.filesOf(ctx, day)
		if err != nil {
			return time.Time{}, err
		}
		for _, f := range files {
			if !f.first.IsZero() && (oldestMark.IsZero() || f.first.Before(oldestMark)) {
				return f.first, nil
			}
		}
		if len(files) > 0 && !oldestMark.IsZero() {
			break
		}
	}
	if oldestMark.IsZero() {
		return oldestMark, errors.New("it holds no audit trail; check the URL")
	}
	return oldestMark, nil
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
