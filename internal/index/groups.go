package index

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// GroupID tells the groups of one namespace, kind and outcome apart.
type GroupID struct{ Rule, Name string }

// Grouper returns the group of a finished workload, which can depend on the workload's Namespace. namespace may be nil.
type Grouper func(o, namespace *object.Object) (id GroupID, found bool)

// group is the workloads among which keepLast and keepAtMost choose.
type group struct {
	GroupID
	kind   *kinds.Kind
	failed bool
}

// groupOf leaves out a workload that is terminating or has a time of its own. Such a workload
// goes whatever keepLast says, so it must not take the place of one that would be kept.
func (x *Index) groupOf(o *object.Object) (group, bool) {
	f := o.Finish
	if x.Grouper == nil || f == nil || f.Group == nil || f.At.IsZero() ||
		o.Terminating || f.OwnTTL.Set || o.Marks().TTL.Set || o.Marks().Expire {
		return group{}, false
	}
	id, found := x.Grouper(o, x.Namespace(o.Namespace))
	return group{id, o.Kind, f.Failed}, found
}

// placeOf is groupOf for the workloads that count in their group.
// One that can go with its owner is compared with those, but takes no place from them.
func (x *Index) placeOf(o *object.Object) (group, bool) {
	g, found := x.groupOf(o)
	if found && x.MayGoWithOwner(o, x.Namespace(o.Namespace)) { // guard: place-goes-to-one-that-stays
		return g, false
	}
	return g, found
}

// regroup follows a change to the rules that match a Namespace.
func (x *Index) regroup(name string) {
	s := x.in(name)
	clear(s.groups)
	for o := range x.In(name) {
		if g, ok := x.placeOf(o); ok {
			s.groups[g] = append(s.groups[g], o)
		}
	}
	for _, members := range s.groups {
		slices.SortFunc(members, byFinish)
	}
}

// byFinish orders by finish time. Times are in whole seconds, so it breaks ties by creation time and name.
func byFinish(a, b *object.Object) int {
	return cmp.Or(a.Finish.At.Compare(b.Finish.At), a.Finish.Group.Created.Compare(b.Finish.Group.Created),
		cmp.Compare(a.Name, b.Name))
}

func (x *Index) join(s *namespaceIndex, o *object.Object) {
	if g, ok := x.placeOf(o); ok {
		i, _ := slices.BinarySearchFunc(s.groups[g], o, byFinish)
		s.groups[g] = slices.Insert(s.groups[g], i, o)
	}
}

func (x *Index) leave(s *namespaceIndex, o *object.Object) {
	if g, ok := x.placeOf(o); ok {
		i, _ := slices.BinarySearchFunc(s.groups[g], o, byFinish)
		s.groups[g] = slices.Delete(s.groups[g], i, i+1)
		if len(s.groups[g]) == 0 {
			delete(s.groups, g)
		}
	}
}

// peers returns the members of o's group that have o's outcome, in the order in which they finished.
func (x *Index) peers(o *object.Object) []*object.Object {
	if g, ok := x.groupOf(o); ok {
		return x.in(o.Namespace).groups[g]
	}
	return nil
}

// AmongLast reports whether fewer than n of o's group and outcome finished after o.
func (x *Index) AmongLast(o *object.Object, n int) bool {
	if _, found := x.groupOf(o); !found {
		return false
	}
	peers := x.peers(o)
	i, isPeer := slices.BinarySearchFunc(peers, o, byFinish)
	if isPeer {
		i++
	}
	return len(peers)-i < n
}

// LastOfGroup returns the n of o's group and outcome that finished last.
func (x *Index) LastOfGroup(o *object.Object, n int) []*object.Object {
	peers := x.peers(o)
	return slices.Clone(peers[max(len(peers)-n, 0):])
}

// Boundary returns the two peers at the edge of the last n. Only they can cross that edge when o is added or removed.
func (x *Index) Boundary(o *object.Object, n int) []*object.Object {
	peers := x.peers(o)
	return peers[max(len(peers)-n-1, 0):min(max(len(peers)-n+1, 0), len(peers))]
}
