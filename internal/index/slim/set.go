// Package slim has a hash set for values that hold their own keys.
//
// A Go map repeats each key beside its value, and never shrinks. With a million objects in several maps
// each, those copies would be a quarter of gleaner's memory. A Set of pointers takes about 15 bytes for each.
package slim

import (
	"hash/maphash"
	"iter"
)

// Keyer gives a value's key, which must not change while the value is in a Set. A Keyer is an empty struct.
type Keyer[K comparable, V any] interface{ Key(V) K }

// Set holds at most one value for each key. Its zero value is empty, and so is a nil Set for reading.
// It is not safe for concurrent use.
type Set[K comparable, V any, By Keyer[K, V]] struct {
	// A value is in the first slot from its home on that was free.
	values []V
	// tags holds 0 for a free slot, and otherwise some bits of the key's hash, which spare most looks at other values.
	tags   []uint8
	length int
	// With one seed for all, filling a Set in the order of another would take quadratic time.
	seed maphash.Seed
}

const minSlots = 4

func (s *Set[K, V, By]) keyOf(value V) K {
	var by By
	return by.Key(value)
}

func (s *Set[K, V, By]) home(key K) (slot int, tag uint8) {
	hash := maphash.Comparable(s.seed, key)
	return int((hash >> 32) * uint64(len(s.tags)) >> 32), uint8(hash) | 1
}

func (s *Set[K, V, By]) next(slot int) int {
	if slot+1 == len(s.tags) {
		return 0
	}
	return slot + 1
}

// find returns the key's slot or, if the key is not there, the free slot that it would take.
func (s *Set[K, V, By]) find(key K) (slot int, tag uint8) {
	slot, tag = s.home(key)
	for s.tags[slot] != 0 && (s.tags[slot] != tag || s.keyOf(s.values[slot]) != key) {
		slot = s.next(slot)
	}
	return slot, tag
}

// Len returns the number of values.
func (s *Set[K, V, By]) Len() int {
	if s == nil {
		return 0
	}
	return s.length
}

// Get returns the zero value if the key is not there.
func (s *Set[K, V, By]) Get(key K) (value V) {
	if s.Len() > 0 {
		slot, _ := s.find(key)
		value = s.values[slot]
	}
	return value
}

// Put adds a value, in place of any with the same key.
func (s *Set[K, V, By]) Put(value V) {
	if s.length >= len(s.tags)*3/4 {
		// If it doubled, a Set that has just grown would take 24 bytes for each pointer.
		s.resize(max(len(s.tags)*3/2, minSlots))
	}
	slot, tag := s.find(s.keyOf(value))
	if s.tags[slot] == 0 {
		s.length++
	}
	s.values[slot], s.tags[slot] = value, tag
}

// Remove does nothing if the key is not there.
func (s *Set[K, V, By]) Remove(key K) {
	if s.Len() == 0 {
		return
	}
	gap, _ := s.find(key)
	if s.tags[gap] == 0 {
		return
	}
	// A search stops at a free slot, so each later value whose search would cross the gap moves into it.
	distance := func(from, to int) int { return (to - from + len(s.tags)) % len(s.tags) }
	for slot := s.next(gap); s.tags[slot] != 0; slot = s.next(slot) {
		if home, _ := s.home(s.keyOf(s.values[slot])); distance(home, slot) >= distance(gap, slot) {
			s.values[gap], s.tags[gap], gap = s.values[slot], s.tags[slot], slot
		}
	}
	var none V
	s.values[gap], s.tags[gap] = none, 0
	s.length--
	if len(s.tags) > max(8*s.length, minSlots) {
		s.resize(max(len(s.tags)/2, minSlots))
	}
}

func (s *Set[K, V, By]) resize(slots int) {
	old := *s
	*s = Set[K, V, By]{values: make([]V, slots), tags: make([]uint8, slots), seed: maphash.MakeSeed()}
	for value := range old.All() {
		s.Put(value)
	}
}

// All yields the values in no order. The Set must not be changed meanwhile.
func (s *Set[K, V, By]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		for slot := 0; s != nil && slot < len(s.tags); slot++ {
			if s.tags[slot] != 0 && !yield(s.values[slot]) {
				return
			}
		}
	}
}
