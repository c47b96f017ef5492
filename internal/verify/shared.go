package verify

import (
	"context"
	"maps"
	"sync"
	"time"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
)

const (
	// MaxAge is how old the facts of a live check may be when the DELETE is sent.
	MaxAge = 5 * time.Second
	// margin is the time that an attempt needs for the rest of its checks. A read with less time left is not handed out.
	margin = time.Second
)

// SharedReads lets the objects that fall due together share one request. With one list of Pods for each
// Service, gleaner could delete only a few a second, because the API server reads all Pods of the namespace each time.
type SharedReads[T any] struct {
	clock clock.Clock
	read  liveRead[T]

	mu    sync.Mutex
	reads map[cluster.Query]*sharedRead[T]
}

// A liveRead that was slow returns the time up to which it has caught up. Any other returns the zero time.
type liveRead[T any] func(context.Context, cluster.Query) (value T, caughtUpTo time.Time, err error)

type sharedRead[T any] struct {
	began time.Time
	done  chan struct{}
	// The other fields are set, under the lock, before done is closed.
	asOf, ended time.Time
	value       T
	err         error
}

// NewSharedReads shares the results of read.
func NewSharedReads[T any](c clock.Clock, read func(context.Context, cluster.Query) (T, error)) *SharedReads[T] {
	return newSharedReads(c, func(ctx context.Context, q cluster.Query) (T, time.Time, error) {
		value, err := read(ctx, q)
		return value, time.Time{}, err
	})
}

func newSharedReads[T any](c clock.Clock, read liveRead[T]) *SharedReads[T] {
	return &SharedReads[T]{clock: c, read: read, reads: map[cluster.Query]*sharedRead[T]{}}
}

// expired reports whether a read has ended and is of no more use. A failure is shared
// for a moment too, so that a request that hangs does not take every worker again at once.
func (r *sharedRead[T]) expired(now time.Time) bool {
	if r.err != nil {
		return now.Sub(r.ended) >= margin
	}
	return !r.ended.IsZero() && now.Sub(r.asOf) >= MaxAge-margin
}

// Get returns the result of a read that began no earlier than notBefore, and until when a DELETE may rely on it.
func (s *SharedReads[T]) Get(
	ctx context.Context, query cluster.Query, notBefore time.Time,
) (value T, validUntil time.Time, err error) {
	r, isNew := s.join(query, notBefore)
	if !isNew && r.began.Before(notBefore) { // guard: list-newer-than-orphan
		// All who come too late for the read that is under way share the next one.
		if err := s.clock.Wait(ctx, r.done); err != nil {
			return value, validUntil, err
		}
		return s.Get(ctx, query, notBefore)
	}
	if isNew {
		value, caughtUpTo, err := s.read(ctx, query)
		s.mu.Lock()
		r.value, r.err, r.asOf, r.ended = value, err, later(r.began, caughtUpTo), s.clock.Now()
		s.mu.Unlock()
		close(r.done)
	}
	if err := s.clock.Wait(ctx, r.done); err != nil {
		return value, validUntil, err
	}
	return r.value, r.asOf.Add(MaxAge), r.err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// join returns the read to wait for. If the read is new, the caller must send the request.
func (s *SharedReads[T]) join(query cluster.Query, notBefore time.Time) (r *sharedRead[T], isNew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.clock.Now()
	r = s.reads[query]
	switch {
	case r == nil, r.expired(now):
	case r.began.Before(notBefore) && !r.ended.IsZero():
	default:
		return r, false
	}
	maps.DeleteFunc(s.reads, func(_ cluster.Query, old *sharedRead[T]) bool { return old.expired(now) })
	r = &sharedRead[T]{began: now, done: make(chan struct{})}
	s.reads[query] = r
	return r, true
}
