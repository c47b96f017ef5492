package queue

import "slices"

// lane identifies a group of keys. Retries have a separate lane from first attempts.
type lane struct {
	name  string
	retry bool
}

// lanes implements workqueue.Queue, which decides the order of a workqueue's keys. The order is FIFO
// within a lane, and round-robin between lanes. The workqueue holds its own lock during every call.
type lanes[K comparable] struct {
	laneOf func(K) lane
	active []*laneQueue[K] // the non-empty lanes; Pop takes from the first
	length int
}

type laneQueue[K comparable] struct {
	lane lane
	keys []K
}

func (l *lanes[K]) Touch(K)  {}
func (l *lanes[K]) Len() int { return l.length }

func (l *lanes[K]) Push(key K) {
	wanted := l.laneOf(key)
	i := slices.IndexFunc(l.active, func(candidate *laneQueue[K]) bool { return candidate.lane == wanted })
	if i < 0 {
		i, l.active = len(l.active), append(l.active, &laneQueue[K]{lane: wanted})
	}
	l.active[i].keys = append(l.active[i].keys, key)
	l.length++
}

func (l *lanes[K]) Pop() K {
	next := l.active[0]
	l.active = slices.Delete(l.active, 0, 1)
	key := next.keys[0]
	next.keys = next.keys[1:]
	if len(next.keys) > 0 {
		l.active = append(l.active, next)
	}
	l.length--
	return key
}
