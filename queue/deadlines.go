package queue

import (
	"container/heap"

	"gleaner/internal/index/slim"
)

// deadlines holds at most one deadline for each key, in a heap with the earliest first.
type deadlines[K comparable] struct {
	heap  deadlineHeap[K]
	byKey slim.Set[K, *deadline[K], keyOf[K]]
}

type keyOf[K comparable] struct{}

func (keyOf[K]) Key(d *deadline[K]) K { return d.key }

type deadline[K comparable] struct {
	key      K
	at       int64
	position int
}

// set adds or moves the deadline of key, and reports whether that deadline is now the earliest.
func (d *deadlines[K]) set(key K, at int64) bool {
	item := d.byKey.Get(key)
	if item == nil {
		item = &deadline[K]{key: key, at: at}
		d.byKey.Put(item)
		heap.Push(&d.heap, item)
	} else {
		item.at = at
		heap.Fix(&d.heap, item.position)
	}
	return item.position == 0
}

func (d *deadlines[K]) remove(key K) {
	if item := d.byKey.Get(key); item != nil {
		heap.Remove(&d.heap, item.position)
		d.byKey.Remove(key)
	}
}

type deadlineHeap[K comparable] []*deadline[K]

func (h *deadlineHeap[K]) Len() int           { return len(*h) }
func (h *deadlineHeap[K]) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }

func (h *deadlineHeap[K]) Swap(i, j int) {
	items := *h
	items[i], items[j] = items[j], items[i]
	items[i].position, items[j].position = i, j
}

func (h *deadlineHeap[K]) Push(x any) {
	item := x.(*deadline[K])
	item.position = len(*h)
	*h = append(*h, item)
}

func (h *deadlineHeap[K]) Pop() any {
	last := len(*h) - 1
	item := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return item
}
