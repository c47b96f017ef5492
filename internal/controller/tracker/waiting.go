package tracker

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/queue"
)

// While a watch is down, the objects that are due and depend on it must wait. A relist holds up a whole backlog at
// once, and to remember and retry each of those objects would take more memory than the objects do. So only a few
// objects of each kind and namespace are remembered. Once those have been released, all the others are evaluated again.

// A waitingGroup remembers up to maxWaiting keys. While more than maxWaitingGroups wait, it takes only one.
const maxWaiting, maxWaitingGroups = 32, 32

// ErrWatchDown is wrapped by the error of Due for an object that must wait.
var ErrWatchDown = errors.New("the watch is down")

type watchDownError struct {
	kind *kinds.Kind
	// remembered is false if the caller need not retry, because the key will be evaluated again.
	remembered bool
}

func (e watchDownError) Error() string { return "the watch of " + e.kind.Qualified() + " is down" }

func (e watchDownError) Is(target error) bool {
	return target == ErrWatchDown || (target == queue.ErrQueuedAgainLater && !e.remembered)
}

// waitingGroup is the waiting objects of one kind in one namespace.
type waitingGroup struct {
	keys map[object.Key]bool
	// hasMore is set if there are more than keys holds.
	hasMore bool
}

func groupOf(key object.Key) object.Key { return object.Key{Kind: key.Kind, Namespace: key.Namespace} }

// waitForWatch returns the error for a key that is due, but must wait for the watch of the kind stale.
func (t *Tracker) waitForWatch(key object.Key, stale *kinds.Kind) error {
	group := t.waitingForWatch[groupOf(key)]
	if group == nil {
		group = &waitingGroup{keys: map[object.Key]bool{}}
		t.waitingForWatch[groupOf(key)] = group
	}
	most := maxWaiting
	if len(t.waitingForWatch) > maxWaitingGroups {
		most = 1
	}
	if group.keys[key] || len(group.keys) < most {
		group.keys[key] = true
		t.queue.Add(key)
	} else {
		group.hasMore = true
	}
	return fmt.Errorf("%w: %w", queue.ErrDeferred, watchDownError{kind: stale, remembered: group.keys[key]})
}

// endWaitIfFresh ends a key's wait for a watch, and reports whether that is because the watch is back.
func (t *Tracker) endWaitIfFresh(key object.Key, due bool) (isBack bool) {
	group := t.waitingForWatch[groupOf(key)]
	if group == nil || !group.keys[key] {
		return false
	}
	if stale, until := t.health.staleCache(key, t.now()); due && stale != nil {
		if !until.IsZero() {
			t.queue.AddAt(key, until)
		}
		return false
	}
	delete(group.keys, key)
	if len(group.keys) == 0 {
		delete(t.waitingForWatch, groupOf(key))
		if group.hasMore { // guard: rest-of-backlog-released
			t.rescan(key.Namespace, kinds.Set{key.Kind})
		}
	}
	return due
}

// enqueueWaiting queues the waiting keys again when a watch has recovered. An empty namespace stands for all.
func (t *Tracker) enqueueWaiting(kind *kinds.Kind, namespace string) {
	var keys []object.Key
	for id, group := range t.waitingForWatch {
		if (namespace == "" || namespace == id.Namespace || kind.UsesAcrossNamespaces()) && t.health.reads(id.Kind, kind) {
			keys = slices.AppendSeq(keys, maps.Keys(group.keys))
		}
	}
	// A list moves their deadlines, so their records are written again.
	slices.SortFunc(keys, storeOrder)
	for _, key := range keys {
		t.queue.Add(key)
	}
}
