package index

import (
	"iter"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Owned yields the objects that have o as an owner, in no order.
func (x *Index) Owned(o *object.Object) iter.Seq[*object.Object] {
	return x.in(o.Namespace).owned.all(nil, string(o.UID))
}

// MarkedAndOwnedByPods yields the namespace's objects that have a keep mark, and a Pod as an owner.
func (x *Index) MarkedAndOwnedByPods(namespace string) iter.Seq[*object.Object] {
	return x.in(namespace).owned.all(kinds.Pod, "")
}

// Owner returns the object that an owner reference names, or nil. It prefers the object of a real kind to that of a view.
func (x *Index) Owner(namespace string, owner object.Owner) (found *object.Object) {
	for kind, objects := range x.in(namespace).objects {
		if o := objects.Get(owner.Name); o != nil && o.UID == owner.UID && (found == nil || kind.StandsFor == nil) {
			found = o
		}
	}
	return found
}

// visitOwners visits o's owners, and theirs, because a keep mark on o can keep them.
func (x *Index) visitOwners(o *object.Object, depth int, visit func(object.Key)) {
	for _, reference := range o.Owners() {
		if owner := x.Owner(o.Namespace, reference); owner != nil && depth < object.MaxOwnerDepth {
			visit(owner.Key)
			x.visitOwners(owner, depth+1, visit)
		}
	}
}

// IsRepeat reports whether o belongs to a view, and is in the index under its real kind too.
func (x *Index) IsRepeat(o *object.Object) bool {
	return o.Kind.StandsFor != nil && x.Get(object.Key{Kind: o.Kind.StandsFor, Namespace: o.Namespace, Name: o.Name}) != nil
}
