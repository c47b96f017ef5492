package queue

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/metrics"
)

func (f *fixture) newTurns(rate float64) *Turns {
	options := Options{Now: f.now, Name: "test", Metrics: metrics.New(metrics.Options{Now: f.now}).Workqueue()}
	turns := NewTurns(options, Limits{Workers: 8, Rate: rate, Parked: func(string, bool) {}})
	f.Queue = turns.Queue
	return turns
}

func TestKeyThatIsAddedDuringItsAttemptHoldsUpNoOther(t *testing.T) {
	turns := newFixture().newTurns(20)
	turns.Add(job("a-slow"))
	turns.Queue.Next(func(key object.Key) {
		_, _ = turns.Try(t.Context(), key, func(_ context.Context, attempt *Attempt) error {
			attempt.Begin()
			turns.Add(job("a-slow"))
			turns.Add(job("a-other"))
			if turns.Queue.Len() != 1 {
				t.Error("the other key has to wait for the slow one")
			}
			return nil
		})
	})
	if turns.Queue.Len() != 2 {
		t.Errorf("the workqueue has %d keys, want the other key and the slow one again", turns.Queue.Len())
	}
}

func TestErrorDecidesTheRetryAndTheParking(t *testing.T) {
	for name, test := range map[string]struct {
		err        error
		retryAfter time.Duration
		parked     bool
	}{
		"success":      {nil, 0, false},
		"failure":      {errors.New("no route"), firstBackoff, true},
		"Retry-After":  {apierrors.NewTooManyRequests("", 7), 7 * time.Second, true},
		"conflict":     {apierrors.NewConflict(schema.GroupResource{}, "", nil), firstBackoff, false},
		"refused":      {ErrRefused, firstBackoff, false},
		"deferred":     {ErrDeferred, firstBackoff, false},
		"queued again": {fmt.Errorf("%w: %w", ErrDeferred, ErrQueuedAgainLater), 0, false},
	} {
		turns := newFixture().newTurns(20)
		for n := range parkAfter {
			turns.Add(job(fmt.Sprint("a", n)))
			turns.Queue.Next(func(key object.Key) {
				_, err := turns.Try(t.Context(), key, func(context.Context, *Attempt) error { return test.err })
				if (err != nil) != (test.retryAfter > 0) {
					t.Errorf("%s: Try returns %v", name, err)
				}
			})
		}
		if wait, _ := turns.Queue.Fire(); wait != test.retryAfter || turns.IsParked("a") != test.parked {
			t.Errorf("%s: a retry after %v, and parked is %v", name, wait, turns.IsParked("a"))
		}
	}
}

func TestPaceAllowsNoBurst(t *testing.T) {
	f := newFixture()
	paced, unlimited := f.newTurns(4), f.newTurns(math.Inf(1))
	for range 2 {
		for slot := range 10 {
			if wait := paced.Reserve(); wait != time.Duration(slot)*time.Second/4 || unlimited.Reserve() != 0 {
				t.Fatalf("slot %d has a wait of %v", slot, wait)
			}
		}
		f.time = f.time.Add(time.Hour)
	}
}

func TestForgottenKeysTakeNoRoomWhileNoWorkerIsFree(t *testing.T) {
	turns := newFixture().newTurns(20)
	turns.Add(job("a-called"))
	turns.Add(job("a-stays"))
	for n := range 1000 {
		turns.Add(job(fmt.Sprint("a", n)))
		turns.Forget(job(fmt.Sprint("a", n)))
	}
	if waiting := &turns.byName["a"].waiting; waiting.len() != 1 || waiting.order.length > 2 {
		t.Errorf("%d keys wait, in %d places", waiting.len(), waiting.order.length)
	}
	var tried []string
	for turns.Queue.Len() > 0 {
		turns.Queue.Next(func(key object.Key) {
			_, _ = turns.Try(t.Context(), key, func(context.Context, *Attempt) error {
				tried = append(tried, key.Name)
				return nil
			})
		})
	}
	if len(tried) != 2 || len(turns.byName) > 0 {
		t.Errorf("%v were tried, and %d namespaces are remembered", tried, len(turns.byName))
	}
}

func TestUrgentKindLeavesOneWorkerToABacklog(t *testing.T) {
	for urgent, want := range map[*kinds.Kind]int{nil: 6, kinds.Pod: 1} {
		var waiting waitingKeys
		for n := range 20 {
			waiting.push(job(fmt.Sprint("a", n)), false)
			waiting.push(object.Key{Kind: kinds.Pod, Name: fmt.Sprint(n)}, false)
		}
		held := map[*kinds.Kind]int{}
		for range 12 {
			held[waiting.pop(held, 12, urgent).kind]++
		}
		if held[kinds.Job] != want {
			t.Errorf("Jobs hold %d of 12 workers, want %d", held[kinds.Job], want)
		}
	}
}
