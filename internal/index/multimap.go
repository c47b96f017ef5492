package index

import (
	"cmp"
	"hash/maphash"
	"iter"

	"gleaner/internal/index/slim"
	"gleaner/internal/kinds"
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
	switch first := m.first.Get(hash).object; {
	case first == o || m.rest[hash].Get(o) != nil:
	case first == nil:
		m.first.Put(hashed{hash, o})
	default:
		ensure(&m.rest, hash).Put(o)
	}
}

// ensure returns the value of a key. It first makes the map and the value, if they do not exist.
func ensure[K comparable, V any](m *map[K]*V, key K) *V {
	if *m == nil {
		*m = map[K]*V{}
	}
	if (*m)[key] == nil {
		(*m)[key] = new(V)
	}
	return (*m)[key]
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
	return func(yield func(*object.Object) bool) { m.each(hash, yield) }
}

// each reports whether yield has taken all objects.
func (m *multimap) each(hash uint64, yield func(*object.Object) bool) bool {
	if first := m.first.Get(hash).object; first != nil && !yield(first) {
		return false
	}
	for o := range m.rest[hash].All() {
		if !yield(o) {
			return false
		}
	}
	return true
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

// links finds objects by what they link to. Most leftovers have one link, to a target that no other object
// links to. Such an object is found by its first link in a slim.Set, and all other links by their hashes.
type links struct {
	byFirst map[linkType]*slim.Set[string, *object.Object, firstTargetOf]
	others  multimap
}

type linkType struct {
	relation object.Relation
	kind     *kinds.Kind
}

type firstTargetOf struct{}

func (firstTargetOf) Key(o *object.Object) string { return o.Links[0].Name }

func typeOf(l object.Link) linkType { return linkType{l.Relation, l.Kind} }

var linkSeed = maphash.MakeSeed()

func hashLink(t linkType, name string) uint64 {
	return maphash.Comparable(linkSeed, t) ^ maphash.String(linkSeed, name)
}

// add takes either the links that cross namespaces, or those that do not.
func (x *links) add(o *object.Object, crossing bool) {
	for _, l := range o.Links {
		if l.Relation.CrossesNamespaces() == crossing && !x.addAsFirst(o, l) {
			x.others.add(hashLink(typeOf(l), l.Name), o)
		}
	}
}

// addAsFirst reports whether l is o's first link, and no other object is found by such a link.
func (x *links) addAsFirst(o *object.Object, l object.Link) bool {
	t, first := typeOf(l), o.Links[0]
	if t != typeOf(first) || l.Name != first.Name || cmp.Or(x.byFirst[t].Get(l.Name), o) != o {
		return false
	}
	ensure(&x.byFirst, t).Put(o)
	return true
}

func (x *links) remove(o *object.Object) {
	for _, l := range o.Links {
		if x.byFirst[typeOf(l)].Get(l.Name) == o {
			x.byFirst[typeOf(l)].Remove(l.Name)
		}
		x.others.remove(hashLink(typeOf(l), l.Name), o)
	}
}

func (x *links) each(t linkType, name string, yield func(*object.Object) bool) {
	if o := x.byFirst[t].Get(name); o == nil || yield(o) {
		x.others.each(hashLink(t, name), yield)
	}
}
