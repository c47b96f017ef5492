// Package index files objects by name, by UID and by what they link to, so that
// no question of a rule, and no change, costs a scan.
package index

import (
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
	objects map[name]*object.Object
	uids    map[types.UID]*object.Object
	linked  [object.Relations]map[name]set
	groups  map[group][]*object.Object
}

type name struct {
	kind *kinds.Kind
	name string
}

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
		s = &space{objects: map[name]*object.Object{}, uids: map[types.UID]*object.Object{}, groups: map[group][]*object.Object{}}
		x.spaces[o.Namespace] = s
	}
	s.remove(o.Key)
	s.objects[name{o.Kind, o.Name}] = o
	s.join(o)
	if o.Kind == kinds.Job || o.Kind == kinds.Service {
		s.uids[o.UID] = o
	}
	for _, l := range o.Links {
		if s.linked[l.Relation] == nil {
			s.linked[l.Relation] = map[name]set{}
		}
		target := name{l.Kind, l.Name}
		s.linked[l.Relation][target] = s.linked[l.Relation][target].with(o)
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
	o := s.objects[name{key.Kind, key.Name}]
	if o == nil {
		return
	}
	delete(s.objects, name{key.Kind, key.Name})
	delete(s.uids, o.UID)
	s.leave(o)
	for _, l := range o.Links {
		target := name{l.Kind, l.Name}
		if rest := s.linked[l.Relation][target].without(o); rest.empty() {
			delete(s.linked[l.Relation], target)
		} else {
			s.linked[l.Relation][target] = rest
		}
	}
}

// Get returns the object with the given key, or nil.
func (x *Index) Get(key object.Key) *object.Object {
	if s := x.spaces[key.Namespace]; s != nil {
		return s.objects[name{key.Kind, key.Name}]
	}
	return nil
}

// Find is Get for a key that a person typed, who need not know which namespace a volume is filed under.
func (x *Index) Find(key object.Key) *object.Object {
	if key.Kind.ClusterScoped() {
		for _, s := range x.spaces {
			if o := s.objects[name{key.Kind, key.Name}]; o != nil {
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
	if s := x.spaces[namespace]; s != nil {
		return s.uids[uid]
	}
	return nil
}

// Linked yields the objects that link to target by the given relation, in no order.
func (x *Index) Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	var members set
	if s := x.spaces[target.Namespace]; s != nil {
		members = s.linked[relation][name{target.Kind, target.Name}]
	}
	return members.all
}

// Namespaces yields every namespace that holds an object.
func (x *Index) Namespaces() iter.Seq[string] { return maps.Keys(x.spaces) }

// In yields the objects of one namespace.
func (x *Index) In(namespace string) iter.Seq[*object.Object] {
	var objects map[name]*object.Object
	if s := x.spaces[namespace]; s != nil {
		objects = s.objects
	}
	return maps.Values(objects)
}
