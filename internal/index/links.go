package index

import (
	"hash/maphash"
	"iter"

	"gleaner/internal/index/slim"
	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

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
		if l.Relation.CrossesNamespaces() != crossing {
			continue
		}
		first := o.Links[0]
		if typeOf(l) != typeOf(first) || l.Name != first.Name {
			x.others.add(hashLink(typeOf(l), l.Name), o)
			continue
		}
		if x.byFirst == nil {
			x.byFirst = map[linkType]*slim.Set[string, *object.Object, firstTargetOf]{}
		}
		if x.byFirst[typeOf(l)] == nil {
			x.byFirst[typeOf(l)] = &slim.Set[string, *object.Object, firstTargetOf]{}
		}
		if holder := x.byFirst[typeOf(l)].Get(l.Name); holder == nil || holder == o {
			x.byFirst[typeOf(l)].Put(o)
		} else {
			x.others.add(hashLink(typeOf(l), l.Name), o)
		}
	}
}

func (x *links) remove(o *object.Object) {
	for _, l := range o.Links {
		if x.byFirst[typeOf(l)].Get(l.Name) == o {
			x.byFirst[typeOf(l)].Remove(l.Name)
		}
		x.others.remove(hashLink(typeOf(l), l.Name), o)
	}
}

func (x *links) to(t linkType, name string) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		if o := x.byFirst[t].Get(name); o == nil || yield(o) {
			x.others.all(hashLink(t, name))(yield)
		}
	}
}
