package tracker

import (
	"cmp"
	"slices"

	"gleaner/internal/object"
	"gleaner/queue"
)

// rescanBatch is how many keys a rescan lets wait in the queue at a time. A key in the queue takes
// 25 times the memory of one in the backlog, and a deadline that passes should not wait behind 100,000 keys.
const rescanBatch = 256

// Queue holds the keys to hand to Evaluate.
func (t *Tracker) Queue() *queue.Queue { return t.queue }

// enqueue skips a key that cannot be evaluated yet. It is queued when its caches have synced.
func (t *Tracker) enqueue(key object.Key) {
	if t.health.cachesSynced(key) {
		t.queue.Add(key)
	}
}

func (t *Tracker) rescanAll() {
	for namespace := range t.index.Namespaces() {
		t.rescan(namespace, t.health.cachesSynced)
	}
}

// rescan queues the wanted objects in the order of the store's keys, which makes the store's writes sequential.
func (t *Tracker) rescan(namespace string, wanted func(object.Key) bool) {
	var objects []*object.Object
	for o := range t.index.In(namespace) {
		if wanted(o.Key) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int {
		return cmp.Or(cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Name, b.Name))
	})
	if len(objects) > 0 {
		t.backlog = append(t.backlog, objects)
		t.enqueueRescanBatch()
	}
}

func (t *Tracker) enqueueRescanBatch() {
	for len(t.backlog) > 0 && t.queue.Len() < rescanBatch {
		t.queue.Add(t.backlog[0][0].Key)
		t.backlog[0] = t.backlog[0][1:]
		if len(t.backlog[0]) == 0 {
			t.backlog[0], t.backlog = nil, t.backlog[1:]
		}
	}
}

// checkpointKey goes through the queue like an object's key.
// When it comes out, every key that went in before it has been evaluated and routed.
var checkpointKey = object.Key{}

// Checkpoint has report called once the keys that are queued now have been evaluated. idle is whether no key waits
// by then. No verdict changes during that call, because it holds the lock, so report must not call the Tracker.
func (t *Tracker) Checkpoint(report func(idle bool, health Health)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.onCheckpoint = report
	t.queue.Add(checkpointKey)
}
