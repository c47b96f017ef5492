package controller

import (
	"context"
	"maps"
	"sync"
	"time"

	"gleaner/internal/cluster"
)

const (
	// listLife is how long after it began a list may stand behind a DELETE.
	listLife = 5 * time.Second
	// listMargin leaves an attempt that takes up an old list the time to finish.
	listMargin = time.Second
)

// shared lets the objects that fall due together share one LIST. One for each would cap
// the drain at a few a second, since the server reads every Pod of the namespace for it.
type shared[T any] struct {
	now  func() time.Time
	read func(context.Context, cluster.Query) (T, error)

	mu    sync.Mutex
	lists map[cluster.Query]*listing[T]
}

type listing[T any] struct {
	began time.Time
	done  chan struct{}
	// The rest is set, under the lock, before done is closed.
	ended time.Time
	value T
	err   error
}

func newShared[T any](now func() time.Time, read func(context.Context, cluster.Query) (T, error)) *shared[T] {
	return &shared[T]{now: now, read: read, lists: map[cluster.Query]*listing[T]{}}
}

// spent reports whether a list has ended and is of no more use. A failure stands for
// a moment, so that a list that hangs does not take every worker again at once.
func (l *listing[T]) spent(now time.Time) bool {
	if l.err != nil {
		return now.Sub(l.ended) >= listMargin
	}
	return !l.ended.IsZero() && now.Sub(l.began) >= listLife-listMargin
}

// get returns the result of a list that began no sooner than notBefore, and until when it may be relied on.
func (s *shared[T]) get(ctx context.Context, query cluster.Query, notBefore time.Time) (value T, goodUntil time.Time, err error) {
	s.mu.Lock()
	now := s.now()
	l := s.lists[query]
	mine := l == nil || l.spent(now) || l.began.Before(notBefore)
	if mine {
		maps.DeleteFunc(s.lists, func(_ cluster.Query, old *listing[T]) bool { return old.spent(now) })
		l = &listing[T]{began: now, done: make(chan struct{})}
		s.lists[query] = l
	}
	s.mu.Unlock()

	if mine {
		value, err := s.read(ctx, query)
		s.mu.Lock()
		l.value, l.err, l.ended = value, err, s.now()
		s.mu.Unlock()
		close(l.done)
	}
	select {
	case <-l.done:
	case <-ctx.Done():
		return value, goodUntil, ctx.Err()
	}
	return l.value, l.began.Add(listLife), l.err
}
