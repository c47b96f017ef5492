// Package stage holds what every stage of the controller is given, and what the stages report.
package stage

import (
	"context"
	"errors"
	"log/slog"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster/clock"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/metrics"
	"gleaner/queue"
	"gleaner/store"
)

// Env is shared by all stages of one controller.
type Env struct {
	Policy  *policy.Policy
	Store   *store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger
	// Clock measures how long things take. ClusterClock tells the API server's time, which verdicts and records are in.
	Clock, ClusterClock clock.Clock
	// Listener is never nil. It must not change once the controller is in use.
	Listener Listener
}

// Listener follows the controller's work, as --once does. It plays no part in a deletion.
type Listener interface {
	// Affected reports that a change to cause may have altered the verdict on another object.
	// It is called with the Tracker's lock held, so it must be quick and must not call the Tracker.
	Affected(cause, other object.Key)
	// Evaluated reports each key that comes out of the Tracker's queue, before any other stage gets it.
	Evaluated(Evaluation)
	// Attempted is called from the workers, with no lock held.
	Attempted(object.Key, Outcome)
}

// NoListener ignores every report.
type NoListener struct{}

// Affected implements Listener.
func (NoListener) Affected(_, _ object.Key) {}

// Evaluated implements Listener.
func (NoListener) Evaluated(Evaluation) {}

// Attempted implements Listener.
func (NoListener) Attempted(object.Key, Outcome) {}

// Evaluation is what the Tracker has found for one key.
type Evaluation struct {
	Key object.Key
	// Object is nil if there is no verdict, because the object is gone, is out of scope or cannot be evaluated yet.
	Object  *object.Object
	Verdict policy.Verdict
	// Due is whether the verdict calls for a deletion, an adoption or an announcement that has not been carried out.
	Due bool
	// Deleted is whether the object is gone from the API server, although the cache still holds it.
	Deleted bool
	// ReasonChanged is whether the action or the reason differs from that of the object's last Evaluation.
	ReasonChanged bool
	// WatchIsBack is whether the object is due, and has just ceased to wait for a watch.
	WatchIsBack bool
}

// Outcome is what came of an attempt. Only one of Deleted, InUse and Err is set.
type Outcome struct {
	// Deleted is reported once for each deletion. In a dry run it is what would have been deleted.
	Deleted types.UID
	// InUse is whether the API server has shown that the object is still needed.
	InUse bool
	// Err is why the attempt will be retried, and Tries counts such attempts in a row.
	Err   error
	Tries int
}

// ReportRetry logs an attempt that will be retried, and tells the Listener. Only a failure is worth a warning.
func (e *Env) ReportRetry(ctx context.Context, message string, key object.Key, tries int, err error) {
	level := slog.LevelWarn
	if errors.Is(err, queue.ErrDeferred) {
		level = slog.LevelDebug
	}
	e.Log.Log(ctx, level, message,
		"kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "tries", tries, "error", err)
	e.Listener.Attempted(key, Outcome{Err: err, Tries: tries})
}
