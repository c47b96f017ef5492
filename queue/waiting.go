package queue

import (
	"gleaner/internal/index/slim"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// waitingKeys are the keys of one namespace that wait for their turn. The kinds take turns, and so do retries.
type waitingKeys struct {
	keys slim.Set[kindAndName, *kindAndName, itself]
	// order may also hold keys that have been removed, but never more of those than of the others.
	order lanes[*kindAndName]
}

// kindAndName is a key without its namespace. A whole backlog can wait here, so each byte counts.
type kindAndName struct {
	kind *kinds.Kind
	name string
}

type itself struct{}

func (itself) Key(key *kindAndName) kindAndName { return *key }

func (w *waitingKeys) len() int { return w.keys.Len() }

func (w *waitingKeys) has(key object.Key) bool {
	return w.keys.Get(kindAndName{key.Kind, key.Name}) != nil
}

func (w *waitingKeys) push(key object.Key, isRetry bool) {
	waiting := &kindAndName{key.Kind, key.Name}
	w.keys.Put(waiting)
	w.order.push(lane{kind: key.Kind, isRetry: isRetry}, waiting)
}

func (w *waitingKeys) wasRemoved(key *kindAndName) bool { return w.keys.Get(*key) != key }

func (w *waitingKeys) remove(key kindAndName) {
	if w.keys.Remove(key); w.order.length > 2*w.len() {
		w.order.deleteFunc(w.wasRemoved)
	}
}

// pop passes over a kind that holds its share of the namespace's workers already. Otherwise the Services
// that wait for a slow list would come to hold them all, and no Job could go. There must be a key.
func (w *waitingKeys) pop(held map[*kinds.Kind]int, workers int, urgent *kinds.Kind) kindAndName {
	var competing kinds.Set
	for _, l := range w.order.order {
		competing = competing.With(l.kind)
	}
	hasRoom := func(l lane) bool {
		if competing.Has(urgent) {
			return l.kind == urgent || held[l.kind] == 0
		}
		return held[l.kind]*len(competing) < workers
	}
	for {
		w.order.skipTo(hasRoom)
		if next := w.order.pop(); !w.wasRemoved(next) {
			w.remove(*next)
			return *next
		}
	}
}
