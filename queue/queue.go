// Package queue is gleaner's workqueue. A Queue is fair, and has retries and deadlines that can be moved or cancelled.
// Turns adds a rate limit to a Queue, and shares its workers among the namespaces. A Pool runs the workers.
package queue

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"

	"gleaner/internal/object"
)

// The first retry is quick, because most failures are conflicts with a change that the cache is about to receive.
const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Minute
)

// Options configures a Queue.
type Options struct {
	Now func() time.Time
	// If Name and Metrics are set, the queue reports the workqueue_* metrics.
	Name    string
	Metrics workqueue.MetricsProvider
	// FIFO serves the keys in the order in which they came. Otherwise each kind in each namespace takes its turn.
	FIFO bool
	// MaxFired, if it is not 0, keeps keys whose deadlines have passed out of the workqueue while it holds this many.
	// A key takes four times the memory there, and the workqueue never gives that memory back.
	MaxFired int
}

// Queue hands out each key to one worker at a time. Retries alternate with first
// attempts, so failing keys cannot starve a new key, however many of them there are.
type Queue struct {
	options Options
	work    *workqueue.Typed[object.Key]
	backoff workqueue.TypedRateLimiter[object.Key]
	retries workqueue.CounterMetric

	// Queue keeps its own deadlines because client-go's AddAfter cannot be cancelled. With AddAfter,
	// every Job that someone else deleted would leave a timer behind for the rest of its TTL.
	mu        sync.Mutex
	deadlines deadlines
	wakeUp    chan struct{}
	// heldBack is set while MaxFired keeps a key out.
	heldBack atomic.Bool
}

// New returns an empty queue. A key whose deadline has passed is queued only by Run or Fire.
func New(options Options) *Queue {
	q := &Queue{
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[object.Key](firstBackoff, maxBackoff),
		options: options,
		wakeUp:  make(chan struct{}, 1),
	}
	q.work = workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[object.Key]{
		Name: options.Name, MetricsProvider: options.Metrics, Queue: &fairOrder{queue: q},
	})
	if options.Metrics != nil {
		q.retries = options.Metrics.NewRetriesMetric(options.Name)
	}
	return q
}

// Add queues key now.
func (q *Queue) Add(key object.Key) { q.work.Add(key) }

// AddAt queues key at the given time. It replaces any deadline that key already has.
func (q *Queue) AddAt(key object.Key, at time.Time) {
	// The deadline is computed from the time remaining, which uses the monotonic clock if both times have one.
	// The delay is capped so that a TTL of centuries cannot overflow UnixNano.
	const maxDelay = 30 * 24 * time.Hour
	now := q.options.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deadlines.set(key, now.Add(min(at.Sub(now), maxDelay)).UnixNano()) {
		q.wake()
	}
}

func (q *Queue) wake() {
	select {
	case q.wakeUp <- struct{}{}:
	default:
	}
}

// Retry queues key after an exponential backoff, or after atLeast if that is longer. The delay
// is at most five minutes. Retry returns the number of consecutive failures of key.
func (q *Queue) Retry(key object.Key, atLeast time.Duration) int {
	if q.retries != nil {
		q.retries.Inc()
	}
	q.AddAt(key, q.options.Now().Add(max(q.backoff.When(key), min(atLeast, maxBackoff))))
	return q.Failures(key)
}

// Failures returns how often Retry has been called for key since Forget was.
func (q *Queue) Failures(key object.Key) int { return q.backoff.NumRequeues(key) }

// Forget cancels key's deadline and resets its backoff.
func (q *Queue) Forget(key object.Key) {
	q.backoff.Forget(key)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.deadlines.remove(key)
}

// Scheduled reports whether key is waiting for a deadline or a retry.
func (q *Queue) Scheduled(key object.Key) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.deadlines.byKey.Get(key) != nil
}

// Len returns the number of keys that are waiting for a worker.
func (q *Queue) Len() int { return q.work.Len() }

// Next waits for a key and hands it to handle. It returns false once Run has ended.
func (q *Queue) Next(handle func(object.Key)) bool {
	key, shutDown := q.work.Get()
	if shutDown {
		return false
	}
	defer q.work.Done(key)
	if q.heldBack.Load() && q.Len() <= q.options.MaxFired/2 {
		q.Fire()
		q.wake()
	}
	handle(key)
	return true
}

// Fire queues the keys whose deadlines have passed.
// It returns the time until the next deadline, or false if there is none to wait for.
func (q *Queue) Fire() (time.Duration, bool) {
	now := q.options.Now().UnixNano()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.heldBack.Store(false)
	for len(q.deadlines.heap) > 0 {
		first := q.deadlines.heap[0]
		if first.at > now {
			return time.Duration(first.at - now), true
		}
		if q.options.MaxFired > 0 {
			// The flag is set before the length is read, so a worker that empties the workqueue meanwhile sees it.
			q.heldBack.Store(true)
			if q.Len() >= q.options.MaxFired {
				return 0, false
			}
			q.heldBack.Store(false)
		}
		q.deadlines.remove(first.key)
		q.work.Add(first.key)
	}
	return 0, false
}

// Run queues keys as their deadlines pass, using a single timer. When ctx ends, Run shuts the queue down.
func (q *Queue) Run(ctx context.Context) {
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
		case <-q.wakeUp:
		}
	}
}
