package queue

import "gleaner/internal/lanes"

// order implements workqueue.Queue, which decides the order of a workqueue's keys. The workqueue holds its own lock during every call.
type order[K comparable] struct {
	lanes.Queue[K]
	laneOf func(K) lanes.Lane
}

func (o *order[K]) Touch(K)    {}
func (o *order[K]) Push(key K) { o.Queue.Push(o.laneOf(key), key) }
