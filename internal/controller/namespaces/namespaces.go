// Package namespaces makes sure that a Namespace's labels and annotations are at most a few seconds old at a DELETE.
package namespaces

import (
	"context"
	"fmt"
	"sync"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/controller/stage"
	"gleaner/internal/controller/tracker"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/verify"
	"gleaner/queue"
)

const pollInterval = 10 * time.Second

// Reader compares the watched Namespaces with the API server's, because a watch can stall without a sign.
//
// A Role can grant get on its own Namespace, but not watch. With only Roles, the Reader therefore polls:
// it stands in for the informer, and hands the Tracker each Namespace every pollInterval and before a deletion.
type Reader struct {
	env     *stage.Env
	tracker *tracker.Tracker
	cluster verify.Cluster
	polls   bool
	queue   *queue.Queue
	reads   *verify.SharedReads[*object.Object]

	mu sync.Mutex
	// polled holds the Namespaces that have been read at least once.
	polled map[string]bool
}

// NewReader queues the first read of each of the policy's Namespaces if polls is set.
func NewReader(env *stage.Env, t *tracker.Tracker, api verify.Cluster, polls bool) *Reader {
	r := &Reader{env: env, tracker: t, cluster: api, polls: polls, polled: map[string]bool{}}
	r.queue, r.reads = queue.New(queue.Options{Now: env.Clock.Now}), verify.NewSharedReads(env.Clock, r.read)
	if polls {
		for _, name := range env.Policy.Namespaces {
			r.queue.Add(object.NamespaceKey(name))
		}
	}
	return r
}

// Pool makes the reads that no deletion asks for.
func (r *Reader) Pool() queue.Pool {
	return queue.Pool{Name: "namespaces", Queue: r.queue, Workers: 4, Process: r.poll}
}

// Check fails unless the Tracker's copy of the Namespace agrees with a recent read.
// It returns until when a DELETE may rely on that.
func (r *Reader) Check(ctx context.Context, name string) (validUntil time.Time, err error) {
	// A read that is shared may be older than the cache, so only a new one can show that the cache is behind.
	for _, notBefore := range []time.Time{{}, r.env.Clock.Now()} {
		live, validUntil, err := r.reads.Get(ctx, cluster.Query{Kind: kinds.Namespace, Namespace: name}, notBefore)
		if err != nil {
			return validUntil, fmt.Errorf("cannot read the Namespace, whose annotations may keep the object: %w", err)
		}
		if !r.polls && differ(live, r.tracker.Namespace(name)) { // guard: namespace-differs
			continue
		}
		return validUntil, nil
	}
	return validUntil, fmt.Errorf("%w: the Namespace has changed", verify.ErrStaleCache)
}

func differ(a, b *object.Object) bool {
	if a == nil || b == nil {
		return a != b
	}
	return !a.SameNamespaceFacts(b)
}

func (r *Reader) poll(ctx context.Context, key object.Key) {
	if _, err := r.Check(ctx, key.Name); err == nil {
		r.queue.Forget(key)
		r.queue.AddAt(key, r.env.Clock.Now().Add(pollInterval))
	} else if ctx.Err() == nil {
		tries := r.queue.Retry(key, 0)
		r.env.Log.Warn("will try again", "kind", key.Kind.Name, "name", key.Name, "tries", tries, "error", err)
	}
}

// read never runs twice at a time for one namespace, so an older reply cannot overwrite a newer one.
func (r *Reader) read(ctx context.Context, query cluster.Query) (*object.Object, error) {
	name := query.Namespace
	if !r.polls {
		// Find lists the name, which the permission for the watch allows.
		return r.cluster.Find(ctx, object.NamespaceKey(name))
	}
	current, err := r.cluster.Get(ctx, object.NamespaceKey(name))
	r.env.Metrics.SetNamespaceUnwatched(kinds.Namespace.Name, name, err != nil)
	if err != nil {
		r.tracker.ListFailed(kinds.Namespace, name)
		return nil, err
	}
	r.tracker.Changed(r.tracker.Namespace(name), current)
	r.mu.Lock()
	isFirst := !r.polled[name]
	r.polled[name] = true
	haveAll := len(r.polled) == len(r.env.Policy.Namespaces)
	r.mu.Unlock()
	if isFirst {
		r.tracker.WatchingIn(kinds.Namespace, name, true)
		r.tracker.Listed(kinds.Namespace, name)
	}
	if isFirst && haveAll {
		r.tracker.Filled(kinds.Namespace)
	}
	return current, nil
}
