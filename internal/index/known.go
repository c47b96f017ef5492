package index

import "gleaner/internal/kinds"

// This file says which kinds the index knows in full. In all of its methods, an empty namespace stands for all.

// MarkSynced notes that every object of the kind in the namespace has been put.
func (x *Index) MarkSynced(kind *kinds.Kind, namespace string) { set(x.synced, kind, namespace, true) }

// Synced reports whether an object of the kind that is not here can be taken as absent from the namespace.
func (x *Index) Synced(kind *kinds.Kind, namespace string) bool {
	return has(x.synced, kind, namespace) && !x.Forbidden(kind, namespace)
}

// SetServed notes whether a custom resource is being read at this version. It reports whether that is a change.
func (x *Index) SetServed(kind *kinds.Kind, namespace string, served bool) (changed bool) {
	return set(x.unserved, kind, namespace, !served)
}

// Served is false for a version that is not being read. That the index holds no object of it then says nothing.
func (x *Index) Served(kind *kinds.Kind, namespace string) bool {
	return !has(x.unserved, kind, namespace)
}

// SetForbidden notes whether gleaner lacks the permission to list or watch a kind.
func (x *Index) SetForbidden(kind *kinds.Kind, namespace string, forbidden bool) {
	set(x.forbidden, kind, namespace, forbidden)
}

// Forbidden is true of a kind that gleaner may not read. The index may then lack any of its objects.
func (x *Index) Forbidden(kind *kinds.Kind, namespace string) bool {
	return has(x.forbidden, kind, namespace)
}

// AnyForbidden reports whether Forbidden is true of any kind.
func (x *Index) AnyForbidden(namespace string) bool {
	return len(x.forbidden[""])+len(x.forbidden[namespace]) > 0
}

func has(byNamespace map[string]kinds.Set, kind *kinds.Kind, namespace string) bool {
	return byNamespace[""].Has(kind) || byNamespace[namespace].Has(kind)
}

func set(byNamespace map[string]kinds.Set, kind *kinds.Kind, namespace string, in bool) (changed bool) {
	changed = byNamespace[namespace].Has(kind) != in
	if in {
		byNamespace[namespace] = byNamespace[namespace].With(kind)
	} else if changed {
		byNamespace[namespace] = byNamespace[namespace].Without(kind)
	}
	return changed
}
