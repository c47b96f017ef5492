// Package archiver writes a workload's manifest, Pods and logs to the archive. It is the stage before the
// deleter, with a workqueue and workers of its own, so a slow sink holds up only the workloads that need it.
package archiver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"gleaner/internal/archive"
	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/index"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/turns"
	"gleaner/internal/verify"
	"gleaner/internal/worker"
	"gleaner/metrics"
)

const (
	// Workers is how many workloads are archived at once.
	Workers = 16
	// runningLogsAge is how long a first archive counts as whole if one of its Pods was still running.
	runningLogsAge = time.Minute
	// runtimeRestart is how long gleaner waits before it believes a kubelet that cannot find a container.
	runtimeRestart = 30 * time.Second
)

// Tracker is the source of verdicts. Package tracker documents its methods.
type Tracker interface {
	Due(key object.Key) (*object.Object, policy.Verdict, error)
	BelongsToAnother(cascade index.Cascade, owners []object.Owner) bool
}

// Config is what an Archiver needs.
type Config struct {
	Archive *archive.Archive
	// MaxLog is the most bytes that are kept of a log.
	MaxLog  int64
	Kinds   kinds.Set
	Tracker Tracker
	// Done is called for a requested key that needs no more work here.
	Done func(key object.Key)

	Cluster *cluster.Client
	Metrics *metrics.Metrics
	Log     *slog.Logger
	Clock   clock.Clock
}

// Archiver is safe for concurrent use.
type Archiver struct {
	config Config
	turns  *turns.Turns
	pods   *verify.SharedReads[*podList]
	failed func(key object.Key, tries int, err error)

	// mu is taken inside the Tracker's lock, so the Tracker must not be called while mu is held.
	mu sync.Mutex
	// requested has an entry for a key from its first Request until the key is no longer due.
	requested map[object.Key]*progress
	// held counts the entries that have a failure.
	held int
}

// progress is not stored. After a restart, a workload that is still there is archived again.
type progress struct {
	requestedAt time.Time
	// whole is the version of the workload whose archive is whole, or nil.
	whole *object.Object
	// cascade is what that version owned.
	cascade index.Cascade
	// staleAt is zero unless a Pod was still writing to its log.
	staleAt time.Time
	// freshFor is how long the last such archive counted as whole.
	freshFor time.Duration
	// doubted is set from an attempt that ends with errDoubtful until the archive is whole.
	doubted bool
	// failure is the error of the last attempt, or empty.
	failure string
}

// New returns an Archiver that has archived nothing.
func New(config Config) *Archiver {
	a := &Archiver{config: config, requested: map[object.Key]*progress{}, failed: func(object.Key, int, error) {}}
	a.turns = turns.New(turns.Config{Name: "archive", Workers: Workers, Rate: math.Inf(1), Parked: a.parked, Metrics: config.Metrics.Workqueue(), Clock: config.Clock})
	a.pods = verify.NewSharedReads(config.Clock, a.listPods)
	config.Metrics.SetArchiveHeld(0)
	return a
}

func (a *Archiver) parked(namespace string, parked bool) {
	if parked {
		a.config.Log.Warn("archives in this namespace keep failing, so gleaner tries them slowly until one succeeds", "namespace", namespace)
	}
}

// OnFailure has failed called for each attempt that will be retried. It must be called before the Archiver is used.
func (a *Archiver) OnFailure(failed func(key object.Key, tries int, err error)) { a.failed = failed }

// Pool returns the workers.
func (a *Archiver) Pool() worker.Pool {
	return worker.Pool{Name: "archive", Queue: a.turns.Queue, Workers: Workers, Process: a.process}
}

// IsWhole reports whether this very version of a workload has a whole archive, which covers all of its cascade.
func (a *Archiver) IsWhole(cascade index.Cascade) bool {
	o := cascade.Root
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[o.Key]; {
	case p == nil || p.whole == nil:
		return false
	case p.whole.UID() != o.UID() || p.whole.ResourceVersion() != o.ResourceVersion(): // guard: archive-of-this-version
		return false
	case !p.cascade.Covers(cascade): // guard: archive-of-this-cascade
		return false
	default:
		return p.staleAt.IsZero() || a.config.Clock.Now().Before(p.staleAt)
	}
}

// Request queues a workload, unless it is waiting for a retry.
func (a *Archiver) Request(key object.Key) {
	a.mu.Lock()
	if a.requested[key] == nil {
		a.requested[key] = &progress{}
	}
	a.requested[key].requestedAt = a.config.Clock.Now()
	a.mu.Unlock()
	a.turns.Add(key)
}

// ForgetUnlessDue drops what is known of a workload that is gone, or is no longer due.
func (a *Archiver) ForgetUnlessDue(key object.Key, due bool) {
	if due {
		return
	}
	wasRequested := a.update(key, func(p *progress) {
		p.failure = ""
		delete(a.requested, key)
	})
	if wasRequested {
		a.turns.Queue.Forget(key)
	}
}

// update changes the progress of a key, and reports whether the key has any.
func (a *Archiver) update(key object.Key, change func(*progress)) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	p := a.requested[key]
	if p == nil {
		return false
	}
	if p.failure != "" {
		a.held--
	}
	change(p)
	if p.failure != "" {
		a.held++
	}
	a.config.Metrics.SetArchiveHeld(a.held)
	return true
}

// Obstacle says why a workload waits for its archive. It is empty if the workload does not.
func (a *Archiver) Obstacle(key object.Key) string {
	isParked := a.turns.IsParked(key.Namespace)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch p := a.requested[key]; {
	case p != nil && p.failure != "":
		return "its archive is not whole, and will be tried again: " + p.failure
	case p == nil || p.whole != nil:
		return ""
	case isParked:
		return "its archive has yet to be written; archives in its namespace keep failing, and are tried only slowly; the log has the errors"
	}
	return "its archive has yet to be written"
}

// URLOf returns where a workload's archive is, or will be.
func (a *Archiver) URLOf(o *object.Object) string {
	return a.config.Archive.URL.Of(archive.WorkloadOf(o).Folder())
}

// process makes one attempt if it is the key's turn, and schedules a retry if the attempt fails.
func (a *Archiver) process(ctx context.Context, key object.Key) {
	turn := a.turns.Take(key)
	if turn == nil {
		return
	}
	// If a watch is down, the deleter waits for it, and then requests the key again.
	o, v, stale := a.config.Tracker.Due(key)
	a.ForgetUnlessDue(key, o != nil || stale != nil)
	needed := o != nil && v.MustArchiveNow() && !a.IsWhole(v.Cascade)
	var err error
	if needed {
		turn.Paced()
		err = a.archive(ctx, v.Cascade)
	}
	deferred := errors.Is(err, turns.ErrDeferred)
	turn.End(err == nil, err != nil && ctx.Err() == nil && !deferred)
	switch {
	case ctx.Err() != nil:
	case err == nil:
		a.update(key, func(p *progress) { p.failure = "" })
		a.turns.Queue.Forget(key)
		a.config.Done(key)
	case errors.Is(err, errDoubtful):
		a.update(key, func(p *progress) { p.doubted = true })
		a.failed(key, a.turns.Queue.Retry(key, runtimeRestart), err)
	case deferred:
		a.failed(key, a.turns.Queue.Retry(key, 0), err)
	default:
		a.update(key, func(p *progress) { p.failure = fmt.Sprintf("%.500s", err) })
		a.config.Metrics.ArchiveFailed(key.Kind.Name, map[bool]string{true: "sink", false: "cluster"}[errors.Is(err, errSink)])
		tries := a.turns.Queue.Retry(key, 0)
		a.config.Log.Warn("cannot archive a workload, so it stays; will try again", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "tries", tries, "error", err)
		a.failed(key, tries, err)
	}
}

func (a *Archiver) archive(ctx context.Context, cascade index.Cascade) error {
	o := cascade.Root
	w := &writer{Archiver: a, workload: o, cascade: cascade, failedNodes: map[string]bool{}}
	a.update(o.Key, func(p *progress) { w.askedBefore = p.doubted })
	if err := w.write(ctx); err != nil {
		return err
	}
	a.update(o.Key, func(p *progress) {
		p.whole, p.cascade, p.staleAt, p.doubted = o, cascade, time.Time{}, false
		if w.stillRunning {
			// The time doubles, or else a low --delete-rate could keep the workload for ever.
			p.freshFor = max(2*p.freshFor, runningLogsAge)
			p.staleAt = a.config.Clock.Now().Add(p.freshFor)
		}
	})
	a.config.Metrics.Archived(o.Kind.Name)
	a.config.Log.Info("archived", "kind", o.Kind.Name, "namespace", o.Namespace, "name", o.Name, "uid", o.UID(), "url", a.URLOf(o), "logs", len(w.index.Logs))
	return nil
}
