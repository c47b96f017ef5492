// Package once implements gleaner run --once. The controller works as it does in
// a daemon. This package only observes it, and decides when enough has been done.
package once

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/internal/turns"
	"gleaner/store"
)

const (
	// syncTimeout is how long the drain waits for a kind that cannot be listed. If
	// the other namespaces are ready, it waits only for namespaceSyncTimeout.
	syncTimeout          = 5 * time.Minute
	namespaceSyncTimeout = 15 * time.Second
	progressInterval     = 200 * time.Millisecond
	// The drain gives up on an object after maxFailures failed attempts. If the attempts
	// are only deferred, it gives up after maxAttempts, which takes about a minute.
	maxFailures = 3
	maxAttempts = 9
	// A namespace that keeps failing is tried only slowly, so after this many failures in a row the drain gives up on all of it.
	maxNamespaceFailures = 30
)

// notOrphans are the reasons whose timers count a TTL, which the drain does not wait for.
var notOrphans = []policy.Reason{policy.ServiceMissing, policy.Stuck, policy.Evicted}

// Drain deletes what is due, and the orphans that it finds once their grace period is over.
type Drain struct {
	controller *controller.Controller
	clock      clock.Clock
	began      time.Time

	// mu is taken inside the Tracker's lock, so the Tracker must not be called while mu is held.
	mu sync.Mutex
	// awaited holds the objects that the drain waits for.
	awaited map[object.Key]awaited
	// After the first evaluation of all objects, the drain waits for a new orphan only if that object
	// belonged to one that the drain awaits. Otherwise it would never end in a busy cluster.
	dependents map[object.Key]bool
	// givenUp holds the objects that the drain does not wait for again.
	givenUp map[object.Key]bool
	// failuresIn counts each namespace's failures since its last deletion.
	failuresIn map[string]int
	attempts   int
	status     report.Drain
}

type awaited struct {
	uid      types.UID
	deadline time.Time
	// deleted objects are awaited until they leave the cache, because only then do their dependents become orphans.
	deleted bool
}

// New starts to observe c. It must be called before c's informers start.
func New(c *controller.Controller, limits deleter.Limits, now clock.Clock) *Drain {
	d := &Drain{
		controller: c, clock: now, began: now.Now(),
		awaited: map[object.Key]awaited{}, dependents: map[object.Key]bool{}, givenUp: map[object.Key]bool{}, failuresIn: map[string]int{},
		status: report.Drain{DryRun: limits.DryRun, Rate: limits.Rate, Done: map[string]int{}, Failed: map[string]string{}},
	}
	c.Tracker.Observe(tracker.Observer{Evaluated: d.evaluated, Affected: d.affected, Deleted: d.gone})
	c.Deleter.Observe(deleter.Observer{Attempting: d.attempting, Deleted: d.deleted, FoundInUse: d.foundInUse, Failed: d.failed})
	c.Completer.OnFailure(d.failed)
	if c.Archiver != nil {
		c.Archiver.OnFailure(d.failed)
	}
	return d
}

// Run runs the controller until the drain is over or ctx ends, and returns the final status.
func (d *Drain) Run(ctx context.Context, showProgress func(report.Drain)) report.Drain {
	running, stop := context.WithCancel(ctx)
	var stopped sync.WaitGroup
	stopped.Go(func() { d.controller.Run(running) })
	for over := false; !over && d.clock.Sleep(ctx, progressInterval) == nil; {
		select {
		case status := <-d.Check():
			showProgress(status)
			over = status.Over
		case <-ctx.Done():
		}
	}
	stop()
	stopped.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	status := d.snapshot()
	status.Interrupted = ctx.Err() != nil
	return status
}

// Check delivers the drain's status once the keys that are queued now have been evaluated.
func (d *Drain) Check() <-chan report.Drain {
	result := make(chan report.Drain, 1)
	d.controller.Tracker.Checkpoint(func(progress tracker.Progress) { result <- d.statusAt(progress) })
	return result
}

func (d *Drain) statusAt(progress tracker.Progress) report.Drain {
	d.mu.Lock()
	defer d.mu.Unlock()
	waitingForSync := len(progress.Unsynced) > 0
	if waited := d.clock.Now().Sub(d.began); waited > syncTimeout || (progress.Ready && waited > namespaceSyncTimeout) { // guard: drain-sync-timeout
		waitingForSync = false
		for _, cache := range progress.Unsynced {
			d.status.Failed[cache] = "they cannot be listed, so nothing that depends on them was evaluated"
		}
	}
	for _, permission := range progress.Denied {
		d.status.Failed[permission] = "that permission is missing, so nothing that needs it was deleted"
	}
	idle := progress.Idle && !waitingForSync
	d.status.Counted = d.status.Counted || idle
	unconfirmed := slices.ContainsFunc(d.controller.Deleter.Unconfirmed(), func(key object.Key) bool { return !d.givenUp[key] })
	status := d.snapshot()
	status.Over = idle && d.attempts == 0 && !unconfirmed && (len(d.awaited) == 0 || status.BudgetSpent)
	return status
}

func (d *Drain) snapshot() report.Drain {
	status, now := d.status, d.clock.Now()
	status.Done, status.Failed = maps.Clone(status.Done), maps.Clone(status.Failed)
	for _, a := range d.awaited {
		if !a.deleted {
			status.Left++
			status.GraceLeft = max(status.GraceLeft, a.deadline.Sub(now))
		}
	}
	status.BudgetSpent = status.Left > 0 && !d.controller.Deleter.HasBudget()
	return status
}

func (d *Drain) evaluated(e tracker.Evaluation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	_, isAwaited := d.awaited[e.Key]
	inGrace := e.Verdict.Action == policy.Wait && e.Verdict.Timer.Running() && !slices.Contains(notOrphans, e.Verdict.Reason) && e.Object.Linking().MinGrace == 0 && e.Verdict.Notice.Period == 0
	wanted := isAwaited || !d.status.Counted || d.dependents[e.Key]
	if (e.Due || inGrace || e.Verdict.Unread != nil) && wanted && !d.givenUp[e.Key] {
		d.awaited[e.Key] = awaited{uid: e.Object.UID(), deadline: e.Verdict.DeleteAt}
	} else {
		delete(d.awaited, e.Key)
	}
}

func (d *Drain) affected(cause, dependent object.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, isAwaited := d.awaited[cause]; isAwaited {
		d.dependents[dependent] = true
	}
}

func (d *Drain) gone(key object.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, isAwaited := d.awaited[key]; isAwaited {
		d.awaited[key] = awaited{deleted: true}
	}
}

func (d *Drain) attempting() (ended func()) {
	add := func(n int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.attempts += n
	}
	add(1)
	return func() { add(-1) }
}

func (d *Drain) deleted(_ context.Context, key object.Key, _ store.Record) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// The drain may have given up on an unconfirmed DELETE that has been resolved since.
	delete(d.status.Failed, key.Kind.Name+" "+key.Path())
	delete(d.failuresIn, key.Namespace)
	d.status.Done[key.Kind.Name]++
}

// foundInUse keeps the drain from waiting for the object's next grace period.
func (d *Drain) foundInUse(key object.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.givenUp[key] {
		d.givenUp[key] = true
		d.status.InUse++
	}
}

// failed gives up on an object that keeps failing, or on all objects of such a namespace.
func (d *Drain) failed(key object.Key, tries int, err error) {
	for key, uid := range d.giveUp(key, tries, err) {
		d.controller.Tracker.MarkHandled(key, uid)
	}
}

func (d *Drain) giveUp(key object.Key, tries int, err error) map[object.Key]types.UID {
	d.mu.Lock()
	defer d.mu.Unlock()
	objects, deferred := map[object.Key]types.UID{}, errors.Is(err, turns.ErrDeferred)
	if !deferred {
		d.failuresIn[key.Namespace]++
	}
	if tries >= maxAttempts || (tries >= maxFailures && !deferred) {
		objects[key] = d.awaited[key].uid
	}
	// While a watch is down, only a few objects of each kind and namespace are retried. When the drain gives up on one, it gives up on the rest too.
	wholeNamespace, wholeKind := d.failuresIn[key.Namespace] >= maxNamespaceFailures, tries >= maxAttempts && errors.Is(err, tracker.ErrWatchDown)
	if wholeNamespace || wholeKind {
		for other, a := range d.awaited {
			if other.Namespace == key.Namespace && !a.deleted && (wholeNamespace || other.Kind == key.Kind) {
				objects[other] = a.uid
			}
		}
	}
	for given := range objects {
		d.givenUp[given] = true
		d.status.Failed[given.Kind.Name+" "+given.Path()] = err.Error()
	}
	return objects
}
