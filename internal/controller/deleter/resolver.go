package deleter

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/record"
	"gleaner/internal/object"
	"gleaner/internal/turns"
	"gleaner/internal/worker"
	"gleaner/queue"
	"gleaner/store"
)

// mayTakeEffectFor is how long after its intent was begun a DELETE without a reply may still take effect.
const mayTakeEffectFor = attemptTimeout + cluster.RequestTimeout

// resolver finds out what became of the DELETEs whose reply was lost, or that a crash cut short.
// It has workers of its own, because during a pause, or when the budget is spent, all the others wait.
type resolver struct {
	config        Config
	intents       *intents
	queue         *queue.Queue[object.Key]
	reportDeleted func(context.Context, object.Key, store.Deletion)
	observers     *observers
}

func newResolver(config Config, all *intents, reportDeleted func(context.Context, object.Key, store.Deletion), o *observers) *resolver {
	return &resolver{config: config, intents: all, reportDeleted: reportDeleted, observers: o, queue: queue.New(queue.Options[object.Key]{Now: config.Clock.Now, Lane: turns.LaneOf})}
}

func (r *resolver) pool() worker.Pool {
	return worker.Pool{Name: "resolve", Queue: r.queue, Workers: 4, Process: r.process}
}

// load takes every intent in the store for unconfirmed. The intent of a kind that is not enabled waits in the store until the kind is.
func (r *resolver) load() error {
	for d, err := range r.config.Store.Intents() {
		if err != nil {
			return err
		}
		if key, ok := record.Key(d.Ref, d.APIVersion, r.config.Features.Kinds); ok { // guard: resolve-after-crash
			r.intents.markUnconfirmed(key, d)
			r.queue.Add(key)
		}
	}
	return nil
}

// resolveSoon is called when an attempt has ended, which may have left its intent unconfirmed.
func (r *resolver) resolveSoon(key object.Key) {
	if r.intents.isUnconfirmed(key) {
		r.queue.Forget(key)
		r.queue.Retry(key, 0)
	}
}

func (r *resolver) process(ctx context.Context, key object.Key) {
	if err := r.resolveDelete(ctx, key); err != nil && ctx.Err() == nil {
		r.config.Log.Warn("will try again", "kind", key.Kind.Name, "namespace", key.Namespace, "name", key.Name, "error", err)
		r.observers.failed(key, r.queue.Failures(key)+1, err)
	}
	// A worker may leave a new unconfirmed DELETE between these two checks. In this order, its retry is never cancelled.
	if !r.intents.isUnconfirmed(key) {
		r.queue.Forget(key)
	}
	if r.intents.isUnconfirmed(key) {
		r.queue.Retry(key, 0)
	}
}

// resolveDelete ends the object's unconfirmed intent, if it has one and the API server shows what became of the DELETE.
func (r *resolver) resolveDelete(ctx context.Context, key object.Key) error {
	current := r.intents.get(key)
	if current.state != unconfirmed {
		return nil
	}
	d, askedAt := current.deletion, r.config.ClusterClock.Now()
	live, err := r.config.Cluster.Find(ctx, key)
	if err != nil {
		return fmt.Errorf("cannot learn what became of an earlier DELETE: %w", err)
	}
	switch {
	case live == nil || string(live.UID()) != d.UID || live.Terminating:
		r.config.Tracker.MarkDeleted(key, types.UID(d.UID))
		if r.intents.resolve(key, d, true) {
			r.reportDeleted(ctx, key, d)
		}
	case live.ResourceVersion() != d.ResourceVersion || askedAt.Sub(d.At) >= mayTakeEffectFor:
		// The precondition of the DELETE can no longer hold, or the API server has given up on the request.
		r.intents.resolve(key, d, false)
	}
	return nil
}
