package queue

import (
	"container/heap"

	"gleaner/internal/index/slim"
	"gleaner/internal/object"
)

// deadlines holds at most one deadline for each key, in a heap with the earliest first.
type deadlines struct {
	heap  deadlineHeap
	byKey slim.Set[object.Key, *deadline, keyOf]
}

type keyOf struct{}

func (keyOf) Key(d *deadline) object.Key { return d.key }

type deadline struct {
	key      object.Key
	at       int64
	position int
}

// set adds or moves the deadline of key, and reports whether that deadline is now the earliest.
func (d *deadlines) set(key object.Key, at int64) bool {
	item := d.byKey.Get(key)
	if item == nil {
		item = &deadline{key: key, at: at}
		d.byKey.Put(item)
		heap.Push(&d.heap, item)
	} else {
		item.at = at
		heap.Fix(&d.heap, item.position)
	}
	return item.position == 0
}

func (d *deadlines) remove(key object.Key) {
	if item := d.byKey.Get(key); item != nil {
		heap.Remove(&d.heap, item.position)
		d.byKey.Remove(key)
	}
}

type deadlineHeap []*deadline

func (h *deadlineHeap) Len() int           { return len(*h) }
func (h *deadlineHeap) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *deadlineHeap) Swap(i, j int) {
	items := *h
	items[i], items[j] = items[j], items[i]
	items[i].position, items[j].position = i, j
}

func (h *deadlineHeap) Push(x any) {
	item := x.(*deadline)
	item.position = len(*h)
	*h = append(*h, item)
}

func (h *deadlineHeap) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return item
}
