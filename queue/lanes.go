package queue

import (
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// lane is a group of keys that must not starve another group.
type lane struct {
	namespace string
	kind      *kinds.Kind
	isRetry   bool
}

// lanes is FIFO within a lane, and round-robin between lanes. Its zero value is empty.
type lanes[K any] struct {
	keys map[lane][]K
	// order holds the lanes that are not empty. pop takes from the first.
	order  []lane
	length int
}

func (q *lanes[K]) push(l lane, key K) {
	if q.keys == nil {
		q.keys = map[lane][]K{}
	}
	if q.keys[l] == nil {
		q.order = append(q.order, l)
	}
	q.keys[l] = append(q.keys[l], key)
	q.length++
}

// pop must not be called if there is no key.
func (q *lanes[K]) pop() K {
	l := q.order[0]
	keys := q.keys[l]
	q.order = q.order[1:]
	if len(keys) > 1 {
		q.keys[l], q.order = keys[1:], append(q.order, l)
	} else {
		delete(q.keys, l)
	}
	q.length--
	return keys[0]
}

// skipTo makes the first wanted lane the next, if there is one.
func (q *lanes[K]) skipTo(wanted func(lane) bool) {
	if i := slices.IndexFunc(q.order, wanted); i > 0 {
		q.order = slices.Concat(q.order[i:i+1], q.order[:i], q.order[i+1:])
	}
}

func (q *lanes[K]) deleteFunc(unwanted func(K) bool) {
	old := *q
	*q = lanes[K]{}
	for _, l := range old.order {
		for _, key := range old.keys[l] {
			if !unwanted(key) {
				q.push(l, key)
			}
		}
	}
}

// fairOrder implements workqueue.Queue, which orders a workqueue's keys. The workqueue's lock guards it.
type fairOrder struct {
	lanes lanes[object.Key]
	queue *Queue
}

func (o *fairOrder) Len() int         { return o.lanes.length }
func (o *fairOrder) Pop() object.Key  { return o.lanes.pop() }
func (o *fairOrder) Touch(object.Key) {}

func (o *fairOrder) Push(key object.Key) {
	l := lane{isRetry: o.queue.Failures(key) > 0}
	if !o.queue.options.FIFO && !isWakeUp(key) {
		l.namespace, l.kind = key.Namespace, key.Kind
	}
	o.lanes.push(l, key)
}
