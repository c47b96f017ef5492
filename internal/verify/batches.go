package verify

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"gleaner/internal/cluster"
	"gleaner/internal/cluster/clock"
)

// batchInterval is the least time between two lists that ask for the same labels in one namespace.
const batchInterval = 250 * time.Millisecond

// batches has the API server match labels, so that only the objects that match are sent. It still reads all
// objects of the namespace to do so. So the searches for the same label keys share one list at a time, which asks
// for all their values, as in "job-name in (a,b,c)".
type batches struct {
	cluster Cluster
	clock   clock.Clock

	mu sync.Mutex
	// latest is by labelSearch.batchKey.
	latest map[cluster.Query]*batch
}

type batch struct {
	// searches grows until began is set. matches holds for each the name of an object, or "".
	searches []labelSearch
	matches  []string
	// asOf is set, under the lock, when the list has ended. done is closed after that.
	began, asOf time.Time
	err         error
	done        chan struct{}
}

// find returns the name of an object that matches, or "", by a list that begins after the call.
func (all *batches) find(ctx context.Context, s labelSearch) (name string, validUntil time.Time, err error) {
	b, position, previous := all.join(s)
	if position == 0 {
		all.run(ctx, b, previous)
	}
	if err := all.clock.Wait(ctx, b.done); err != nil {
		return "", validUntil, err
	}
	if b.err != nil {
		return "", validUntil, b.err
	}
	return b.matches[position], b.asOf.Add(MaxAge), nil
}

// join adds a search to the batch that has yet to begin. The caller must run a batch in which it is the first.
func (all *batches) join(s labelSearch) (b *batch, position int, previous *batch) {
	all.mu.Lock()
	defer all.mu.Unlock()
	now, key := all.clock.Now(), s.batchKey()
	maps.DeleteFunc(all.latest, func(_ cluster.Query, old *batch) bool {
		return !old.asOf.IsZero() && now.Sub(old.began) >= batchInterval
	})
	if b = all.latest[key]; b == nil || !b.began.IsZero() {
		b, previous = &batch{done: make(chan struct{})}, b
		all.latest[key] = b
	}
	b.searches = append(b.searches, s)
	return b, len(b.searches) - 1, previous
}

func (all *batches) run(ctx context.Context, b, previous *batch) {
	defer close(b.done)
	// If ctx ends during these waits, the list fails at once.
	if previous != nil && all.clock.Wait(ctx, previous.done) == nil {
		_ = all.clock.Sleep(ctx, previous.began.Add(batchInterval).Sub(all.clock.Now()))
	}
	all.mu.Lock()
	b.began = all.clock.Now()
	all.mu.Unlock()

	b.matches = make([]string, len(b.searches))
	caughtUpTo, err := all.cluster.LiveLabels(ctx, b.query(), func(name string, set labels.Set) {
		for i, s := range b.searches {
			if s.matches(set) && s.counts(name) { // guard: batch-matches
				b.matches[i] = name
			}
		}
	})
	all.mu.Lock()
	defer all.mu.Unlock()
	b.asOf, b.err = later(b.began, caughtUpTo), err
}

// query selects all that any of the searches matches, and perhaps more.
// It is safe to send, because the API server has validated the keys and values of every label and selector.
func (b *batch) query() cluster.Query {
	query := b.searches[0].batchKey()
	if b.searches[0].selector != nil {
		return query
	}
	values := map[string][]string{}
	for _, s := range b.searches {
		for _, term := range s.terms {
			values[term.Key] = append(values[term.Key], term.Value)
		}
	}
	var requirements []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		distinct := slices.Compact(slices.Sorted(slices.Values(values[key])))
		requirements = append(requirements, key+" in ("+strings.Join(distinct, ",")+")")
	}
	query.Labels = strings.Join(requirements, ",")
	return query
}

// batchKey is the same for the searches that can share a list.
func (s labelSearch) batchKey() cluster.Query {
	key := s.query
	if s.selector != nil {
		key.Labels = s.selector.String()
		return key
	}
	var keys []string
	for _, term := range s.terms {
		keys = append(keys, term.Key)
	}
	// No selector has a semicolon.
	key.Labels = strings.Join(slices.Sorted(slices.Values(keys)), ";") + ";"
	return key
}
