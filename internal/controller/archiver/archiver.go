// Package archiver writes a workload's manifest, Pods and logs to the archive. It is the stage before the
// deleter, with a workqueue and workers of its own, so a slow sink holds up only the workloads that need it.
package archiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"gleaner/internal/archive"
	"gleaner/internal/cluster"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/index"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/verify"
	"gleaner/queue"
)

const (
	// workers is how many workloads are archived at once.
	workers = 16
	// runningLogsAge is how long a first archive counts as complete if one of its Pods was still running.
	runningLogsAge = time.Minute
	// manyVersions is how many versions of a workload must have been archived for it to count as one that keeps changing.
	manyVersions = 3
	// settledAfter is how long such a workload must have needed no archive to count as one no longer.
	settledAfter = time.Minute
)

// Cluster is the API server, as package cluster provides it.
type Cluster interface {
	Whole(ctx context.Context, key object.Key) (*unstructured.Unstructured, error)
	ListMetadata(ctx context.Context, q cluster.Query, visit func(metav1.Object)) error
	Log(ctx context.Context, run cluster.LogRun, w io.Writer) error
}

// Config says where archives go.
type Config struct {
	Archive *archive.Archive
	// MaxLog is the most bytes that are kept of a log.
	MaxLog int64
}

// Archiver is safe for concurrent use. Lacks, Forget and Obstacle may be called on nil, which stands for no archive.
type Archiver struct {
	env     *stage.Env
	config  Config
	tracker *tracker.Tracker
	cluster Cluster
	turns   *queue.Turns
	pods    *verify.SharedReads[*podList]
	nodes   *nodes

	mu sync.Mutex
	// requested has an entry for a key from its first Add until the key is no longer due.
	requested map[object.Key]*progress
	// held counts the entries that have a failure.
	held int
}

// progress is not stored. After a restart, a workload that is still there is archived again.
type progress struct {
	requestedAt time.Time
	// archived is the version of the workload whose archive is complete, or nil.
	archived *object.Object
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

// New returns an Archiver that has archived nothing.
func New(env *stage.Env, t *tracker.Tracker, api Cluster, config Config) *Archiver {
	a := &Archiver{env: env, config: config, tracker: t, cluster: api, requested: map[object.Key]*progress{}}
	a.turns = queue.NewTurns(queue.Options{Now: env.Clock.Now, Name: "archive", Metrics: env.Metrics.Workqueue()},
		queue.Limits{Workers: workers, Rate: math.Inf(1), Parked: a.parked})
	a.pods = verify.NewSharedReads(env.Clock, a.listPods)
	a.nodes = &nodes{clock: env.Clock, byName: map[string]*node{}}
	env.Metrics.SetArchiveHeld(0)
	return a
}

func (a *Archiver) parked(namespace string, parked bool) {
	if parked {
		a.env.Log.Warn("archives in this namespace keep failing, so gleaner tries them slowly until one succeeds",
			"namespace", namespace)
	}
}

// Pool returns the workers.
func (a *Archiver) Pool() queue.Pool {
	return queue.Pool{Name: "archive", Queue: a.turns.Queue, Workers: workers, Process: a.process}
}

// Lacks reports whether the verdict calls for a DELETE that must wait until an archive has been written.
func (a *Archiver) Lacks(v policy.Verdict) bool {
	if a != nil && v.MustArchiveNow() { // guard: archive-before-delete
		return !a.isComplete(v.Cascade)
	}
	return false
}

// isComplete reports whether this very version of a workload has a complete archive, which covers all of its cascade.
func (a *Archiver) isComplete(cascade index.Cascade) bool {
	o := cascade.Root
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[o.Key]; {
	case p == nil || p.archived == nil:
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

// Add queues a workload, unless it is in its backoff.
func (a *Archiver) Add(e stage.Evaluation) {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.requested[e.Key]
	if p == nil {
		p = &progress{}
		a.requested[e.Key] = p
	}
	p.requestedAt = a.env.Clock.Now()
	// A backoff that has built up while a watch was down ends with that.
	if e.WatchIsBack {
		a.turns.Queue.Forget(e.Key)
	}
	a.turns.Add(e.Key)
}

// Forget drops what is known of a workload that is gone, or is no longer due.
func (a *Archiver) Forget(key object.Key) {
	if a == nil {
		return
	}
	a.update(key, func(p *progress) {
		p.failure = ""
		delete(a.requested, key)
		a.turns.Forget(key)
	})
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

// Obstacle says why a workload waits for its archive. It is empty if the workload does not.
func (a *Archiver) Obstacle(key object.Key) string {
	if a == nil {
		return ""
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[key]; {
	case p != nil && p.failure != "":
		return "its archive is not whole, and will be tried again: " + p.failure
	case p != nil && p.versions >= manyVersions && a.env.Clock.Now().Sub(p.requestedAt) < settledAfter:
		return fmt.Sprintf("it keeps changing, and only a version that has been archived is deleted; "+
			"%d have been so far", p.versions)
	case p == nil || p.archived != nil:
		return ""
	case a.turns.IsParked(key.Namespace):
		return "its archive has yet to be written; archives in its namespace keep failing, " +
			"and are tried only slowly; the log has the errors"
	}
	return "its archive has yet to be written"
}

// URLOf returns where a workload's archive is, or will be.
func (a *Archiver) URLOf(o *object.Object) string {
	return a.config.Archive.URL.Of(archive.WorkloadOf(o).Folder())
}

func (a *Archiver) process(ctx context.Context, key object.Key) {
	var failure error
	tries, err := a.turns.Try(ctx, key, func(ctx context.Context, attempt *queue.Attempt) error {
		if failure = a.attempt(ctx, attempt); errors.Is(failure, ErrLog) {
			// The workload is retried, but its namespace must not be parked.
			return queue.ErrDeferred
		}
		return failure
	})
	if err != nil {
		a.env.ReportRetry(ctx, "cannot archive a workload, so it stays; will try again", key, tries, failure)
	}
}

// attempt archives a workload if it still needs that, and hands its key back to be routed to the deleter.
func (a *Archiver) attempt(ctx context.Context, attempt *queue.Attempt) error {
	key := attempt.Key
	_, v, err := a.tracker.Due(key)
	if a.Lacks(v) {
		attempt.Begin()
		err = a.archive(ctx, attempt, v.Cascade)
	}
	switch {
	case err == nil:
		a.update(key, func(p *progress) { p.failure = "" })
		a.tracker.Requeue(key)
	case ctx.Err() == nil && (errors.Is(err, ErrLog) || !errors.Is(err, queue.ErrDeferred)):
		a.update(key, func(p *progress) { p.failure = fmt.Sprintf("%.500s", err) })
		source := "cluster"
		if errors.Is(err, errSink) {
			source = "sink"
		}
		a.env.Metrics.ArchiveFailed(key.Kind.Name, source)
	}
	return err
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

func (a *Archiver) archive(ctx context.Context, attempt *queue.Attempt, cascade index.Cascade) error {
	o := cascade.Root
	w := &writer{archiver: a, workload: o, cascade: cascade, records: podRecords{}}
	a.update(o.Key, func(p *progress) {
		if p.records == nil {
			p.records = w.records
		}
		w.records, w.onlyManifest = p.records, p.hasPodsOf(cascade, a.env.Clock.Now())
	})
	if err := w.write(ctx); err != nil {
		switch {
		case w.hasWaited:
			// The next probe is another workload's, in case only this one's Pod hangs.
			attempt.RetryAfter = 2 * nodeRest
		case errors.Is(err, errNodeFailing):
			attempt.RetryAfter = nodeRest
		}
		return err
	}
	a.update(o.Key, func(p *progress) {
		if p.archived == nil || p.archived.ResourceVersion() != o.ResourceVersion() {
			p.versions++
		}
		p.archived, p.cascade, p.records = o, cascade, nil
		if !w.onlyManifest {
			p.staleAt = time.Time{}
		}
		if w.stillRunning {
			// The time doubles, or else a low --delete-rate could keep the workload for ever.
			p.freshFor = max(2*p.freshFor, runningLogsAge)
			p.staleAt = a.env.Clock.Now().Add(p.freshFor)
		}
	})
	a.env.Metrics.Archived(o.Kind.Name)
	a.env.Log.Info("archived", "kind", o.Kind.Name, "namespace", o.Namespace, "name", o.Name, "uid", o.UID(),
		"url", a.URLOf(o), "logs", len(w.index.Logs))
	return nil
}
