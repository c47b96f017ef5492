package index

import (
	"iter"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
	"gleaner/internal/slim"
)

// links finds objects by what they link to. Most leftovers have one link, to a target that no other object
// links to. Such an object is found by its first link in a slim.Set, and all other links are held in sets.
type links struct {
	byFirst map[linkType]*slim.Set[string, *object.Object, firstTargetOf]
	others  [object.RelationCount]sets
}

type linkType struct {
	relation object.Relation
	kind     *kinds.Kind
}

type firstTargetOf struct{}

func (firstTargetOf) Key(o *object.Object) string { return o.Links[0].Name }

func typeOf(l object.Link) linkType { return linkType{l.Relation, l.Kind} }

func (x *links) add(o *object.Object) {
	for _, l := range o.Links {
		first := o.Links[0]
		if typeOf(l) != typeOf(first) || l.Name != first.Name {
			x.others[l.Relation].add(l.Kind, l.Name, o)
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
			x.others[l.Relation].add(l.Kind, l.Name, o)
		}
	}
}

func (x *links) remove(o *object.Object) {
	for _, l := range o.Links {
		if x.byFirst[typeOf(l)].Get(l.Name) == o {
			x.byFirst[typeOf(l)].Remove(l.Name)
		}
		x.others[l.Relation].remove(l.Kind, l.Name, o)
	}
}

func (x *links) to(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		if o := x.byFirst[linkType{relation, target.Kind}].Get(target.Name); o == nil || yield(o) {
			x.others[relation].all(target.Kind, target.Name)(yield)
		}
	}
}
