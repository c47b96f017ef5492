package archiver

import (
	"context"
	"time"

	"gleaner/internal/controller/stage"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/queue"
)

// This file holds the archive that a DELETE waits for. However early a workload was archived, its folder is looked at
// again then, because a bucket's lifecycle rule may have emptied it since.

const (
	// runningLogsAge is how long a first archive counts as complete if one of its Pods was still running.
	runningLogsAge = time.Minute
	// manyVersions is how many versions of a workload must have been archived for it to count as one that keeps changing.
	manyVersions = 3
	// settledAfter is how long such a workload must have needed no archive to count as one no longer.
	settledAfter = time.Minute
)

// progress is not stored. After a restart, a workload that is still there is archived again.
type progress struct {
	requestedAt time.Time
	// archived is the version of the workload whose archive is complete, or nil.
	archived  *object.Object
	archiving policy.Archiving
	// cascade is what that version owned.
	cascade index.Cascade
	// staleAt is zero unless a Pod was still writing to its log.
	staleAt time.Time
	// freshFor is how long the last such archive counted as complete.
	freshFor time.Duration
	// versions counts the versions of the workload that have been archived.
	versions int
	// records is nil unless the last attempt has left something undone. Only the key's worker uses what it holds.
	records podRecords
	// failure is the error of the last attempt, or empty.
	failure string
}

// Before returns what must be archived before the DELETE that a verdict calls for. It may be called on nil.
func (a *Archiver) Before(v policy.Verdict) policy.Archiving {
	switch root := v.Cascade.Root; {
	case a == nil || !v.CallsForDelete():
		return policy.Archiving{}
	case v.ArchiveParts != nil:
		return policy.Archiving{Workload: root}
	case !v.Archive.IsSet() && root != nil && a.early.hasBegun(root):
		return policy.Archiving{Workload: root, OnlyFailedPods: true}
	}
	return v.Archive
}

// Lacks reports whether the verdict calls for a DELETE that must wait for an archive. It may be called on nil.
func (a *Archiver) Lacks(v policy.Verdict) bool {
	if archiving := a.Before(v); archiving.IsSet() { // guard: archive-before-delete
		return !a.isComplete(archiving, v.Cascade)
	}
	return false
}

// isComplete reports whether this very version of a workload has a complete archive, which covers all of its cascade.
func (a *Archiver) isComplete(archiving policy.Archiving, cascade index.Cascade) bool {
	o := cascade.Root
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[o.Key]; {
	case p == nil || !p.covers(archiving):
		return false
	// guard: archive-of-this-version
	case p.archived.UID() != o.UID() || p.archived.ResourceVersion() != o.ResourceVersion():
		return false
	case !p.cascade.Covers(cascade): // guard: archive-of-this-cascade
		return false
	default:
		return p.isFresh(a.env.Clock.Now())
	}
}

// request notes that a DELETE waits for the key's archive.
func (a *Archiver) request(e stage.Evaluation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.requested[e.Key]
	if p == nil {
		p = &progress{}
		a.requested[e.Key] = p
	}
	// A backoff that has built up before the deadline, or while a watch was down, ends with that.
	if p.requestedAt.IsZero() || e.WatchIsBack {
		a.turns.Queue.Forget(e.Key)
	}
	p.requestedAt = a.env.Clock.Now()
}

// withdraw drops what is known of an object that is gone, or is no longer due.
func (a *Archiver) withdraw(key object.Key) {
	a.update(key, func(p *progress) {
		p.failure = ""
		delete(a.requested, key)
	})
}

func (a *Archiver) isRequested(key object.Key) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requested[key] != nil
}

// update changes the progress of a key, if it has any.
func (a *Archiver) update(key object.Key, change func(*progress)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.requested[key]
	if p == nil {
		return
	}
	if p.failure != "" {
		a.held--
	}
	change(p)
	if p.failure != "" {
		a.held++
	}
	a.env.Metrics.SetArchiveHeld(a.held)
}

func (p *progress) isFresh(now time.Time) bool { return p.staleAt.IsZero() || now.Before(p.staleAt) }

// hasPodsOf reports whether the archive holds the Pods of a later version of its workload.
// Unless the workload has finished, the change may be a new Pod that the watch has yet to deliver.
func (p *progress) hasPodsOf(cascade index.Cascade, now time.Time) bool {
	was, is := p.archived, cascade.Root
	if was == nil || was.UID() != is.UID() || was.Finish == nil || is.Finish == nil {
		return false
	}
	// guard: pods-of-a-changed-workload
	return was.Finish.At.Equal(is.Finish.At) && p.cascade.Covers(cascade) && p.isFresh(now)
}

func (a *Archiver) archiveForDelete(ctx context.Context, attempt *queue.Attempt, v policy.Verdict) error {
	o, w := v.Cascade.Root, a.newWriter(a.Before(v), v.Cascade)
	a.update(o.Key, func(p *progress) {
		if p.records == nil {
			p.records = w.records
		}
		w.records, w.listAfter = p.records, p.requestedAt
		w.onlyManifest = p.covers(w.Archiving) && p.hasPodsOf(v.Cascade, a.env.Clock.Now())
	})
	run := w.run
	if v.ArchiveParts != nil {
		run = func(ctx context.Context, attempt *queue.Attempt) error {
			return w.runParts(ctx, attempt, v.ArchiveParts)
		}
	}
	if err := run(ctx, attempt); err != nil {
		return err
	}
	a.update(o.Key, func(p *progress) {
		if p.archived == nil || p.archived.ResourceVersion() != o.ResourceVersion() {
			p.versions++
		}
		p.archived, p.archiving, p.cascade, p.records = o, w.Archiving, v.Cascade, nil
		if !w.onlyManifest {
			p.staleAt = time.Time{}
		}
		if w.stillRunning {
			// The time doubles, or else a low --delete-rate could keep the workload for ever.
			p.freshFor = max(2*p.freshFor, runningLogsAge)
			p.staleAt = a.env.Clock.Now().Add(p.freshFor)
		}
	})
	return nil
}

// covers reports whether what has been archived is in the folder that is wanted, and is no less.
func (p *progress) covers(wanted policy.Archiving) bool {
	has := p.archiving
	return has.IsSet() && wanted.IsSet() && has.Workload.UID() == wanted.Workload.UID() &&
		(wanted.OnlyFailedPods || !has.OnlyFailedPods)
}
