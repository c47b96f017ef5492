package tracker

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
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
		t.rescan(namespace, t.evaluated)
	}
}

// backlog holds whole namespaces that wait to be evaluated. The queue is never empty while the backlog is not.
// Each namespace waits at most once, however often it changes, and only the first is spelled out as objects.
type backlog struct {
	objects    []*object.Object
	namespaces []string
	kindsIn    map[string]kinds.Set
}

// rescan has a namespace's objects of some kinds evaluated again, and reports whether any of the kinds can be yet.
func (t *Tracker) rescan(namespace string, wanted kinds.Set) bool {
	b := &t.backlog
	added := wanted.Where(func(k *kinds.Kind) bool {
		return t.health.cachesSynced(object.Key{Kind: k, Namespace: namespace})
	})
	if len(added) == 0 {
		return false
	}
	if b.kindsIn[namespace] == nil {
		b.namespaces = append(b.namespaces, namespace)
	}
	b.kindsIn[namespace] = b.kindsIn[namespace].With(added...)
	t.enqueueRescanBatch()
	return true
}

func (t *Tracker) enqueueRescanBatch() {
	for b := &t.backlog; t.queue.Len() < rescanBatch; {
		switch {
		case len(b.objects) > 0:
			t.queue.Add(b.objects[0].Key)
			b.objects = b.objects[1:]
		case len(b.namespaces) > 0:
			next := b.namespaces[0]
			b.objects, b.namespaces = t.inStoreOrder(next, b.kindsIn[next]), b.namespaces[1:]
			delete(b.kindsIn, next)
		default:
			b.objects, b.namespaces = nil, nil
			return
		}
	}
}

// storeOrder sorts as the store's keys are sorted. A write of such keys is faster, and maps less of the file.
func storeOrder(a, b object.Key) int {
	return cmp.Or(
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Name, b.Name))
}

func (t *Tracker) inStoreOrder(namespace string, wanted kinds.Set) (objects []*object.Object) {
	for o := range t.index.In(namespace) {
		if wanted.Has(o.Kind) {
			objects = append(objects, o)
		}
	}
	slices.SortFunc(objects, func(a, b *object.Object) int { return storeOrder(a.Key, b.Key) })
	return objects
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
