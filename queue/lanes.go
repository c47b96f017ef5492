package queue

import "slices"

type lane struct {
	name  string
	retry bool
}

// lanes is the order of a workqueue: first in, first out within a lane, and lanes in turn.
// The workqueue calls it under its own lock.
type lanes[K comparable] struct {
	of     func(K) lane
	turns  []*line[K] // the lanes that hold a key; the first is next
	length int
}

type line[K comparable] struct {
	lane lane
	keys []K
}

func (l *lanes[K]) Touch(K)  {}
func (l *lanes[K]) Len() int { return l.length }

func (l *lanes[K]) Push(key K) {
	wanted := l.of(key)
	i := slices.IndexFunc(l.turns, func(candidate *line[K]) bool { return candidate.lane == wanted })
	if i < 0 {
		i, l.turns = len(l.turns), append(l.turns, &line[K]{lane: wanted})
	}
	l.turns[i].keys = append(l.turns[i].keys, key)
	l.length++
}

func (l *lanes[K]) Pop() K {
	next := l.turns[0]
	l.turns = slices.Delete(l.turns, 0, 1)
	key := next.keys[0]
	if next.keys = next.keys[1:]; len(next.keys) > 0 {
		l.turns = append(l.turns, next)
	}
	l.length--
	return key
}
