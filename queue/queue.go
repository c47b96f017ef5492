// Package queue orders gleaner's work: a rate-limited workqueue with deadlines
// that can be moved, and the pace of deletes.
package queue

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Retries start quickly, because most failures are conflicts with a change that is on its way to the cache.
const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Minute
)

// Options configures a Queue.
type Options[K comparable] struct {
	Now func() time.Time
	// Name and Metrics, if set, report the workqueue_* metrics.
	Name    string
	Metrics workqueue.MetricsProvider
	// Lane, if set, sorts keys into lanes that take turns, so that none starves another.
	Lane func(K) string
}

// Queue hands out each key to one worker at a time. Retries take turns with
// first tries, so no number of failing keys can hold up a new one.
type Queue[K comparable] struct {
	work    *workqueue.Typed[K]
	backoff workqueue.TypedRateLimiter[K]
	retries workqueue.CounterMetric
	now     func() time.Time

	// The workqueue's own AddAfter cannot be cancelled, so every Job deleted by
	// someone else would leave a timer behind for the rest of its TTL.
	mu        sync.Mutex
	deadlines deadlines[K]
	sooner    chan struct{}
}

// New returns an empty queue. Deadlines pass only while Run runs, or when Fire is called.
func New[K comparable](options Options[K]) *Queue[K] {
	q := &Queue[K]{
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstBackoff, maxBackoff),
		now:     options.Now,
		sooner:  make(chan struct{}, 1),
	}
	order := &lanes[K]{of: func(key K) lane {
		l := lane{retry: q.backoff.NumRequeues(key) > 0}
		if options.Lane != nil {
			l.name = options.Lane(key)
		}
		return l
	}}
	q.work = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{Name: options.Name, MetricsProvider: options.Metrics, Queue: order})
	if options.Metrics != nil {
		q.retries = options.Metrics.NewRetriesMetric(options.Name)
	}
	return q
}

// Add queues key now.
func (q *Queue[K]) Add(key K) { q.work.Add(key) }

// AddAt queues key at the given time, in place of any earlier call's.
func (q *Queue[K]) AddAt(key K, at time.Time) {
	// Going by the time left keeps the monotonic clock; the cap keeps a TTL of centuries in range.
	const longest = 30 * 24 * time.Hour
	now := q.now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deadlines.set(key, now.Add(min(at.Sub(now), longest)).UnixNano()) {
		select {
		case q.sooner <- struct{}{}:
		default:
		}
	}
}

// Retry queues key after a backoff that doubles up to five minutes, and is no
// shorter than atLeast. It returns the number of failures in a row.
func (q *Queue[K]) Retry(key K, atLeast time.Duration) int {
	if q.retries != nil {
		q.retries.Inc()
	}
	q.AddAt(key, q.now().Add(max(q.backoff.When(key), min(atLeast, maxBackoff))))
	return q.backoff.NumRequeues(key)
}

// Forget cancels key's deadline and resets its backoff.
func (q *Queue[K]) Forget(key K) {
	q.backoff.Forget(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deadlines.remove(key)
}

// Scheduled reports whether key has a deadline or a retry ahead.
func (q *Queue[K]) Scheduled(key K) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.deadlines.byKey[key] != nil
}

// Len is the number of keys that wait for a worker.
func (q *Queue[K]) Len() int { return q.work.Len() }

// Next waits for a key and hands it to handle. It returns false once Run has ended.
func (q *Queue[K]) Next(handle func(K)) bool {
	key, shutDown := q.work.Get()
	if shutDown {
		return false
	}
	defer q.work.Done(key)
	handle(key)
	return true
}

// Fire queues the keys whose time has come, and returns the time until the next, if there is one.
func (q *Queue[K]) Fire() (time.Duration, bool) {
	now := q.now().UnixNano()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.deadlines.heap) > 0 {
		first := q.deadlines.heap[0]
		if first.at > now {
			return time.Duration(first.at - now), true
		}
		q.deadlines.remove(first.key)
		q.work.Add(first.key)
	}
	return 0, false
}

// Run fires deadlines, all on one timer, until ctx ends. It then shuts the queue down.
func (q *Queue[K]) Run(ctx context.Context) {
	defer q.work.ShutDown()
	for {
		var timer <-chan time.Time
		if wait, ok := q.Fire(); ok {
			timer = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return
		case <-timer:
		case <-q.sooner:
		}
	}
}
