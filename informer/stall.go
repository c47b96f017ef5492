package informer

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
)

// Kubernetes promises no bookmarks, so a watch that is silent may be healthy. After a long
// silence, gleaner asks the API server whether there is anything that the watch should have said.
const (
	quietAfter = 70 * time.Second
	// Bookmarks keep coming from a watch cache that no longer follows etcd. So those that only repeat
	// a resourceVersion put the question off for no longer than repeatsFor.
	repeatsFor = 3 * time.Minute
	// missedWait is how long a second watch is given to deliver an event that the first has missed.
	missedWait = 3 * time.Second
)

// errMustRelist is the kind of error after which the reflector lists again.
var errMustRelist = apierrors.NewResourceExpired("the watch has stalled")

// signOfLife is the last time at which the cache was known to be fresh, and its resourceVersion then.
type signOfLife struct {
	at      time.Time
	version string
	// checkAt is when to ask the API server, unless there is a new sign by then.
	checkAt time.Time
}

func newSignOfLife(version string) *signOfLife {
	now := time.Now()
	return &signOfLife{at: now, version: version, checkAt: now.Add(quietAfter)}
}

func (r *informerRun) markAlive(version string) {
	r.alive.Store(newSignOfLife(version))
	r.Client.SawVersion(r.kind, version)
}

// markConnected takes a bookmark that repeats the last resourceVersion.
func (r *informerRun) markConnected() {
	if last := r.alive.Load(); time.Since(last.at) < repeatsFor {
		r.alive.CompareAndSwap(last, &signOfLife{at: last.at, version: last.version, checkAt: time.Now().Add(quietAfter)})
	}
}

// detectStalls checks each long silence until ctx ends, and has the reflector list again if the watch has stalled.
func (r *informerRun) detectStalls(ctx context.Context) {
	for wait := quietAfter; (clock.Real{}).Sleep(ctx, wait) == nil; {
		last := r.alive.Load()
		if !r.state().isUp() {
			// A watch that is down is being retried, and reports its own failures.
			wait = missedWait
			continue
		}
		if wait = time.Until(last.checkAt); wait > 0 {
			continue
		}
		err := r.checkSilence(ctx, last.version)
		// If an event has arrived during the check, the watch is alive whatever the check found.
		stillSilent := r.alive.CompareAndSwap(last, newSignOfLife(last.version))
		if err != nil && stillSilent && ctx.Err() == nil { // guard: stall
			// If etcd has compacted the version away, only a list can tell what has happened. The watch is not at fault.
			if !isExpired(err) {
				r.warn(fmt.Errorf("the watch has been silent for %v, and %w", time.Since(last.at).Round(time.Second), err))
			}
			r.listAgain()
		}
	}
}

// checkVersion fails if the API server has yet to reach a resourceVersion, as after etcd has been restored.
// A watch from there would wait in silence.
func (r *informerRun) checkVersion(ctx context.Context, version string) error {
	_, current, err := r.Client.Any(ctx, r.query)
	order, compareErr := resourceversion.CompareResourceVersion(current, version)
	if err == nil && compareErr == nil && order < 0 {
		return errMustRelist
	}
	return err
}

// checkSilence returns nil if nothing has happened since the given resourceVersion, and watches do deliver events.
func (r *informerRun) checkSilence(ctx context.Context, version string) error {
	missed, err := r.hasEvent(ctx, r.query, version, missedWait)
	if err == nil && missed {
		// The event may have happened just now, so the first watch gets time to deliver it too.
		_ = (clock.Real{}).Sleep(ctx, missedWait)
		err = errors.New("a new watch shows events that it has missed")
	}
	if err != nil {
		return err
	}
	endTurn, err := r.awaitTurn(ctx, r.pace.checks)
	if err != nil {
		return err
	}
	found, _, err := r.Client.Any(ctx, r.query)
	endTurn()
	cached, query := r.cached.List(), r.query
	switch {
	case err != nil || (!found && len(cached) == 0):
		return err
	case len(cached) > 0:
		query = cluster.Named(unwrap(cached[0]).Key)
	case r.Client.Reader.KeepsAllOf(r.kind):
		return errors.New("there are objects that it has not reported")
	}
	// Something on the way may mute every watch. One from the resourceVersion 0 must begin with the objects
	// that exist. One without a resourceVersion would too, but it fails on a quiet kind if etcd is old.
	delivers, err := r.hasEvent(ctx, query, "0", cluster.RequestTimeout)
	if err == nil && !delivers {
		err = errors.New("a new watch delivers nothing either")
	}
	return err
}

// hasEvent opens a watch, and reports whether it delivers an object within the given time.
func (r *informerRun) hasEvent(ctx context.Context, q cluster.Query, version string, wait time.Duration) (bool, error) {
	endTurn, err := r.awaitTurn(ctx, r.pace.checks)
	if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.RequestTimeout+wait)
	defer cancel()
	q.Metadata = true
	w, err := r.Client.Watch(ctx, q, metav1.ListOptions{ResourceVersion: version})
	endTurn()
	if err != nil {
		return false, err
	}
	defer w.Stop()
	select {
	case event, open := <-w.ResultChan():
		if event.Type == watch.Error {
			return false, apierrors.FromObject(event.Object)
		}
		return open, nil
	case <-time.After(wait):
		return false, nil
	}
}
