// Package index is the graph of the cached objects. It holds each object once, and finds it by its name, by its
// UID, by its owners and by what it uses, so that neither a rule nor a watch event has to scan a namespace.
package index

import (
	"cmp"
	"iter"
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"gleaner/internal/index/slim"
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
	// Grouper and MayGoWithOwner must be set before the first Put. Without them, no workload is in a group.
	Grouper        Grouper
	MayGoWithOwner func(o, namespace *object.Object) bool
	namespaces     map[string]*namespaceIndex
	// volumes holds the PersistentVolumes by name. Each is also in the namespace of its claim.
	volumes objectsByName
	// crossing holds the links that name their target's namespace.
	crossing                    links
	synced, unserved, forbidden kindsIn
}

// namespaceIndex holds the objects of one namespace.
type namespaceIndex struct {
	objects map[*kinds.Kind]*objectsByName
	uids    objectsByUID
	linked  links
	groups  map[group][]*object.Object
	// owned holds the objects by the UIDs of their owners.
	owned multimap
	// labelled holds the Pods and Pod templates by each of their labels.
	// selecting holds the objects that select Pods, each by one of its terms.
	labelled, selecting multimap
}

// emptyNamespace is read in place of a namespace that holds nothing.
var emptyNamespace namespaceIndex

func (x *Index) in(namespace string) *namespaceIndex {
	return cmp.Or(x.namespaces[namespace], &emptyNamespace)
}

// New returns an empty index.
func New() *Index {
	return &Index{namespaces: map[string]*namespaceIndex{}, synced: kindsIn{}, unserved: kindsIn{}, forbidden: kindsIn{}}
}

// Put adds o, in place of any object with the same key.
func (x *Index) Put(o *object.Object) {
	s := x.namespaces[o.Namespace]
	if s == nil {
		s = &namespaceIndex{groups: map[group][]*object.Object{}}
		x.namespaces[o.Namespace] = s
	}
	old := x.remove(s, o.Key)
	ensure(&s.objects, o.Kind).Put(o)
	x.join(s, o)
	if o.Kind == kinds.Namespace && (old == nil || old.AsNamespace() != o.AsNamespace()) { // guard: regroup
		x.regroup(o.Name)
	}
	if o.Kind.IndexedByUID {
		s.uids.Put(o)
	}
	if o.Kind == kinds.PV {
		x.volumes.Put(o)
	}
	s.linked.add(o, false)
	x.crossing.add(o, true)
	for hash := range o.OwnerHashes() {
		s.owned.add(hash, o)
	}
	for _, hash := range o.LabelHashes() {
		s.labelled.add(hash, o)
	}
	if terms := o.Selector(); len(terms) > 0 || o.PodSelector() != nil {
		s.selecting.add(s.selecting.rarest(terms), o)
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
	s.uids.Remove(o.UID())
	x.leave(s, o)
	if x.volumes.Get(o.Name) == o {
		x.volumes.Remove(o.Name)
	}
	s.linked.remove(o)
	x.crossing.remove(o)
	for hash := range o.OwnerHashes() {
		s.owned.remove(hash, o)
	}
	for _, hash := range o.LabelHashes() {
		s.labelled.remove(hash, o)
	}
	s.selecting.remove(object.AnyLabels, o)
	for _, term := range o.Selector() {
		s.selecting.remove(term.Hash(), o)
	}
	return o
}

// Get returns the object with the given key, or nil.
func (x *Index) Get(key object.Key) *object.Object {
	return x.in(key.Namespace).objects[key.Kind].Get(key.Name)
}

// Namespace returns the Namespace object of the given name, or nil.
func (x *Index) Namespace(name string) *object.Object { return x.Get(object.NamespaceKey(name)) }

// Find is Get for a key that may lack the namespace of a PersistentVolume's PVC.
func (x *Index) Find(key object.Key) *object.Object {
	switch key.Kind {
	case kinds.PV:
		return x.volumes.Get(key.Name)
	case kinds.Namespace:
		return x.Namespace(key.Name)
	}
	return x.Get(key)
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
			if o.UID() == uid {
				return o
			}
		}
	}
	return nil
}

// Linked yields the objects that link to target by the given relation, in no order.
func (x *Index) Linked(target object.Key, relation object.Relation) iter.Seq[*object.Object] {
	// With a single function to return, the compiler keeps the caller's loop off the heap.
	return func(yield func(*object.Object) bool) { x.eachLinked(target, relation, yield) }
}

func (x *Index) eachLinked(target object.Key, relation object.Relation, yield func(*object.Object) bool) {
	if relation.CrossesNamespaces() {
		x.crossing.each(linkType{relation, target.Kind}, target.Path(), yield)
	} else {
		x.in(target.Namespace).linked.each(linkType{relation, target.Kind}, target.Name, yield)
	}
}

// Selected yields the Pods, and the objects with Pod templates, that a Service or a companion selects.
func (x *Index) Selected(by *object.Object) iter.Seq[*object.Object] {
	labelled, terms := &x.in(by.Namespace).labelled, by.Selector()
	return func(yield func(*object.Object) bool) {
		if len(terms) == 0 && by.PodSelector() == nil {
			return
		}
		for _, hash := range []uint64{labelled.rarest(terms), object.UnknownLabels} {
			for o := range labelled.all(hash) {
				if selects(by, terms, o) && !yield(o) {
					return
				}
			}
		}
	}
}

// selects counts for a Service only Pods, and the templates of Kubernetes' own kinds.
// A custom workload's labels are only a guess.
func selects(by *object.Object, terms []object.Label, o *object.Object) bool {
	if selector := by.PodSelector(); selector != nil {
		return o.MayHavePodsMatching(selector)
	}
	return o.Kind.Workload == nil && o.HasLabels(terms)
}

// OfKind yields a namespace's objects of one kind.
func (x *Index) OfKind(kind *kinds.Kind, namespace string) iter.Seq[*object.Object] {
	return x.in(namespace).objects[kind].All()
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

type (
	objectsByName = slim.Set[string, *object.Object, nameOf]
	objectsByUID  = slim.Set[types.UID, *object.Object, uidOf]

	nameOf struct{}
	uidOf  struct{}
)

func (nameOf) Key(o *object.Object) string   { return o.Name }
func (uidOf) Key(o *object.Object) types.UID { return o.UID() }
