package tracker

import (
	"errors"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// While a watch is down, the objects that are due and depend on it are held up. A relist holds up a whole backlog at once,
// and to remember and retry each of those objects would take more memory than the objects do. So only a few
// objects of each kind and namespace are remembered. Once those have been released, all the others are evaluated again.

// maxHeldUp is how many are remembered.
const maxHeldUp = 32

// ErrWatchDown is wrapped by the error of Due for an object that is held up.
var ErrWatchDown = errors.New("the watch is down")

// ErrQueuedAgainLater is also wrapped by that error if the caller need not retry, because Observer.Processed will report the key again.
var ErrQueuedAgainLater = errors.New("it will be evaluated again")

type watchDownError struct {
	kind       *kinds.Kind
	remembered bool
}

func (e watchDownError) Error() string { return "the watch of " + e.kind.Qualified() + " is down" }

func (e watchDownError) Is(target error) bool {
	return target == ErrWatchDown || (target == ErrQueuedAgainLater && !e.remembered)
}

// heldUpGroup is the held-up objects of one kind in one namespace.
type heldUpGroup struct {
	keys map[object.Key]bool
	// hasMore is set if there are more than keys holds.
	hasMore bool
}

func groupOf(key object.Key) object.Key { return object.Key{Kind: key.Kind, Namespace: key.Namespace} }

// holdUp returns the error for a key that is due, but must wait for the watch of the kind stale.
func (t *Tracker) holdUp(key object.Key, stale *kinds.Kind) error {
	group := t.heldUp[groupOf(key)]
	if group == nil {
		group = &heldUpGroup{keys: map[object.Key]bool{}}
		t.heldUp[groupOf(key)] = group
	}
	if group.keys[key] || len(group.keys) < maxHeldUp {
		group.keys[key] = true
		t.queue.Add(key)
	} else {
		group.hasMore = true
	}
	return watchDownError{kind: stale, remembered: group.keys[key]}
}

// releaseIfFresh ends a key's wait for a watch, so that the key need not also sit out the backoff that it has built up.
func (t *Tracker) releaseIfFresh(key object.Key, due bool) {
	group := t.heldUp[groupOf(key)]
	if group == nil || !group.keys[key] {
		return
	}
	switch stale, until := t.health.staleCache(key, t.config.Clock.Now()); {
	case !due:
		delete(group.keys, key)
	case stale == nil:
		delete(group.keys, key)
		t.observers.released(key)
	case !until.IsZero():
		t.queue.AddAt(key, until)
	}
	if len(group.keys) > 0 {
		return
	}
	delete(t.heldUp, groupOf(key))
	if group.hasMore { // guard: rest-of-backlog-released
		t.queue.rescan(t.index.In(key.Namespace), func(other object.Key) bool { return other.Kind == key.Kind })
	}
}

// enqueueHeldUp queues the held-up keys again when a watch has recovered. An empty namespace stands for all.
func (t *Tracker) enqueueHeldUp(kind *kinds.Kind, namespace string) {
	for id, group := range t.heldUp {
		if (namespace == "" || namespace == id.Namespace || kind.UsesAcrossNamespaces()) && t.health.reads(id.Kind, kind) {
			for key := range group.keys {
				t.queue.Add(key)
			}
		}
	}
}
