// Package index files objects by name, by UID and by what they link to, so that
// no question of a rule, and no change, costs a scan.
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
// It stands in for client-go's indexers for two reasons. They spend a map on
// every indexed value, which at 100,000 objects outweighs the objects. And an
// informer updates them before it calls its handlers, so a worker could see a
// Job gone before the event had restarted its Service's clock.
type Index struct {
	spaces   map[string]*space
	complete kinds.Set
}

// space is one namespace.
type space struct {
	objects byName[*object.Object]
	uids    map[types.UID]*object.Object
	linked  [object.Relations]sets
	groups  map[group][]*object.Object
}

// nowhere is read in place of a namespace that holds nothing.
var nowhere space

func (x *Index) space(namespace string) *space { return cmp.Or(x.spaces[namespace], &nowhere) }

// New returns an empty index.
func New() *Index { return &Index{spaces: map[string]*space{}} }

// MarkComplete notes that every object of the kind has been put.
func (x *Index) MarkComplete(kind *kinds.Kind) { x.complete = x.complete.With(kind) }

// Complete reports whether an object of the kind that is not here can be taken as absent.
func (x *Index) Complete(kind *kinds.Kind) bool { return x.complete.Has(kind) }

// Put files o in place of any object with the same key.
func (x *Index) Put(o *object.Object) {
	s := x.spaces[o.Namespace]
	if s == nil {
		s = &space{objects: byName[*object.Object]{}, uids: map[types.UID]*object.Object{}, groups: map[group][]*object.Object{}}
		x.spaces[o.Namespace] = s
	}
	s.remove(o.Key)
	s.objects.put(o.Kind, o.Name, o)
	s.join(o)
	if o.Kind == kinds.Job || o.Kind == kinds.Service {
		s.uids[o.UID] = o
	}
	for _, l := range o.Links {
		s.linked[l.Relation].add(l.Kind, l.Name, o)
	}
}

// Remove forgets the object with the given key.
func (x *Index) Remove(key object.Key) {
	if s := x.spaces[key.Namespace]; s != nil {
		s.remove(key)
		if len(s.objects) == 0 {
			delete(x.spaces, key.Namespace)
		}
	}
}

func (s *space) remove(key object.Key) {
	o := s.objects[key.Kind][key.Name]
	if o == nil {
		return
	}
	s.objects.remove(key.Kind, key.Name)
	delete(s.uids, o.UID)
	s.leave(o)
	for _, l := range o.Links {
		s.linked[l.Relation].remove(l.Kind, l.Name, o)
	}
}

// Get returns the object with the given key, or nil.
func (x *Index) Get(key object.Key) *object.Object {
	return x.space(key.Namespace).objects[key.Kind][key.Name]
}

// Find is Get for a key that a person typed, who need not know which namespace a volume is filed under.
func (x *Index) Find(key object.Key) *object.Object {
	if key.Kind.ClusterScoped() {
		for _, s := range x.spaces {
			if o := s.objects[key.Kind][key.Name]; o != nil {
				return o
			}
		}
	}
	return x.Get(key)
}

// Holds reports whether the namespace holds an object that is not cluster-scoped.
func (x *Index) Holds(namespace string) bool {
	for o := range x.In(namespace) {
		if !o.Kind.ClusterScoped() {
			return true
		}
	}
	return false
}

// ByUID returns the Job or Service with the given UID, or nil.
func (x *Index) ByUID(namespace string, uid types.UID) *object.Object {
	return x.space(namespace).uids[uid]
}

// Linked yields the objects that link to target by the given relation, in no order.
func (x *Index) Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	return x.space(target.Namespace).linked[relation].all(target.Kind, target.Name)
}

// Namespaces yields every namespace that holds an object.
func (x *Index) Namespaces() iter.Seq[string] { return maps.Keys(x.spaces) }

// In yields the objects of one namespace.
func (x *Index) In(namespace string) iter.Seq[*object.Object] {
	return func(yield func(*object.Object) bool) {
		for _, objects := range x.space(namespace).objects {
			for _, o := range objects {
				if !yield(o) {
					return
				}
			}
		}
	}
}
