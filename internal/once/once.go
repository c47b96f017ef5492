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

	"gleaner/internal/clock"
	"gleaner/internal/controller"
	"gleaner/internal/deleter"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/internal/tracker"
	"gleaner/store"
)

const (
	// syncTimeout is how long the drain waits for a kind that cannot be listed.
	syncTimeout      = 5 * time.Minute
	progressInterval = 200 * time.Millisecond
	// The drain gives up on an object after maxFailures failed attempts. If the attempts
	// are only deferred, it gives up after maxAttempts, which takes about a minute.
	maxFailures = 3
	maxAttempts = 9
)

// Drain deletes what is due, and the orphans that it finds once their grace period is over.
type Drain struct {
	controller *controller.Controller
	clock      clock.Clock
	began      time.Time

	// mu is taken inside the Tracker's lock, so the Tracker must not be called while mu is held.
	mu sync.Mutex
	// awaited holds the objects that the drain waits for.
	awaited map[object.Key]awaited
	// After the first evaluation of all objects, the drain takes on only the dependents of
	// the objects that it awaits. Otherwise it would never end in a busy cluster.
	dependents map[object.Key]bool
	// givenUp holds the objects that the drain does not wait for again.
	givenUp  map[object.Key]bool
	attempts int
	status   report.Drain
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
		awaited: map[object.Key]awaited{}, dependents: map[object.Key]bool{}, givenUp: map[object.Key]bool{},
		status: report.Drain{DryRun: limits.DryRun, Rate: limits.Rate, Done: map[string]int{}, Failed: map[string]string{}},
	}
	c.Tracker.Observe(tracker.Observer{Evaluated: d.evaluated, Affected: d.affected, Deleted: d.gone})
	c.Deleter.Observe(deleter.Observer{Attempting: d.attempting, Deleted: d.deleted, FoundInUse: d.foundInUse, Failed: d.failed})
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
	if d.clock.Now().Sub(d.began) > syncTimeout { // guard: drain-sync-timeout
		waitingForSync = false
		for _, kind := range progress.Unsynced {
			d.status.Failed[kind.Qualified()] = "they cannot be listed, so nothing that depends on them was evaluated"
		}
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
	inGrace := e.Verdict.Action == policy.Wait && e.Verdict.Timer.Running() && e.Verdict.Reason != policy.ServiceMissing
	wanted := isAwaited || !d.status.Counted || d.dependents[e.Key]
	if (e.Due || inGrace) && wanted && !d.givenUp[e.Key] {
		d.awaited[e.Key] = awaited{uid: e.Object.UID, deadline: e.Verdict.DeleteAt}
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

// failed gives up on an object that keeps failing.
func (d *Drain) failed(key object.Key, tries int, err error) {
	if tries < maxFailures || (errors.Is(err, deleter.ErrDeferred) && tries < maxAttempts) {
		return
	}
	d.mu.Lock()
	uid := d.awaited[key].uid
	d.givenUp[key] = true
	d.status.Failed[key.Kind.Name+" "+key.Path()] = err.Error()
	d.mu.Unlock()
	d.controller.Tracker.MarkHandled(key, uid)
}
