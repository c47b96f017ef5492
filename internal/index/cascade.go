package index

import (
	"cmp"
	"slices"

	"gleaner/internal/kinds"
	"gleaner/internal/object"
)

// Cascade is all that Kubernetes would delete together with one object, through any depth.
type Cascade struct {
	Root *object.Object
	// Members are sorted by kind and name. They include the objects that have another owner too, unless that owner is sure
	// to stay. Otherwise two owners that are deleted together could each assume that the other keeps the object.
	Members []*object.Object
	// Shared holds those members that go only if another owner goes too.
	Shared map[*object.Object]bool
}

// Outlook is what a walk assumes of the other objects.
type Outlook struct {
	// Gone is true of an object that is to be taken as deleted, and Stays of an owner that is sure to outlive the root.
	Gone, Stays func(*object.Object) bool
}

// Cascade walks the graph from root. It is the only walk that answers what goes with an object.
func (x *Index) Cascade(root *object.Object, outlook Outlook) Cascade {
	c := Cascade{Root: root}
	if root.Kind == kinds.Namespace {
		c.Members = slices.DeleteFunc(slices.SortedFunc(x.Contents(root), byKindAndName), outlook.Gone)
		return c
	}
	seen := map[*object.Object]bool{root: true}
	var hasSecondOwner bool
	for i, owner := 0, root; ; i++ {
		for o := range x.Dependents(owner) {
			isShared := len(o.Owners()) > 1
			if seen[o] || outlook.Gone(o) || (isShared && x.isKeptByAnotherOwner(o, root, outlook)) {
				continue
			}
			seen[o], c.Members, hasSecondOwner = true, append(c.Members, o), hasSecondOwner || isShared
		}
		if i == len(c.Members) {
			break
		}
		owner = c.Members[i] // guard: any-depth
	}
	if hasSecondOwner {
		c.Shared = x.findShared(c, outlook)
	}
	slices.SortFunc(c.Members, byKindAndName)
	return c
}

func (x *Index) isKeptByAnotherOwner(o, root *object.Object, outlook Outlook) bool {
	return x.builtInOwner(o) == nil && slices.ContainsFunc(x.Owners(o), func(owner *object.Object) bool {
		return owner != root && !outlook.Gone(owner) && outlook.Stays(owner)
	})
}

// findShared deletes as the garbage collector would, and returns the members that are left.
func (x *Index) findShared(c Cascade, outlook Outlook) map[*object.Object]bool {
	left := map[*object.Object]bool{}
	for _, o := range c.Members {
		left[o] = true
	}
	deleted := map[*object.Object]bool{c.Root: true}
	goes := func(o *object.Object) bool { return deleted[o] || outlook.Gone(o) }
	for next := []*object.Object{c.Root}; len(next) > 0; next = next[1:] {
		for o := range x.Dependents(next[0]) {
			if left[o] && len(x.CascadesFrom(o, goes)) > 0 {
				delete(left, o)
				deleted[o], next = true, append(next, o)
			}
		}
	}
	return left
}

// Takes reports whether deleting the root is sure to delete the object with this key, which may be the root's.
func (c Cascade) Takes(key object.Key) bool {
	if c.Root == nil || key.Namespace != c.Root.Namespace {
		return false
	}
	i, found := slices.BinarySearchFunc(c.Members, &object.Object{Key: key}, byKindAndName)
	return key == c.Root.Key || (found && !c.Shared[c.Members[i]])
}

// HoldsVersion reports whether a member is the same version of the same object as o.
func (c Cascade) HoldsVersion(o *object.Object) bool {
	i, found := slices.BinarySearchFunc(c.Members, o, byKindAndName)
	return found && c.Members[i].UID() == o.UID() && c.Members[i].ResourceVersion() == o.ResourceVersion()
}

// Covers reports whether every member of other is a member of c too, whatever has changed in it.
func (c Cascade) Covers(other Cascade) bool {
	return !slices.ContainsFunc(other.Members, func(o *object.Object) bool {
		i, found := slices.BinarySearchFunc(c.Members, o, byKindAndName)
		return !found || c.Members[i].UID() != o.UID() || c.Shared[c.Members[i]] != other.Shared[o]
	})
}

func byKindAndName(a, b *object.Object) int {
	return cmp.Or(cmp.Compare(a.Kind.Name, b.Kind.Name), cmp.Compare(a.Name, b.Name))
}
