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
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

const (
	// batchInterval is the least time between two lists that ask for the same labels in one namespace.
	batchInterval = 250 * time.Millisecond
	// maxAhead bounds the bytes of the label values that a list asks for in advance. Some proxies allow a URL only 8 kB.
	maxAhead = 6 << 10
	// If a batch is used up within quickly, the answers of one that is started a batch early are still fresh when needed.
	quickly = MaxAge / 4
)

// Upcoming returns the selectors of the Services that are next to be deleted in a namespace.
type Upcoming func(namespace string) [][]object.Label

// batches has the API server match labels, so that only the objects that match are sent. It still reads all
// objects of the namespace to do so. So the searches for the same label keys share one list at a time, which asks
// for all their values, as in "job-name in (a,b,c)". It also asks for those of the searches that are about to come,
// which it has then foreseen.
type batches struct {
	cluster  Cluster
	clock    clock.Clock
	upcoming Upcoming

	mu sync.Mutex
	// latest is by labelSearch.batchKey.
	latest map[cluster.Query]*batch
}

type batch struct {
	// searches grows until began is set. matches[i] names an object that searches[i] matches, or is "".
	searches []labelSearch
	matches  []string
	// asked holds the labels that the list has asked for, and found the objects that have come back.
	asked map[object.Label]bool
	found *byLabel
	// earlier holds the recent batches, newest first, while this one is the latest.
	earlier []*batch
	// isEarly is whether the batch was started while the one before still had searches to answer.
	// wantsNextEarly is whether it was too small for a backlog that is going quickly.
	isEarly, wantsNextEarly bool
	// asOf is set, under the lock, when the list has ended. done is closed after that.
	began, asOf time.Time
	err         error
	done        chan struct{}
}

// find returns the name of an object that matches, or "".
func (all *batches) find(ctx context.Context, s labelSearch) (name string, validUntil time.Time, err error) {
	return all.search(ctx, s, true)
}

func (all *batches) search(
	ctx context.Context, s labelSearch, mayBeForeseen bool,
) (name string, validUntil time.Time, err error) {
	b, position, previous := all.join(s, mayBeForeseen)
	if position == 0 {
		all.run(ctx, b, previous)
	}
	if err := all.clock.Wait(ctx, b.done); err != nil {
		return "", validUntil, err
	}
	switch {
	case b.err != nil:
		return "", validUntil, b.err
	case position != foreseen:
		return b.matches[position], b.asOf.Add(MaxAge), nil
	case b.found.incomplete: // guard: foreseen-but-incomplete
		// The next batch would foresee this search too, and could be just as incomplete.
		return all.search(ctx, s, false)
	}
	return b.found.match(s.terms, s.counts), b.asOf.Add(MaxAge), nil
}

// foreseen stands for the position in batch.searches of a search that is not there, because the batch has foreseen it.
const foreseen = -1

// join adds a search to the batch that has yet to begin, unless a recent one has foreseen it.
// The caller must run a batch in which it is the first.
func (all *batches) join(s labelSearch, mayBeForeseen bool) (b *batch, position int, previous *batch) {
	all.mu.Lock()
	defer all.mu.Unlock()
	now, key := all.clock.Now(), s.batchKey()
	maps.DeleteFunc(all.latest, func(_ cluster.Query, old *batch) bool { return old.isTooOld(now) })
	b = all.latest[key]
	var recent []*batch
	if b != nil {
		recent = slices.DeleteFunc(append([]*batch{b}, b.earlier...), func(old *batch) bool { return old.isTooOld(now) })
	}
	i := slices.IndexFunc(recent, func(asked *batch) bool { return mayBeForeseen && asked.hasForeseen(s) })
	// The first search that such a batch could answer starts the next list, so that later ones need not wait for it.
	isEarly := i == 0 && b.wantsNextEarly && !b.asOf.IsZero()
	if i >= 0 && !isEarly {
		return recent[i], foreseen, nil
	}
	if b == nil || !b.began.IsZero() {
		b, previous = &batch{earlier: recent, isEarly: isEarly, done: make(chan struct{})}, b
		all.latest[key] = b
	}
	if previous != nil {
		// Otherwise each batch would keep all that came before it in memory.
		previous.earlier = nil
	}
	b.searches = append(b.searches, s)
	return b, len(b.searches) - 1, previous
}

func (b *batch) isTooOld(now time.Time) bool {
	return !b.asOf.IsZero() && now.Sub(b.asOf) >= MaxAge-margin
}

func (b *batch) hasForeseen(s labelSearch) bool {
	isNew := func(term object.Label) bool { return !b.asked[term] }
	switch {
	case b.asked == nil || (!b.asOf.IsZero() && (b.err != nil || b.found.incomplete)):
		return false
	case b.began.Before(s.notBefore): // guard: foreseen-after-orphaned
		return false
	}
	return !slices.ContainsFunc(s.terms, isNew) // guard: foreseen-labels
}

func (all *batches) run(ctx context.Context, b, previous *batch) {
	defer close(b.done)
	// If ctx ends during these waits, the list fails at once.
	if previous != nil && all.clock.Wait(ctx, previous.done) == nil {
		_ = all.clock.Sleep(ctx, previous.began.Add(batchInterval).Sub(all.clock.Now()))
	}
	query := all.begin(b, previous)

	b.matches = make([]string, len(b.searches))
	found := newByLabel()
	caughtUpTo, err := all.cluster.LiveLabels(ctx, query, func(name string, set labels.Set) {
		for i, s := range b.searches {
			if s.matches(set) && s.counts(name) { // guard: batch-matches
				b.matches[i] = name
			}
		}
		found.add(name, set)
	})
	all.mu.Lock()
	defer all.mu.Unlock()
	b.asOf, b.err, b.found = later(b.began, caughtUpTo), err, found
}

// begin returns a query that selects all that any of the searches matches, and perhaps more.
// It is safe to send, because the API server has validated the keys and values of every label and selector.
func (all *batches) begin(b, previous *batch) cluster.Query {
	all.mu.Lock()
	first, answered := b.searches[0], map[object.Label]bool{}
	for _, earlier := range b.earlier {
		if b.isEarly {
			maps.Copy(answered, earlier.asked)
		}
	}
	all.mu.Unlock()
	query := first.batchKey()
	asked, isFull := all.labelsAhead(first, answered)

	all.mu.Lock()
	defer all.mu.Unlock()
	b.began = all.clock.Now()
	b.wantsNextEarly = isFull && previous != nil && b.began.Sub(previous.began) < quickly
	if first.selector != nil {
		return query
	}
	for _, s := range b.searches {
		for _, term := range s.terms {
			asked[term] = true
		}
	}
	values := map[string][]string{}
	for term := range asked {
		values[term.Key] = append(values[term.Key], term.Value)
	}
	var requirements []string
	for _, key := range slices.Sorted(maps.Keys(values)) {
		requirements = append(requirements, key+" in ("+strings.Join(slices.Sorted(slices.Values(values[key])), ",")+")")
	}
	b.asked, query.Labels = asked, strings.Join(requirements, ",")
	return query
}

// labelsAhead returns the terms of the upcoming searches that can share a list with s, and are not answered yet.
func (all *batches) labelsAhead(s labelSearch, answered map[object.Label]bool) (_ map[object.Label]bool, isFull bool) {
	isOpen := func(term object.Label) bool { return !answered[term] }
	ahead, key, size := map[object.Label]bool{}, s.batchKey(), 0
	if all.upcoming == nil || s.selector != nil || s.query.Kind != kinds.Pod {
		return ahead, false
	}
	for _, terms := range all.upcoming(s.query.Namespace) {
		if (labelSearch{query: s.query, terms: terms}).batchKey() != key || !slices.ContainsFunc(terms, isOpen) {
			continue
		}
		for _, term := range terms {
			if !ahead[term] {
				ahead[term], size = true, size+len(term.Value)+len("%2C")
			}
		}
		if size > maxAhead {
			break
		}
	}
	return ahead, size > maxAhead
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
