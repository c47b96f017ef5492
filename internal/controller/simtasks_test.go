package controller_test

import (
	"context"
	"iter"
	"slices"
	"time"

	"gleaner/internal/object"
)

// The simulation runs each worker as a coroutine. A worker stops at every request and
// every wait, and the seed decides what runs next.

// task is one worker processing one key.
type task struct {
	pool   string
	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
	wait

	// answered holds each GET that this task has made.
	answered map[object.Key]answer
}

// answer is the object that the server has shown, or nil, and the server's version at that time.
type answer struct {
	item    *item
	version int
}

// wait says when a task that has stopped can go on.
type wait struct {
	until time.Time
	done  <-chan struct{}
	// mayOversleep is set for a sleep.
	// Any other task must be resumed before the clock moves on, because requests have a timeout.
	mayOversleep bool
}

func (w wait) unblocked() bool {
	select {
	case <-w.done:
		return true
	default:
		return w.done == nil
	}
}

// killed is the panic that unwinds a task when the process is killed.
type killed struct{}

// startWorker has a free worker of the pool take a key, and reports whether one could.
func (s *sim) startWorker(name string) bool {
	pool, busy := s.pool(name), 0
	for _, t := range s.tasks {
		if t.pool == name {
			busy++
		}
	}
	if busy == pool.Workers {
		return false
	}
	if pool.Queue.Fire(); pool.Queue.Len() == 0 {
		return false
	}
	t := &task{pool: name, answered: map[object.Key]answer{}}
	t.resume, t.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(cause)
			}
		}()
		t.yield = yield
		pool.Queue.Next(func(key object.Key) { pool.Process(context.Background(), key) })
	})
	s.tasks = append(s.tasks, t)
	s.resume(t)
	return true
}

func (s *sim) resume(t *task) {
	s.running = t
	_, alive := t.resume()
	s.running = nil
	if !alive {
		s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
	}
}

// resumeAny reports whether any task could go on.
func (s *sim) resumeAny() bool {
	ready := slices.DeleteFunc(slices.Clone(s.tasks), func(t *task) bool { return t.until.After(s.now) || !t.unblocked() })
	if len(ready) > 0 {
		s.resume(ready[s.random.IntN(len(ready))])
	}
	return len(ready) > 0
}

// advance moves the clock, and on the way finishes the requests that must end by then.
func (s *sim) advance(d time.Duration) {
	for target := s.now.Add(d); ; {
		var next *task
		for _, t := range s.tasks {
			if !t.mayOversleep && t.unblocked() && t.until.Before(target) && (next == nil || t.until.Before(next.until)) {
				next = t
			}
		}
		if next == nil {
			s.now = target
			return
		}
		if next.until.After(s.now) {
			s.now = next.until
		}
		s.resume(next)
	}
}

// park stops the running task, and returns when it is resumed.
func (s *sim) park(w wait) {
	t := s.running
	t.wait = w
	if !t.yield(struct{}{}) {
		panic(killed{})
	}
}

func (s *sim) Now() time.Time { return s.now }

func (s *sim) Sleep(_ context.Context, d time.Duration) error {
	if d > 0 || s.calm || s.chance(4) {
		s.park(wait{until: s.now.Add(d), mayOversleep: true})
	}
	return nil
}

func (s *sim) Wait(_ context.Context, done <-chan struct{}) error {
	if w := (wait{done: done}); !w.unblocked() {
		s.park(w)
	}
	return nil
}
