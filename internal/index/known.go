package index

import "gleaner/internal/kinds"

// This file says which kinds the index knows in full. In all of its methods, an empty namespace stands for all.

// MarkSynced notes that every object of the kind in the namespace has been put.
func (x *Index) MarkSynced(kind *kinds.Kind, namespace string) { x.synced.set(kind, namespace, true) }

// Synced reports whether an object of the kind that is not here can be taken as absent from the namespace.
func (x *Index) Synced(kind *kinds.Kind, namespace string) bool {
	return x.synced.has(kind, namespace) && !x.Forbidden(kind, namespace)
}

// SetServed notes whether a custom resource is being read at this version. It reports whether that is a change.
func (x *Index) SetServed(kind *kinds.Kind, namespace string, served bool) (changed bool) {
	return x.unserved.set(kind, namespace, !served)
}

// Served is false for a version that is not being read. That the index holds no object of it then says nothing.
func (x *Index) Served(kind *kinds.Kind, namespace string) bool {
	return !x.unserved.has(kind, namespace)
}

// SetForbidden notes whether gleaner lacks the permission to list or watch a kind.
func (x *Index) SetForbidden(kind *kinds.Kind, namespace string, forbidden bool) {
	x.forbidden.set(kind, namespace, forbidden)
}

// Forbidden is true of a kind that gleaner may not read. The index may then lack any of its objects.
func (x *Index) Forbidden(kind *kinds.Kind, namespace string) bool {
	return x.forbidden.has(kind, namespace)
}

// AnyForbidden reports whether Forbidden is true of any kind.
func (x *Index) AnyForbidden(namespace string) bool {
	return len(x.forbidden[""])+len(x.forbidden[namespace]) > 0
}

// kindsIn holds a set of kinds for each namespace.
type kindsIn map[string]kinds.Set

func (in kindsIn) has(kind *kinds.Kind, namespace string) bool {
	return in[""].Has(kind) || in[namespace].Has(kind)
}

func (in kindsIn) set(kind *kinds.Kind, namespace string, has bool) (changed bool) {
	changed = in[namespace].Has(kind) != has
	if has {
		in[namespace] = in[namespace].With(kind)
	} else if changed {
		in[namespace] = in[namespace].Without(kind)
	}
	return changed
}
