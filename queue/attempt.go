package queue

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"gleaner/internal/object"
)

var (
	// ErrDeferred marks an attempt that gleaner itself has called off. It is retried, but does not count as a failure.
	ErrDeferred = errors.New("deferred")
	// ErrQueuedAgainLater marks a deferred attempt that needs no retry, because its key will be added again.
	ErrQueuedAgainLater = errors.New("it will be evaluated again")
	// ErrRefused marks a failure that is about its object, and so says nothing of the others in the namespace.
	ErrRefused = errors.New("refused")
)

// Attempt is one key's claim on a worker. It calls Begin once it has passed the rate limit, and has work to do.
type Attempt struct {
	Key object.Key
	// RetryAfter is the least time until the retry, if the attempt fails.
	RetryAfter time.Duration

	turns     *Turns
	namespace *namespace
	wasParked bool
	// began is zero until Begin is called.
	began time.Time
}

// Try is called for every key that comes out of the Queue, and makes one attempt if it is the key's turn.
// If it has scheduled a retry, it returns the attempt's error, and how many attempts in a row have had one.
func (t *Turns) Try(ctx context.Context, key object.Key, try func(context.Context, *Attempt) error) (int, error) {
	attempt := t.take(key)
	if attempt == nil {
		return 0, nil
	}
	err := try(ctx, attempt)
	seconds, _ := apierrors.SuggestsClientDelay(err)
	retryAfter := min(time.Duration(seconds)*time.Second, maxBackoff)
	attempt.end(outcomeOf(ctx, err), retryAfter)
	if err != nil && ctx.Err() == nil && !errors.Is(err, ErrQueuedAgainLater) {
		return t.Queue.Retry(key, max(attempt.RetryAfter, retryAfter)), err
	}
	t.Queue.Forget(key)
	return 0, nil
}

type outcome uint8

const (
	succeeded outcome = iota
	// calledOff is neither a success nor a failure.
	calledOff
	refused
	throttled
	failed
)

func outcomeOf(ctx context.Context, err error) outcome {
	switch {
	case err == nil:
		return succeeded
	case errors.Is(err, ErrRefused):
		return refused
	// A conflict shows only that the cache was behind.
	case ctx.Err() != nil, errors.Is(err, ErrDeferred), apierrors.IsConflict(err):
		return calledOff
	case apierrors.IsTooManyRequests(err):
		return throttled
	default:
		return failed
	}
}

// Reserve takes the next free slot of the rate limit, and returns how long the caller must wait for it.
// The slots are evenly spaced, so there is no burst even after a long idle period.
func (t *Turns) Reserve() time.Duration {
	// Without the lock, the limiter could be given times that go back, and would count the time between them twice.
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.options.Now()
	return t.pace.ReserveN(now, 1).DelayFrom(now)
}

// Begin lets the namespace's next key wait for the rate limit.
func (a *Attempt) Begin() {
	t, n := a.turns, a.namespace
	t.mu.Lock()
	defer t.mu.Unlock()
	n.pacing, a.began = n.pacing-1, t.options.Now()
	if n.parked {
		// All parked namespaces together get at most one attempt a second, and a tenth of the rate.
		gap := max(1, 10/t.limits.Rate) * float64(t.parked)
		n.notBefore = a.began.Add(time.Duration(min(gap, maxParkedGap.Seconds()) * float64(time.Second)))
	}
	t.callNext(n)
}

// end gives the worker back. retryAfter is the delay that the API server has asked for.
func (a *Attempt) end(result outcome, retryAfter time.Duration) {
	t, n := a.turns, a.namespace
	t.mu.Lock()
	defer t.mu.Unlock()
	now, hasBegun := t.options.Now(), !a.began.IsZero()
	delete(n.working, a.Key)
	if a.wasParked {
		t.parkedWorkers--
	}
	if !hasBegun {
		n.pacing--
	}
	// A parked namespace is slow already, and must not keep the others waiting for good.
	if result == throttled && !a.wasParked && t.overload.note(a.Key.Namespace, retryAfter, now) &&
		t.limits.Overloaded != nil {
		t.limits.Overloaded(t.overload.backoff)
	}
	switch {
	case result == calledOff:
	case result == refused && !n.holdsRefusedKeys():
		t.refused[a.Key] = true
	case result != succeeded:
		n.window, n.failures, n.lastFailure = firstWindow, n.failures+1, now
		t.setParked(n, n.parked || n.failures >= parkAfter || (hasBegun && now.Sub(a.began) >= slowFailure))
		if asked := now.Add(min(retryAfter, maxParkedGap)); asked.After(n.notBefore) {
			n.notBefore = asked
		}
	case hasBegun:
		n.window, n.failures = min(n.window+1, t.shared), 0
		t.setParked(n, false)
		t.overload.reset()
		fallthrough
	default:
		delete(t.refused, a.Key)
	}
	t.callNext(n)
}
