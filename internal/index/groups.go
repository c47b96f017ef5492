package index

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// group is the workloads among which --keep-last chooses.
type group struct {
	kind   *kinds.Kind
	name   string
	failed bool
}

// groupOf leaves out a workload that is going, or has a TTL of its own: it must not use up a place.
func groupOf(o *object.Object) (group, bool) {
	f := o.Finish
	if f == nil || f.Group == nil || f.At.IsZero() || o.Terminating || f.OwnTTL.Set || o.Marks().TTL.Set {
		return group{}, false
	}
	return group{o.Kind, f.Group.Name, f.Failed}, true
}

// byFinish breaks ties, since times are in whole seconds.
func byFinish(a, b *object.Object) int {
	return cmp.Or(a.Finish.At.Compare(b.Finish.At), a.Finish.Group.Created.Compare(b.Finish.Group.Created), cmp.Compare(a.Name, b.Name))
}

func (s *space) join(o *object.Object) {
	if g, ok := groupOf(o); ok {
		i, _ := slices.BinarySearchFunc(s.groups[g], o, byFinish)
		s.groups[g] = slices.Insert(s.groups[g], i, o)
	}
}

func (s *space) leave(o *object.Object) {
	if g, ok := groupOf(o); ok {
		i, _ := slices.BinarySearchFunc(s.groups[g], o, byFinish)
		if s.groups[g] = slices.Delete(s.groups[g], i, i+1); len(s.groups[g]) == 0 {
			delete(s.groups, g)
		}
	}
}

// peers returns the members of o's group with o's outcome, the last to finish last.
func (x *Index) peers(o *object.Object) []*object.Object {
	if g, ok := groupOf(o); ok {
		return x.space(o.Namespace).groups[g]
	}
	return nil
}

// AmongLast reports whether o is one of the n of its group and outcome that finished last.
func (x *Index) AmongLast(o *object.Object, n int) bool {
	peers := x.peers(o)
	if len(peers) == 0 {
		return false
	}
	i, _ := slices.BinarySearchFunc(peers, o, byFinish)
	return len(peers)-i <= n
}

// Borderline returns the only two peers that o's coming or going can move into or out of the last n.
func (x *Index) Borderline(o *object.Object, n int) []*object.Object {
	peers := x.peers(o)
	return peers[max(len(peers)-n-1, 0):min(max(len(peers)-n+1, 0), len(peers))]
}
