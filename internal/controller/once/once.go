// Package once implements gleaner run --once. The controller works as it does in
// a daemon. This package only listens to it, and decides when enough has been done.
package once

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/controller"
	"gleaner/internal/controller/archiver"
	"gleaner/internal/controller/deleter"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/internal/report"
	"gleaner/queue"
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
	// A namespace that keeps failing is tried only slowly, so after
	// this many failures in a row the drain gives up on all of it.
	maxNamespaceFailures = 30
)

// Drain deletes what is due, and the orphans that it finds once their grace period is over.
type Drain struct {
	controller *controller.Controller
	env        *stage.Env
	began      time.Time

	mu sync.Mutex
	// awaited holds the objects that the drain waits for.
	awaited map[object.Key]awaited
	// After the first evaluation of all objects, the drain waits for a new orphan only if that object
	// belonged to one that the drain awaits. Otherwise it would never end in a busy cluster.
	affected map[object.Key]bool
	// givenUp holds the objects that the drain does not wait for again.
	givenUp map[object.Key]bool
	// failuresIn counts each namespace's failures since its last deletion.
	failuresIn map[string]int
	status     report.Drain
}

type awaited struct {
	uid      types.UID
	deadline time.Time
	// deleted objects are awaited until they leave the cache,
	// because only then does what belonged to them become an orphan.
	deleted bool
}

// New makes a Drain the Listener of c, which was made with env. It must be called before c's informers start.
func New(env *stage.Env, c *controller.Controller, limits deleter.Limits) *Drain {
	d := &Drain{
		controller: c, env: env, began: env.ClusterClock.Now(), failuresIn: map[string]int{},
		awaited: map[object.Key]awaited{}, affected: map[object.Key]bool{}, givenUp: map[object.Key]bool{},
		status: report.Drain{DryRun: limits.DryRun, Rate: limits.Rate, Done: map[string]int{}, Failed: map[string]string{}},
	}
	env.Listener = d
	return d
}

// Run runs the controller until the drain is over or ctx ends, and returns the final status.
func (d *Drain) Run(ctx context.Context, showProgress func(report.Drain)) report.Drain {
	running, stop := context.WithCancel(ctx)
	var stopped sync.WaitGroup
	stopped.Go(func() { d.controller.Run(running) })
	for over := false; !over && d.env.ClusterClock.Sleep(ctx, progressInterval) == nil; {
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
	d.controller.Tracker.Checkpoint(func(idle bool, health tracker.Health) { result <- d.statusAt(idle, health) })
	return result
}

func (d *Drain) statusAt(idle bool, health tracker.Health) report.Drain {
	// This is read first. If it is false, nothing that follows can change, because an attempt needs the Tracker's lock.
	busy := d.controller.Deleter.IsBusy()
	d.mu.Lock()
	defer d.mu.Unlock()
	waitingForSync := len(health.Unsynced) > 0
	waited := d.env.ClusterClock.Now().Sub(d.began)
	if waited > syncTimeout || (health.Ready && waited > namespaceSyncTimeout) { // guard: drain-sync-timeout
		waitingForSync = false
		for _, cache := range health.Unsynced {
			d.status.Failed[cache] = "they cannot be listed, so nothing that depends on them was evaluated"
		}
	}
	for _, permission := range health.Denied {
		d.status.Failed[permission] = "that permission is missing, so nothing that needs it was deleted"
	}
	idle = idle && !waitingForSync
	d.status.Counted = d.status.Counted || idle
	isWanted := func(key object.Key) bool { return !d.givenUp[key] }
	unconfirmed := slices.ContainsFunc(d.controller.Deleter.Unconfirmed(), isWanted)
	status := d.snapshot()
	status.Over = idle && !busy && !unconfirmed && (len(d.awaited) == 0 || status.BudgetSpent)
	return status
}

func (d *Drain) snapshot() report.Drain {
	status, now := d.status, d.env.ClusterClock.Now()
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

// Evaluated implements stage.Listener.
func (d *Drain) Evaluated(e stage.Evaluation) {
	d.mu.Lock()
	defer d.mu.Unlock()
	v := e.Verdict
	// The drain does not wait for a TTL, an expiry or a notice, or for the long grace period of a convention.
	inGrace := v.Action == policy.Wait && v.Timer.Running() && !v.Reason.Traits().TimerIsTTL &&
		v.Notice.Period == 0 && e.Object.Linking().MinGrace == 0 && v.DeleteAt.Sub(d.env.ClusterClock.Now()) <= v.Grace
	_, isAwaited := d.awaited[e.Key]
	wanted := (isAwaited || !d.status.Counted || d.affected[e.Key]) && !d.givenUp[e.Key]
	switch {
	case e.Deleted && isAwaited:
		d.awaited[e.Key] = awaited{deleted: true}
	case wanted && (e.Due || inGrace || v.Unread != nil):
		d.awaited[e.Key] = awaited{uid: e.Object.UID(), deadline: v.DeleteAt}
	default:
		delete(d.awaited, e.Key)
	}
}

// Affected implements stage.Listener.
func (d *Drain) Affected(cause, other object.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, isAwaited := d.awaited[cause]; isAwaited {
		d.affected[other] = true
	}
}

// Attempted implements stage.Listener.
func (d *Drain) Attempted(key object.Key, outcome stage.Outcome) {
	var givenUp map[object.Key]types.UID
	d.mu.Lock()
	switch {
	case outcome.Err != nil:
		givenUp = d.giveUp(key, outcome.Tries, outcome.Err)
	case outcome.Deleted != "":
		// The drain may have given up on an unconfirmed DELETE that has been resolved since.
		delete(d.status.Failed, key.Kind.Name+" "+key.Path())
		delete(d.failuresIn, key.Namespace)
		d.status.Done[key.Kind.Name]++
		// An interrupted drain may stop before the next evaluation, and must not count the object as left.
		if d.awaited[key].uid == outcome.Deleted {
			d.awaited[key] = awaited{deleted: true}
		}
	case outcome.InUse && !d.givenUp[key]:
		// The drain does not wait for the object's next grace period.
		d.givenUp[key] = true
		d.status.InUse++
	}
	d.mu.Unlock()
	for key, uid := range givenUp {
		d.controller.Tracker.MarkHandled(key, uid)
	}
}

// giveUp gives up on an object that keeps failing, or on all objects of such a namespace, and returns those objects.
func (d *Drain) giveUp(key object.Key, tries int, err error) map[object.Key]types.UID {
	objects, deferred := map[object.Key]types.UID{}, errors.Is(err, queue.ErrDeferred)
	// A refusal is final. Like a log that cannot be read, it says nothing about the rest of the namespace.
	refused := errors.Is(err, queue.ErrRefused)
	if !deferred && !refused && !errors.Is(err, archiver.ErrLog) {
		d.failuresIn[key.Namespace]++
	}
	if refused || tries >= maxAttempts || (tries >= maxFailures && !deferred) {
		objects[key] = d.awaited[key].uid
	}
	// While a watch is down, only a few objects of each kind and namespace are retried.
	// When the drain gives up on one, it gives up on the rest too.
	wholeNamespace := d.failuresIn[key.Namespace] >= maxNamespaceFailures
	wholeKind := tries >= maxAttempts && errors.Is(err, tracker.ErrWatchDown)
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
