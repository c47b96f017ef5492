// Package index finds objects by name, by UID and by what they link to, so that
// neither a rule nor a watch event has to scan a namespace.
package index

import (
	"cmp"
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Index is not safe for concurrent use.
//
// It is used in place of client-go's indexers for two reasons. Those spend a map on
// every indexed value, which at 100,000 objects takes more memory than the objects. And
// an informer updates its indexers before it calls its handlers, so a worker could see that
// a Job is gone before the event had restarted the grace period of the Job's Service.
type Index struct {
	// Grouper must be set before the first Put. Without it, no workload is in a group.
	Grouper    Grouper
	namespaces map[string]*namespaceIndex
	// synced and unserved are by namespace. The empty name stands for all.
	synced, unserved map[string]kinds.Set
}

// namespaceIndex holds the objects of one namespace.
type namespaceIndex struct {
	objects map[*kinds.Kind]*objectsByName
	uids    objectsByUID
	linked  links
	groups  map[group][]*object.Object
	// owned holds the objects by the UIDs of their owners. Under the kind Pod, it holds the marked objects that any Pod owns.
	owned sets
}

// emptyNamespace is read in place of a namespace that holds nothing.
var emptyNamespace namespaceIndex

func (x *Index) in(namespace string) *namespaceIndex {
	return cmp.Or(x.namespaces[namespace], &emptyNamespace)
}

// New returns an empty index.
func New() *Index {
	return &Index{namespaces: map[string]*namespaceIndex{}, synced: map[string]kinds.Set{}, unserved: map[string]kinds.Set{}}
}

// MarkSynced notes that every object of the kind in the namespace has been put. An empty namespace stands for all.
func (x *Index) MarkSynced(kind *kinds.Kind, namespace string) {
	x.synced[namespace] = x.synced[namespace].With(kind)
}

// Synced reports whether an object of the kind that is not here can be taken as absent from the namespace.
func (x *Index) Synced(kind *kinds.Kind, namespace string) bool {
	return x.synced[""].Has(kind) || x.synced[namespace].Has(kind)
}

// SetServed notes whether a custom resource is being read at this version. It reports whether that is a change.
func (x *Index) SetServed(kind *kinds.Kind, namespace string, served bool) (changed bool) {
	changed = x.unserved[namespace].Has(kind) == served
	x.unserved[namespace] = x.unserved[namespace].Where(func(k *kinds.Kind) bool { return k != kind })
	if !served {
		x.unserved[namespace] = x.unserved[namespace].With(kind)
	}
	return changed
}

// Served is false for a version that is not being read. That the index holds no object of it then says nothing.
func (x *Index) Served(kind *kinds.Kind, namespace string) bool {
	return !x.unserved[""].Has(kind) && !x.unserved[namespace].Has(kind)
}

// Put adds o, in place of any object with the same key.
func (x *Index) Put(o *object.Object) {
	s := x.namespaces[o.Namespace]
	if s == nil {
		s = &namespaceIndex{objects: map[*kinds.Kind]*objectsByName{}, groups: map[group][]*object.Object{}}
		x.namespaces[o.Namespace] = s
	}
	old := x.remove(s, o.Key)
	if s.objects[o.Kind] == nil {
		s.objects[o.Kind] = &objectsByName{}
	}
	s.objects[o.Kind].Put(o)
	x.join(s, o)
	if o.Kind == kinds.Namespace && (old == nil || old.Matches != o.Matches) { // guard: regroup
		x.regroup(o.Name)
	}
	if o.Kind.IndexedByUID {
		s.uids.Put(o)
	}
	s.linked.add(o)
	for _, owner := range o.Owners() {
		s.owned.add(nil, string(owner.UID), o)
		if owner.IsPod() && o.Marks().Protects() {
			s.owned.add(kinds.Pod, "", o)
		}
	}
}

// Remove forgets the object with the given key.
func (x *Index) Remove(key object.Key) {
	if s := x.namespaces[key.Namespace]; s != nil {
		if x.remove(s, key) != nil && key.Kind == kinds.Namespace {
			x.regroup(key.Name)
		}
		if len(s.objects) == 0 {
			delete(x.namespaces, key.Namespace)
		}
	}
}

// remove returns the object that it has removed, or nil.
func (x *Index) remove(s *namespaceIndex, key object.Key) *object.Object {
	o := s.objects[key.Kind].Get(key.Name)
	if o == nil {
		return nil
	}
	s.objects[key.Kind].Remove(key.Name)
	if s.objects[key.Kind].Len() == 0 {
		delete(s.objects, key.Kind)
	}
	s.uids.Remove(o.UID)
	x.leave(s, o)
	s.linked.remove(o)
	for _, owner := range o.Owners() {
		s.owned.remove(nil, string(owner.UID), o)
		s.owned.remove(kinds.Pod, "", o)
	}
	return o
}

// Get returns the object with the given key, or nil.
func (x *Index) Get(key object.Key) *object.Object {
	return x.in(key.Namespace).objects[key.Kind].Get(key.Name)
}

// Find is Get for a key that a person typed, who need not know the namespace of a PersistentVolume's PVC.
func (x *Index) Find(key object.Key) *object.Object {
	if key.Kind.ClusterScoped {
		for _, s := range x.namespaces {
			if o := s.objects[key.Kind].Get(key.Name); o != nil {
				return o
			}
		}
	}
	return x.Get(key)
}

// HasNamespacedObjects reports whether the namespace holds an object that is not cluster-scoped.
func (x *Index) HasNamespacedObjects(namespace string) bool {
	for o := range x.In(namespace) {
		if !o.Kind.ClusterScoped {
			return true
		}
	}
	return false
}

// ByUID returns the object of the given kind that has the UID, or nil.
func (x *Index) ByUID(kind *kinds.Kind, namespace string, uid types.UID) *object.Object {
	s := x.in(namespace)
	if o := s.uids.Get(uid); o != nil && o.Kind == kind {
		return o
	}
	// Without the scan, every parent of a kind that has no index by UID would look as if it were gone.
	if !kind.IndexedByUID {
		for o := range s.objects[kind].All() {
			if o.UID == uid {
				return o
			}
		}
	}
	return nil
}

// Linked yields the objects that link to target by the given relation, in no order.
func (x *Index) Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	return x.in(target.Namespace).linked.to(target, relation)
}

// Namespaces yields every namespace that holds an object.
func (x *Index) Namespaces() iter.Seq[string] { return maps.Keys(x.namespaces) }

// In yields the objects of one namespace. The index must not be changed meanwhile.
func (x *Index) In(namespace string) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		for _, objects := range x.in(namespace).objects {
			for o := range objects.All() {
				if !yield(o) {
					return
				}
			}
		}
	}
}
