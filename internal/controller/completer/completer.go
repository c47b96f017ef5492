// Package completer reads the workloads whose kinds are off, when a verdict depends on them.
// Only their metadata is watched, because a cluster can hold thousands that are large and that gleaner has no use for.
package completer

import (
	"context"
	"errors"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/verify"
	"gleaner/queue"
)

// pause is how long a worker rests after a read. A workload that still runs may change many times a second.
const pause = 100 * time.Millisecond

var errChanged = errors.New("the cache holds another version")

// Completer is safe for concurrent use.
type Completer struct {
	env     *stage.Env
	tracker *tracker.Tracker
	cluster verify.Cluster
	queue   *queue.Queue
}

// New returns a Completer with an empty queue.
func New(env *stage.Env, t *tracker.Tracker, api verify.Cluster) *Completer {
	return &Completer{env: env, tracker: t, cluster: api, queue: queue.New(queue.Options{Now: env.Clock.Now})}
}

// Add queues an object whose verdict waits for a read, unless it is in its backoff.
func (c *Completer) Add(key object.Key) {
	if !c.queue.Scheduled(key) {
		c.queue.Add(key)
	}
}

// Pool returns the workers.
func (c *Completer) Pool() queue.Pool {
	return queue.Pool{Name: "complete", Queue: c.queue, Workers: 4, Process: c.process}
}

func (c *Completer) process(ctx context.Context, key object.Key) {
	waiting, _ := c.tracker.Assess(key)
	for _, unread := range waiting.Verdict.Unread {
		whole, err := Read(ctx, c.cluster, unread.Key)
		if err == nil && (whole == nil || !c.tracker.PutFull(whole)) {
			err = errChanged
		}
		if c.env.Clock.Sleep(ctx, pause) != nil {
			return
		}
		if err == nil {
			continue
		}
		if !errors.Is(err, errChanged) {
			c.env.Log.Warn("cannot read a workload that another object's verdict depends on; will try again",
				"kind", unread.Kind.Name, "namespace", unread.Namespace, "name", unread.Name, "error", err)
		}
		c.env.Listener.Attempted(key, stage.Outcome{Err: err, Tries: c.queue.Retry(key, 0)})
		return
	}
	c.queue.Forget(key)
}

// Read returns a whole workload, or nil if there is none. It lists the name, which the permission for the watch allows.
func Read(ctx context.Context, api verify.Cluster, key object.Key) (whole *object.Object, err error) {
	query := cluster.Named(key)
	query.Metadata = false
	_, err = api.List(ctx, query, func(o *object.Object) { whole = o })
	return whole, err
}
