package deleter

import (
	"maps"
	"sync"
	"time"

	"gleaner/internal/object"
)

const (
	// freeWrites is how often gleaner/delete-at may be written in a row without a backoff.
	// A notice can be given, corrected, withdrawn and given again.
	freeWrites = 5
	// Writes count as in a row if each follows within rowGap of when it was allowed.
	rowGap         = time.Minute
	maxRewriteWait = 5 * time.Minute
)

// rewrites keeps gleaner from fighting a webhook or a controller that undoes each write to gleaner/delete-at.
type rewrites struct {
	mu      sync.Mutex
	byKey   map[object.Key]writesInARow
	sweptAt time.Time
}

type writesInARow struct {
	count     int
	notBefore time.Time
}

func (w writesInARow) isOver(now time.Time) bool { return now.Sub(w.notBefore) > rowGap }

// wait returns how long the object's next write must wait.
func (r *rewrites) wait(key object.Key, now time.Time) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key].notBefore.Sub(now)
}

// note counts a write, and reports whether it is the first that a backoff follows.
func (r *rewrites) note(key object.Key, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.sweptAt) > rowGap {
		maps.DeleteFunc(r.byKey, func(_ object.Key, w writesInARow) bool { return w.isOver(now) })
		r.sweptAt = now
	}
	w := writesInARow{count: 1, notBefore: now}
	if last := r.byKey[key]; !last.isOver(now) {
		w.count += last.count
	}
	if w.count >= freeWrites {
		const maxDoublings = 10
		w.notBefore = now.Add(min(2*time.Second<<min(w.count-freeWrites, maxDoublings), maxRewriteWait))
	}
	r.byKey[key] = w
	return w.count == freeWrites
}
