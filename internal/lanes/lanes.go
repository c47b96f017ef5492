// Package lanes orders keys so that no group of them can starve another.
package lanes

// Lane identifies a group of keys. Retries have a separate lane from first attempts.
type Lane struct {
	Name  string
	Retry bool
}

// Queue is FIFO within a lane, and round-robin between lanes. Its zero value is empty. It is not safe for concurrent use.
type Queue[K comparable] struct {
	keys map[Lane][]K
	// order holds the lanes that are not empty. Pop takes from the first.
	order  []Lane
	length int
}

// Len returns the number of keys.
func (q *Queue[K]) Len() int { return q.length }

// Push adds key at the end of a lane.
func (q *Queue[K]) Push(lane Lane, key K) {
	if q.keys == nil {
		q.keys = map[Lane][]K{}
	}
	if q.keys[lane] == nil {
		q.order = append(q.order, lane)
	}
	q.keys[lane] = append(q.keys[lane], key)
	q.length++
}

// Pop removes and returns the next key. The queue must not be empty.
func (q *Queue[K]) Pop() K {
	lane := q.order[0]
	keys := q.keys[lane]
	q.order = q.order[1:]
	if len(keys) > 1 {
		q.keys[lane], q.order = keys[1:], append(q.order, lane)
	} else {
		delete(q.keys, lane)
	}
	q.length--
	return keys[0]
}
