package index

import (
	"iter"

	"gleaner/internal/index/slim"
	"gleaner/internal/object"
)

// multimap holds a set of objects for each hash. Nearly every set has one member, which then needs no table of its own.
type multimap struct {
	first slim.Set[uint64, hashed, hashOf]
	rest  map[uint64]*slim.Set[*object.Object, *object.Object, itself]
}

type hashed struct {
	hash   uint64
	object *object.Object
}

type (
	hashOf struct{}
	itself struct{}
)

func (hashOf) Key(h hashed) uint64                 { return h.hash }
func (itself) Key(o *object.Object) *object.Object { return o }

func (m *multimap) add(hash uint64, o *object.Object) {
	if first := m.first.Get(hash).object; m.rest[hash].Get(o) != nil || first == o {
		return
	} else if first == nil {
		m.first.Put(hashed{hash, o})
		return
	}
	if m.rest == nil {
		m.rest = map[uint64]*slim.Set[*object.Object, *object.Object, itself]{}
	}
	if m.rest[hash] == nil {
		m.rest[hash] = &slim.Set[*object.Object, *object.Object, itself]{}
	}
	m.rest[hash].Put(o)
}

func (m *multimap) remove(hash uint64, o *object.Object) {
	if m.first.Get(hash).object == o {
		m.first.Remove(hash)
	}
	m.rest[hash].Remove(o)
	if m.rest[hash].Len() == 0 {
		delete(m.rest, hash)
	}
}

func (m *multimap) count(hash uint64) int {
	if m.first.Get(hash).object == nil {
		return m.rest[hash].Len()
	}
	return m.rest[hash].Len() + 1
}

func (m *multimap) all(hash uint64) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		if first := m.first.Get(hash).object; first == nil || yield(first) {
			m.rest[hash].All()(yield)
		}
	}
}

// rarest returns the hash of the term that has the fewest objects, or object.AnyLabels if there is no term.
func (m *multimap) rarest(terms []object.Label) uint64 {
	rarest := object.AnyLabels
	for i, term := range terms {
		if hash := term.Hash(); i == 0 || m.count(hash) < m.count(rarest) {
			rarest = hash
		}
	}
	return rarest
}
