package controller

import (
	"context"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/object"
	"gleaner/internal/policy"
	"gleaner/store"
)

// Events says which Kubernetes Events are written.
type Events string

// The choices of --events.
const (
	NoEvents      Events = "none"
	WarningEvents Events = "warnings"
	AllEvents     Events = "all"
)

const (
	// warnAfter gives a launcher time to make the Service of a Job that it has just made.
	warnAfter = 5 * time.Second
	// warningGap keeps one mistake that ten thousand Jobs share from flooding the API server.
	warningGap = 100 * time.Millisecond
)

// noteWarning is called when an object's verdict changes.
func (c *Controller) noteWarning(o *object.Object, v policy.Verdict) {
	wanted := !c.DryRun && (c.Events == WarningEvents || c.Events == AllEvents)
	switch {
	case v.Reason == policy.BadTTL:
		if c.Log.Warn("keeping an object whose TTL cannot be read", about(newRecord(o, v))...); wanted {
			c.errands.Add(o.Key)
		}
	case v.Reason == policy.ServiceMissing && wanted:
		c.errands.AddAt(o.Key, c.Clock.Now().Add(warnAfter))
	}
}

func (c *Controller) warn(ctx context.Context, key object.Key) {
	c.mu.Lock()
	o, _, v := c.evaluate(key)
	c.mu.Unlock()
	if reason, ok := map[policy.Reason]string{policy.BadTTL: "BadTTL", policy.ServiceMissing: "ServiceMissing"}[v.Reason]; ok {
		c.emit(ctx, cluster.Event{Key: key, UID: string(o.UID), Warning: true, Reason: reason, Message: v.Message})
		_ = c.Clock.Sleep(ctx, warningGap)
	}
}

func (c *Controller) announce(ctx context.Context, key object.Key, d store.Deletion) {
	if c.Events == AllEvents && !c.DryRun {
		c.emit(ctx, cluster.Event{Key: key, UID: d.UID, Reason: "Deleted", Message: "gleaner deleted it (" + d.Reason + "). " + d.Message})
	}
}

// emit does not try again: the log and the history are the record, and an Event is a courtesy.
func (c *Controller) emit(ctx context.Context, event cluster.Event) {
	if err := c.Cluster.Emit(ctx, event); err != nil && ctx.Err() == nil {
		c.Log.Warn("cannot write an Event", "kind", event.Kind.Name, "namespace", event.Namespace, "name", event.Name, "error", err)
	}
}
