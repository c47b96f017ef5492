// Package completer reads the workloads whose kinds are off, when a verdict depends on them.
// Only their metadata is watched, because a cluster can hold thousands that are large and that gleaner has no use for.
package completer

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/object"
	"gleaner/internal/verify"
	"gleaner/internal/worker"
	"gleaner/queue"
)

// pause is how long a worker rests after a read. A workload that still runs may change many times a second.
const pause = 100 * time.Millisecond

var errChanged = errors.New("the cache holds another version")

// Config is what a Completer needs.
type Config struct {
	Tracker *tracker.Tracker
	Cluster verify.Cluster
	Log     *slog.Logger
	Clock   clock.Clock
}

// Completer is safe for concurrent use.
type Completer struct {
	config Config
	queue  *queue.Queue[object.Key]
	failed func(key object.Key, tries int, err error)
}

// New starts to observe the Tracker's verdicts.
func New(config Config) *Completer {
	byNamespace := func(key object.Key) string { return key.Namespace }
	c := &Completer{config: config, queue: queue.New(queue.Options[object.Key]{Now: config.Clock.Now, Lane: byNamespace}), failed: func(object.Key, int, error) {}}
	config.Tracker.Observe(tracker.Observer{Evaluated: func(e tracker.Evaluation) {
		if e.Verdict.Unread != nil && !c.queue.Scheduled(e.Key) {
			c.queue.Add(e.Key)
		}
	}})
	return c
}

// OnFailure has failed called for each attempt that will be retried. It must be called before the Completer is used.
func (c *Completer) OnFailure(failed func(key object.Key, tries int, err error)) { c.failed = failed }

// Pool returns the workers. Its keys are those of the objects whose verdicts wait.
func (c *Completer) Pool() worker.Pool {
	return worker.Pool{Name: "complete", Queue: c.queue, Workers: 4, Process: c.process}
}

func (c *Completer) process(ctx context.Context, key object.Key) {
	waiting, _ := c.config.Tracker.Assess(key)
	for _, unread := range waiting.Verdict.Unread {
		whole, err := Read(ctx, c.config.Cluster, unread.Key)
		if err == nil && (whole == nil || !c.config.Tracker.Complete(whole)) {
			err = errChanged
		}
		if c.config.Clock.Sleep(ctx, pause) != nil {
			return
		}
		if err == nil {
			continue
		}
		tries := c.queue.Retry(key, 0)
		if !errors.Is(err, errChanged) {
			c.config.Log.Warn("cannot read a workload that another object's verdict depends on; will try again", "kind", unread.Kind.Name, "namespace", unread.Namespace, "name", unread.Name, "error", err)
		}
		c.failed(key, tries, err)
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
